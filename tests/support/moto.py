"""moto, an AWS emulator that someone else wrote, on a port of this machine."""

import contextlib
import socket
import subprocess
import tempfile

from .fake_aws import ACCOUNT
from .ministack import TOOLS, Ministack, eventually


@contextlib.contextmanager
def moto():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    server = Ministack("127.0.0.1", port)
    with tempfile.TemporaryDirectory() as home:
        env = server.env | {
            "HOME": home,
            "MOTO_ACCOUNT_ID": ACCOUNT,
            "MOTO_EC2_LOAD_DEFAULT_AMIS": "false",
            "DOCKER_HOST": f"unix://{home}/no-docker.sock",
        }
        command = [TOOLS / "moto" / "bin" / "moto_server", "--host", "127.0.0.1", "--port", str(port)]
        process = subprocess.Popen(command, env=env, cwd=home, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        try:
            eventually(listening)
            yield server
        finally:
            process.kill()
            process.wait()
