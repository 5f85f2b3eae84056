"""A real S3 server, SeaweedFS, on the loopback interface only."""

import json
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager

from support import CACHE, run

WEED = CACHE / "seaweedfs/bin/weed"
HOST, KEY, SECRET = "127.0.0.1", "test-key", "test-secret"
PORTS = [f"{server}.port{protocol}" for server in ("master", "volume", "filer", "s3")
         for protocol in ("", ".grpc")]


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server((HOST, 0))).getsockname()[1]
                for _ in range(count)]


def await_port(server, port):
    while True:
        assert server.poll() is None, "the server has ended"
        with socket.socket() as probe:
            if probe.connect_ex((HOST, port)) == 0:
                return
        time.sleep(0.1)


@contextmanager
def s3_server(directory):
    """Yields the environment in which rclone knows it as `s3:`, with the bucket `shards`."""
    directory.mkdir()
    (directory / "s3.json").write_text(json.dumps({"identities": [
        {"name": "test", "credentials": [{"accessKey": KEY, "secretKey": SECRET}],
         "actions": ["Admin", "Read", "Write", "List"]}]}))
    ports = dict(zip(PORTS, free_ports(len(PORTS))))
    command = ["setpriv", "--pdeathsig", "KILL", WEED, "server", "-dir=.", f"-ip={HOST}",
               f"-ip.bind={HOST}", "-master.telemetry=false", "-master.volumeSizeLimitMB=16",
               "-volume.max=50", "-volume.minFreeSpace=0", "-filer.localSocket=filer.sock", "-s3",
               "-s3.config=s3.json", "-s3.port.iceberg=0", "-s3.localSocket=s3.sock",
               *(f"-{name}={port}" for name, port in ports.items())]
    # Explicit keys and endpoint keep rclone from looking for credentials anywhere else.
    remote = {"TYPE": "s3", "PROVIDER": "SeaweedFS", "ENV_AUTH": "false", "REGION": "us-east-1",
              "ENDPOINT": f"http://{HOST}:{ports['s3.port']}", "ACCESS_KEY_ID": KEY,
              "SECRET_ACCESS_KEY": SECRET}
    (directory / "rclone.conf").touch()
    environment = {f"RCLONE_CONFIG_S3_{key}": value for key, value in remote.items()} | {
        "RCLONE_CONFIG": directory / "rclone.conf", "AWS_EC2_METADATA_DISABLED": "true",
        "NO_PROXY": HOST, "AWS_CA_BUNDLE": ""}  # rclone 1.60 fails on a bundle, even without TLS
    with open(directory / "log", "w") as log, subprocess.Popen(
            command, cwd=directory, env={"HOME": directory, "PATH": "/usr/bin:/bin"}, stdout=log,
            stderr=log) as server:
        try:
            await_port(server, ports["s3.port"])
            run("rclone", "mkdir", "s3:shards", env=environment)
            yield environment
        finally:
            server.kill()
