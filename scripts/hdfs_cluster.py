"""Run a one-node HDFS in a folder until standard input closes: hdfs_cluster.py HADOOP FOLDER

HADOOP is the launcher that install-tools makes. Once files can be written, this prints the name
node's host:port. The cluster's configuration is then in FOLDER/conf.
"""

import json
import os
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import ExitStack, suppress
from pathlib import Path

SERVER = "org.apache.hadoop.hdfs.server"
STATE = "jmx?qry=Hadoop:service=NameNode,name=FSNamesystemState"
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))
LOGGING = """\
log4j.rootLogger=WARN,stderr
log4j.appender.stderr=org.apache.log4j.ConsoleAppender
log4j.appender.stderr.target=System.err
log4j.appender.stderr.layout=org.apache.log4j.SimpleLayout
"""


def configure(folder: Path, rpc: str, web: str) -> None:
    settings = {
        "fs.defaultFS": f"hdfs://{rpc}",
        "hadoop.tmp.dir": str(folder / "data"),
        "dfs.replication": "1",
        # WebHDFS needs jars that PySpark lacks.
        "dfs.webhdfs.enabled": "false",
        "dfs.namenode.safemode.extension": "0",
        "dfs.namenode.http-address": web,
        "dfs.datanode.hostname": "127.0.0.1",
    } | {f"dfs.datanode.{kind}address": "127.0.0.1:0" for kind in ("", "http.", "ipc.")}
    for app in ("hdfs", "datanode", "static"):
        (folder / "conf" / "webapps" / app).mkdir(parents=True)
    properties = "".join(
        f"<property><name>{name}</name><value>{value}</value></property>\n"
        for name, value in settings.items()
    )
    for file in ("core-site.xml", "hdfs-site.xml"):
        (folder / "conf" / file).write_text(f"<configuration>\n{properties}</configuration>")
    (folder / "conf" / "log4j.properties").write_text(LOGGING)


def has_data_node(web: str) -> bool:
    with suppress(OSError, LookupError), DIRECT.open(f"http://{web}/{STATE}", timeout=5) as reply:
        return bool(json.load(reply)["beans"][0]["NumLiveDataNodes"])
    return False


def main(hadoop: str, folder: Path) -> None:
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        rpc, web = (f"127.0.0.1:{probe.getsockname()[1]}" for probe in (a, b))
    configure(folder, rpc, web)
    os.environ["HADOOP_CONF_DIR"] = str(folder / "conf")
    log_path = folder / "log"
    with log_path.open("w") as log, ExitStack() as running:

        def start(name: str, *arguments: str) -> "subprocess.Popen[bytes]":
            command = [hadoop, f"{SERVER}.{name}", *arguments]
            process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
            running.enter_context(process)
            running.callback(process.kill)
            return process

        start("namenode.NameNode", "-format", "-force").wait()
        nodes = [start("namenode.NameNode"), start("datanode.DataNode")]
        deadline = time.monotonic() + 120
        while not has_data_node(web):
            if time.monotonic() > deadline or any(node.poll() is not None for node in nodes):
                sys.exit(f"HDFS did not start:\n{log_path.read_text()}")
            time.sleep(0.1)
        print(rpc, flush=True)
        sys.stdin.read()


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]).absolute())
