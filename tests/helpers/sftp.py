"""Real SFTP servers, on the loopback interface only. Run as a program, this is AsyncSSH's."""

import asyncio
import subprocess
import sys
from contextlib import contextmanager

from s3 import HOST, await_port, free_ports
from support import run

USER, PASSWORD = "test", "test-password"


@contextmanager
def sftp_server(directory, kind):
    """Serves `directory`/root, and yields the environment in which rclone knows that as `sftp:`.

    rclone's server renames onto an existing file. AsyncSSH's refuses, as the protocol says.
    """
    (directory / "root").mkdir(parents=True)
    [port] = free_ports(1)
    command = {"asyncssh": [sys.executable, "-Wignore", __file__, str(port)],
               "rclone": ["rclone", "serve", "sftp", "-q", "root", f"--addr={HOST}:{port}",
                          f"--user={USER}", f"--pass={PASSWORD}", "--authorized-keys=",
                          "--cache-dir=cache"]}[kind]
    remote = {"TYPE": "sftp", "HOST": HOST, "PORT": port, "USER": USER, "SHELL_TYPE": "none",
              "PASS": run("rclone", "obscure", PASSWORD).stdout.strip()}
    with subprocess.Popen(["setpriv", "--pdeathsig", "KILL", *command], cwd=directory) as server:
        try:
            await_port(server, port)
            yield {f"RCLONE_CONFIG_SFTP_{key}": str(value) for key, value in remote.items()}
        finally:
            server.kill()


async def serve(port):
    import asyncssh

    class Server(asyncssh.SSHServer):
        def password_auth_supported(self):
            return True

        def validate_password(self, username, password):
            return (username, password) == (USER, PASSWORD)

    server = await asyncssh.listen(
        HOST, port, server_factory=Server, gss_host=None,
        server_host_keys=[asyncssh.generate_private_key("ssh-ed25519")],
        sftp_factory=lambda channel: asyncssh.SFTPServer(channel, chroot=b"root"))
    await server.wait_closed()


if __name__ == "__main__":
    asyncio.run(serve(int(sys.argv[1])))
