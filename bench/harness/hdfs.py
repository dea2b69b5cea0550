"""A real HDFS, and folders in it."""

import getpass
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from .places import Contents, Folder, Place

CLUSTER = Path(__file__).parents[2] / "scripts" / "hdfs_cluster.py"
USER = getpass.getuser()


@dataclass(frozen=True)
class Hadoop:
    address: str
    folder: Path


@contextmanager
def hadoop(folder: Path) -> Iterator[Hadoop]:
    command = [sys.executable, str(CLUSTER), str(shutil.which("hadoop")), str(folder)]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as cluster:
        assert cluster.stdout
        yield Hadoop(cluster.stdout.readline().strip() or sys.exit(1), folder)
    shutil.rmtree(folder)


@dataclass(frozen=True)
class HdfsFolder(Place):
    server: Hadoop
    name: str

    def filled_from(self, source: Folder, sealift: Path) -> "HdfsFolder":
        """rclone and Hadoop's own client take most of a minute for 2,000 files."""
        sink = f"hdfs://{self.server.address}/{self.name}"
        command = [str(sealift), "copy", str(source.path), sink]
        environment = {"HOME": str(self.server.folder), "HADOOP_USER_NAME": USER}
        subprocess.run(command, env=environment, stdout=subprocess.DEVNULL, check=True)
        return self

    def contents(self) -> Contents:
        cluster = [f"--hdfs-namenode={self.server.address}", f"--hdfs-username={USER}"]
        options = [*cluster, "--config=/dev/null", "--transfers=32", "--no-check-dest", "--quiet"]
        with tempfile.TemporaryDirectory(dir=self.server.folder) as copy:
            subprocess.run(["rclone", "copy", f":hdfs:{self.name}", copy, *options], check=True)
            return Folder(Path(copy)).contents()

    def release(self) -> None:
        """The data node would delete its blocks in the background, during some later run."""
