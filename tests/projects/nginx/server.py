"""One nginx: a daemon as root, with two workers as nobody."""

import http.client
import os
import select
import signal
import socket
import ssl
import subprocess
import time
from pathlib import Path

CONFIGURATION = """
user nobody nogroup;
worker_processes 2;
pid nginx.pid;
# Without this, nginx hides the prefix from its workers' runtime, with or without gcdafs.
env GCOV_PREFIX;
{main}
events {{}}
http {{
    root html;
    {http}
    server {{ listen 127.0.0.1:{port}; {server} }}
    server {{ listen 127.0.0.1:{backend}; return 200 "backend $request_uri"; }}
}}
"""


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "nginx took too long"
        time.sleep(0.01)


def children(pid):
    return set(Path(f"/proc/{pid}/task/{pid}/children").read_text().split())


class Server:
    def __init__(self, label, port):
        self.label = label
        self.port, self.backend, self.spare = port, port + 1, port + 2
        self.directory = Path(os.environ["TMPDIR"]) / label
        self.masters = []
        (self.directory / "logs").mkdir(parents=True)
        (self.directory / "html").mkdir()
        (self.directory / "html").chmod(0o777)

    def page(self, name, text):
        (self.directory / "html" / name).write_text(text)

    def configure(self, server="", http="", main=""):
        (self.directory / "nginx.conf").write_text(CONFIGURATION.format(
            server=server, http=http, main=main, port=self.port, backend=self.backend))

    def command(self, *arguments, check=True):
        return subprocess.run(
            [Path("objs/nginx").resolve(), "-p", self.directory, "-c", "nginx.conf", *arguments],
            env=os.environ | {"GCDAFS_LABEL": self.label}, check=check).returncode

    def start(self, *arguments, **blocks):
        self.configure(*arguments, **blocks)
        self.command()
        self.adopt()

    def adopt(self):
        """Waits for a new master and for its workers."""
        path = self.directory / "nginx.pid"
        wait_for(lambda: path.exists() and path.read_text())
        self.pid = int(path.read_text())
        self.masters.append(os.pidfd_open(self.pid))
        wait_for(lambda: len(children(self.pid)) >= 2)

    def workers_hold(self, file):
        return any(os.path.realpath(link) == str(file) for pid in children(self.pid)
                   for link in Path(f"/proc/{pid}/fd").iterdir())

    def reload(self, *arguments, **blocks):
        old = children(self.pid)
        self.configure(*arguments, **blocks)
        self.command("-s", "reload")
        wait_for(lambda: not old & children(self.pid))

    def upgrade(self):
        """Has the master execute a new one, and take its leave."""
        os.kill(self.pid, signal.SIGUSR2)
        wait_for((self.directory / "nginx.pid.oldbin").exists)
        self.adopt()
        self.end_master(self.masters.pop(0))

    def stop(self, how="quit"):
        self.command("-s", how)
        self.end_master(self.masters.pop(), 0)

    def end_master(self, master, number=signal.SIGQUIT):
        if number:
            signal.pidfd_send_signal(master, number)
        assert select.select([master], [], [], 60)[0], "the master did not end"
        os.close(master)

    def close(self):
        while self.masters:
            self.end_master(self.masters.pop())

    def request(self, path, method="GET", body=None, port=None, certificate=None, **headers):
        """Returns the status and the body. With a certificate to trust, it speaks TLS."""
        connection = http.client.HTTPConnection("localhost")
        connection.sock = socket.create_connection(("127.0.0.1", port or self.port), 60)
        if certificate:
            context = ssl.create_default_context(cafile=certificate)
            connection.sock = context.wrap_socket(connection.sock, server_hostname="localhost")
        connection.request(method, path, body,
                           {name.replace("_", "-"): value for name, value in headers.items()})
        response = connection.getresponse()
        result = response.status, response.read()
        connection.close()
        return result
