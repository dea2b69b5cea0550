"""A fake bucket's objects as public URLs."""

import base64
import hashlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import boto3
from botocore import UNSIGNED
from botocore.config import Config

from .places import Contents, FakeBucket, Place
from .servers import DIRECT, REGION


class UrlList(Place):
    """The list in sealift's form, and its URLs and MD5s in rclone's."""

    def __init__(self, bucket: FakeBucket, folder: Path) -> None:
        self.bucket = bucket
        self.tsv, self.csv, self.md5 = (folder / f"list.{kind}" for kind in ("tsv", "csv", "md5"))
        config = Config(signature_version=UNSIGNED, proxies={})
        client = boto3.client("s3", REGION, endpoint_url=bucket.endpoint, config=config)
        pages = client.get_paginator("list_objects_v2").paginate(Bucket=bucket.name)
        paths = [f"/{bucket.name}/{entry['Key']}" for page in pages for entry in page["Contents"]]
        urls = [bucket.endpoint + path for path in paths]
        names = [f"{urlsplit(bucket.endpoint).hostname}{path}" for path in paths]
        with ThreadPoolExecutor(128) as pool:
            bodies = list(pool.map(fetch, urls))
        self._contents = Contents.of(zip(names, ([body] for body in bodies), strict=True))
        with self.tsv.open("w") as tsv, self.csv.open("w") as csv, self.md5.open("w") as md5:
            print("TsvHttpData-1.0", file=tsv)
            for url, name, body in zip(urls, names, bodies, strict=True):
                digest = hashlib.md5(body).digest()
                print(url, len(body), base64.b64encode(digest).decode(), sep="\t", file=tsv)
                print(url, name, sep=",", file=csv)
                print(digest.hex(), name, sep="  ", file=md5)

    def contents(self) -> Contents:
        return self._contents

    def release(self) -> None:
        self.bucket.release()

    def take_requests(self) -> dict[str, int]:
        return self.bucket.take_requests()


def fetch(url: str) -> bytes:
    with DIRECT.open(url) as reply:
        return bytes(reply.read())
