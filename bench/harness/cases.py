"""The cases: what is transferred, by which peers with which settings, and the targets.

A peer's tuned settings raise its concurrency and drop requests that the case does not need. They
leave on the checksums that protect data in transit.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from .hdfs import HdfsFolder, hadoop
from .lab import Lab
from .places import File, Folder, MinioBucket, Place
from .results import MIB, Metric
from .targets import BOUNDED_MEMORY, NO_HEADS, QUICK_START, Ratio, Target, fast_listing, few_pages
from .url_list import UrlList

SMALL = 4096
LISTED_SIZE = 64
LAYOUTS = {
    "flat": "in one folder",
    "folders": "in 5,000 folders",
    "hashes": "named by hash",
    "dates": "named by date",
    "counters": "counted under a long prefix",
    "non-ascii": "with non-ASCII names",
    "skewed": "with one huge prefix among small ones",
}


@dataclass(frozen=True)
class Copy:
    source: Place
    new_sink: Callable[[], Place]


@dataclass(frozen=True)
class Rerun:
    """The sink already equals the source, and nothing may be written."""

    source: Place
    sink: Place


@dataclass(frozen=True)
class Count:
    source: Place


Work = Copy | Rerun | Count


@dataclass(frozen=True)
class Case:
    name: str
    title: str
    prepare: Callable[[Lab], Work]
    targets: list[Target]
    peers: dict[str, str] = field(default_factory=dict)
    """Each peer's tuned settings, empty if its defaults are its best. Likely winner first."""
    flush_peers: bool = False


def upload(lab: Lab) -> Work:
    return Copy(lab.files(lab.scaled(40_000), SMALL), partial(lab.fake_bucket, lab.fake_s3()))


def download(lab: Lab) -> Work:
    return Copy(small_objects(lab), lab.empty_folder)


def between_endpoints(lab: Lab) -> Work:
    return Copy(small_objects(lab), partial(lab.fake_bucket, lab.fake_s3()))


def small_objects(lab: Lab) -> Place:
    return lab.fake_bucket().seeded("batches", lab.scaled(40_000), SMALL)


def large_upload(lab: Lab) -> Work:
    return Copy(lab.files(4, lab.scaled(512 * MIB)), partial(lab.minio_bucket, lab.minio()))


def large_download(upload: Callable[[MinioBucket, Path], None], lab: Lab) -> Work:
    bucket = lab.minio_bucket(lab.minio())
    for file in lab.files(4, lab.scaled(512 * MIB)).files():
        upload(bucket, file)
    return Copy(bucket, lab.empty_folder)


def disk(lab: Lab) -> Work:
    return Copy(lab.files(lab.scaled(100_000), SMALL), lab.empty_folder)


def one_file(lab: Lab) -> Work:
    return Copy(File(*lab.files(1, SMALL).files()), lab.empty_folder)


def one_file_upload(lab: Lab) -> Work:
    server = lab.fake_s3("--latency-ms=0", "--list-latency-ms=0")
    return Copy(File(*lab.files(1, SMALL).files()), partial(lab.fake_bucket, server))


def new_hdfs(lab: Lab) -> Callable[[], HdfsFolder]:
    server = lab.servers.enter_context(hadoop(lab.empty_folder().path))
    return lambda: HdfsFolder(server, lab.new_name())


def small_files(lab: Lab) -> Folder:
    return lab.files(lab.scaled(2000), SMALL)


def few_small_files(lab: Lab) -> Folder:
    return lab.files(lab.scaled(400), SMALL)


def large_files(lab: Lab) -> Folder:
    return lab.files(4, lab.scaled(160 * MIB))


def hdfs_upload(files: Callable[[Lab], Folder], lab: Lab) -> Work:
    return Copy(files(lab), new_hdfs(lab))


def hdfs_download(files: Callable[[Lab], Folder], lab: Lab) -> Work:
    return Copy(new_hdfs(lab)().filled_from(files(lab), lab.sealift), lab.empty_folder)


def hdfs_rerun(lab: Lab) -> Work:
    return Rerun(small_files(lab), new_hdfs(lab)().filled_from(small_files(lab), lab.sealift))


