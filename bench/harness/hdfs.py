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

    def filled_from(self, source: Folder) -> "HdfsFolder":
        self.rclone(str(source.path), f":hdfs:{self.name}")
        return self

    def contents(self) -> Contents:
        with tempfile.TemporaryDirectory(dir=self.server.folder) as copy:
            self.rclone(f":hdfs:{self.name}", copy)
            return Folder(Path(copy)).contents()

    def release(self) -> None:
        """The data node would delete its blocks in the background, during some later run."""

    def rclone(self, source: str, sink: str) -> None:
        cluster = [f"--hdfs-namenode={self.server.address}", f"--hdfs-username={USER}"]
        options = ["--config=/dev/null", "--transfers=64", "--no-check-dest", "--quiet"]
        subprocess.run(["rclone", "copy", source, sink, *cluster, *options], check=True)