def urls_download(lab: Lab) -> Work:
    bucket = lab.fake_bucket().seeded("batches", lab.scaled(5000), SMALL)
    return Copy(UrlList(bucket, lab.empty_folder().path), lab.empty_folder)


def urls_large_download(lab: Lab) -> Work:
    bucket = lab.fake_bucket().seeded("flat", 8, lab.scaled(64 * MIB))
    return Copy(UrlList(bucket, lab.empty_folder().path), lab.empty_folder)


def keys(lab: Lab, layout: str, count: int) -> Place:
    return lab.fake_bucket().seeded(layout, lab.scaled(count), LISTED_SIZE)


def rerun(layout: str, count: int, lab: Lab) -> Work:
    return Rerun(keys(lab, layout, count), keys(lab, layout, count))


def listing(layout: str, lab: Lab) -> Work:
    return Count(keys(lab, layout, 1_000_000))


def gcs_upload(count: int, size: int, lab: Lab) -> Work:
    return Copy(lab.files(*shrunk(lab, count, size)), partial(lab.gcs_bucket, lab.fake_s3("--gcs")))


def gcs_download(count: int, size: int, lab: Lab) -> Work:
    return Copy(lab.gcs_bucket().seeded("batches", *shrunk(lab, count, size)), lab.empty_folder)


def gcs_rerun(lab: Lab) -> Work:
    source, sink = (
        lab.gcs_bucket().seeded("flat", lab.scaled(50_000), LISTED_SIZE) for _ in range(2)
    )
    return Rerun(source, sink)


def azure_upload(count: int, size: int, lab: Lab) -> Work:
    new_sink = partial(lab.azure_container, lab.fake_s3("--azure"))
    return Copy(lab.files(*shrunk(lab, count, size)), new_sink)


def azure_download(count: int, size: int, lab: Lab) -> Work:
    source = lab.azure_container().seeded("batches", *shrunk(lab, count, size))
    return Copy(source, lab.empty_folder)


def azure_rerun(lab: Lab) -> Work:
    source, sink = (
        lab.azure_container().seeded("flat", lab.scaled(100_000), LISTED_SIZE) for _ in range(2)
    )
    return Rerun(source, sink)


def shrunk(lab: Lab, count: int, size: int) -> tuple[int, int]:
    """Scales the number of small objects, or the size of large ones."""
    return (lab.scaled(count), size) if size == SMALL else (count, lab.scaled(size))


def rerun_case(layout: str, factor: int | None = None, **peers: str) -> Case:
    ratios: list[Target] = [Ratio(Metric.WALL, factor)] if factor else []
    return Case(
        f"rerun-{layout}",
        f"No-change rerun between two S3 endpoints, keys {LAYOUTS[layout]}",
        partial(rerun, layout, 1_000_000),
        [*ratios, fast_listing(2), few_pages(2), NO_HEADS],
        peers,
    )


THREE_TIMES: list[Target] = [Ratio(Metric.WALL, 3), NO_HEADS]
RCLONE_NO_LOOKUPS = "--no-check-dest --s3-no-check-bucket --s3-no-head"

# s5cmd and the AWS CLI take one endpoint, so they sit out the cases that have two.
CASES = [
    Case(
        "upload",
        "Small files to S3",
        upload,
        THREE_TIMES,
        {
            "s5cmd": "--numworkers 1024",
            "rclone": f"--transfers 128 {RCLONE_NO_LOOKUPS}",
            "s3sync": "--worker-size 512",
            "aws-crt": "target_bandwidth=100Gb/s",
            "aws": "max_concurrent_requests=64",
        },
    ),
    Case(
        "download",
        "Small objects from S3 to files (only sealift flushes them)",
        download,
        THREE_TIMES,
        {
            "rclone": f"--transfers 128 {RCLONE_NO_LOOKUPS}",
            "s5cmd": "--numworkers 1024",
            "s3sync": "--worker-size 512 --max-parallel-listings 128",
            "aws-crt": "target_bandwidth=100Gb/s",
            "aws": "max_concurrent_requests=64",
        },
    ),
    Case(
        "s3-to-s3",
        "Small objects between two S3 endpoints",
        between_endpoints,
        THREE_TIMES,
        {
            "s3sync": "--worker-size 1024 --max-parallel-listings 128",
            "rclone": f"--transfers 256 {RCLONE_NO_LOOKUPS}",
        },
    ),
    rerun_case("flat", 20, rclone="--checksum --fast-list", s3sync=""),
    rerun_case(
        "folders", 3, s3sync="--max-parallel-listings 1024", rclone="--checksum --checkers 256"
    ),
    Case(
        "large-upload",
        "Large files to MinIO over TLS",
        large_upload,
        [Ratio(Metric.CPU, 1.6, against="aws-crt")],
        {
            "aws-crt": "",
            "rclone": "--s3-upload-cutoff 1G",
            "s5cmd": "cp --concurrency 4 --part-size 128",
            "s3sync": "--multipart-chunksize 16MiB",
            "aws": "multipart_chunksize=64MB",
        },
    ),
    Case(
        "large-download",
        "Large objects with a full CRC from MinIO over TLS (only sealift flushes them)",
        partial(large_download, MinioBucket.upload_in_parts),
        [Ratio(Metric.CPU, 1, against="rclone")],
        {
            "rclone": "",
            "aws-crt": "",
            "s5cmd": "cp --concurrency 2 --part-size 128",
            "s3sync": "--disable-etag-verify --enable-additional-checksum",
            "aws": "multipart_chunksize=64MB io_chunksize=1MB",
        },
    ),
    Case(
        "md5-download",
        "Large objects with only an MD5 from MinIO over TLS (only sealift flushes them)",
        partial(large_download, MinioBucket.upload_whole),
        [Ratio(Metric.CPU, 2, against="rclone")],
        {"rclone": ""},
    ),
    Case(
        "md5-parts-download",
        "Large objects with only a multipart ETag from MinIO over TLS (rclone cannot check these)",
        partial(large_download, partial(MinioBucket.upload_in_parts, crc=None)),
        [Ratio(Metric.CPU, 2, against="s3sync")],
        {"s3sync": "", "rclone": ""},
    ),
    Case(
        "gcs-upload",
        "Small files to GCS",
        partial(gcs_upload, 10_000, SMALL),
        [Ratio(Metric.WALL, 2), NO_HEADS],
        {"rclone": "--transfers 256 --no-check-dest --gcs-no-check-bucket"},
    ),
    Case(
        "gcs-download",
        "Small objects from GCS to files (only sealift flushes them)",
        partial(gcs_download, 10_000, SMALL),
        [Ratio(Metric.WALL, 2), NO_HEADS],
        {"rclone": "--transfers 256 --no-check-dest --fast-list"},
    ),
    Case(
        "gcs-rerun",
        "No-change rerun between two GCS endpoints, keys in one folder",
        gcs_rerun,
        [Ratio(Metric.WALL, 2), NO_HEADS],
        {"rclone": "--checksum --fast-list"},
    ),
    Case(
        "gcs-large-upload",
        "Large files to GCS",
        partial(gcs_upload, 2, 256 * MIB),
        [Ratio(Metric.CPU, 2, against="rclone")],
        {"rclone": "--no-check-dest --gcs-no-check-bucket"},
    ),
    Case(
        "gcs-large-download",
        "Large objects from GCS (only sealift flushes them)",
        partial(gcs_download, 2, 256 * MIB),
        [Ratio(Metric.CPU, 2, against="rclone")],
        {"rclone": ""},
    ),
    Case(
        "azure-upload",
        "Small files to Azure",
        partial(azure_upload, 10_000, SMALL),
        [Ratio(Metric.WALL, 2), NO_HEADS],
        {"rclone": "--transfers 256 --no-check-dest --azureblob-no-check-container"},
    ),
    Case(
        "azure-download",
        "Small blobs from Azure to files (only sealift flushes them)",
        partial(azure_download, 10_000, SMALL),
        [Ratio(Metric.WALL, 2), NO_HEADS],
        {"rclone": "--transfers 256 --no-check-dest --fast-list"},
    ),
    Case(
        "azure-rerun",
        "No-change rerun between two Azure endpoints (without receipts, sealift reads both sides)",
        azure_rerun,
        [Ratio(Metric.WALL, 2), NO_HEADS],
        {"rclone": "--checksum --fast-list"},
    ),
    Case(
        "azure-large-upload",
        "Large files to Azure",
        partial(azure_upload, 2, 256 * MIB),
        [Ratio(Metric.CPU, 2, against="rclone")],
        {"rclone": "--no-check-dest --azureblob-no-check-container --azureblob-chunk-size 16M"},
    ),
    Case(
        "azure-large-download",
        "Large blobs with an MD5 from Azure (only sealift flushes them)",
        partial(azure_download, 2, 256 * MIB),
        [Ratio(Metric.CPU, 2, against="rclone")],
        {"rclone": ""},
    ),
    Case(
        "disk",
        "Small files from disk to disk, flushed",
        disk,
        [Ratio(Metric.WALL, 2, against="rsync")],
        {"rsync": "--inplace", "cp": "", "rclone": "--transfers 16 --no-check-dest --inplace"},
        flush_peers=True,
    ),
    Case(
        "one-file",
        "One file from disk to disk, flushed",
        one_file,
        [QUICK_START],
        {"cp": "", "rsync": "", "rclone": ""},
        flush_peers=True,
    ),
    Case(
        "one-file-upload",
        "One file to an S3 without latency",
        one_file_upload,
        [QUICK_START],
        {"s5cmd": "", "rclone": "", "s3sync": "", "aws": ""},
    ),
    Case(
        "hdfs-upload",
        "Small files to HDFS (only sealift syncs them)",
        partial(hdfs_upload, few_small_files),
        [Ratio(Metric.WALL, 2)],
        {"rclone": "--transfers 64 --no-check-dest"},
    ),
    Case(
        "hdfs-download",
        "Small files from HDFS (only sealift flushes them)",
        partial(hdfs_download, small_files),
        [Ratio(Metric.WALL, 2)],
        {"rclone": "--transfers 32 --no-check-dest --inplace"},
    ),
    Case(
        "hdfs-rerun",
        "No-change rerun from files to HDFS (rclone compares only sizes and times)",
        hdfs_rerun,
        [Ratio(Metric.WALL, 2)],
        {"rclone": "--checkers 32"},
    ),
    Case(
        "hdfs-large-upload",
        "Large files to HDFS (only sealift syncs them)",
        partial(hdfs_upload, large_files),
        [Ratio(Metric.CPU, 2)],
        {"rclone": ""},
    ),
    Case(
        "hdfs-large-download",
        "Large files from HDFS (only sealift flushes them)",
        partial(hdfs_download, large_files),
        [Ratio(Metric.CPU, 2)],
        {"rclone": "--multi-thread-streams 0"},
    ),
    Case(
        "urls-download",
        "Small objects of a URL list to files, MD5s checked (only sealift flushes them)",
        urls_download,
        [Ratio(Metric.WALL, 2), NO_HEADS],
        {"rclone": "--transfers 256"},
    ),
    Case(
        "urls-large-download",
        "Large objects of a URL list to files, MD5s checked (only sealift flushes them)",
        urls_large_download,
        [Ratio(Metric.CPU, 2)],
        {"rclone": "--transfers 8"},
    ),
    *(rerun_case(layout) for layout in LAYOUTS if layout not in ("flat", "folders")),
    *(
        Case(
            f"list-{layout}",
            f"`sealift size`, keys {description}",
            partial(listing, layout),
            [fast_listing(1), few_pages(1)],
        )
        for layout, description in LAYOUTS.items()
    ),
    *(
        Case(
            f"memory-{layout}",
            f"No-change rerun of a very large bucket, keys {LAYOUTS[layout]}",
            partial(rerun, layout, 10_000_000),
            [BOUNDED_MEMORY],
        )
        for layout in ("flat", "folders")
    ),
]
