"""moto, an AWS emulator that someone else wrote, on a port of this machine."""

import contextlib
import socket
import subprocess
import tempfile

from .fake_aws import ACCOUNT
from .ministack import TOOLS, Ministack, eventually


@contextlib.contextmanager
def moto(account=ACCOUNT):
    """With no account, it is in its own default one, and a role that is assumed leads to another."""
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
            "MOTO_EC2_LOAD_DEFAULT_AMIS": "false",
            "DOCKER_HOST": f"unix://{home}/no-docker.sock",
        }
        env |= {"MOTO_ACCOUNT_ID": account} if account else {}
        command = [TOOLS / "moto" / "bin" / "moto_server", "--host", "127.0.0.1", "--port", str(port)]
        process = subprocess.Popen(command, env=env, cwd=home, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        try:
            eventually(listening)
            yield server
        finally:
            process.kill()
            process.wait()


def beside_moto(aws):
    """The backup guard reads DLM and the Recycle Bin, which moto lacks. These variables send them to the stand-in."""
    return {"AWS_ENDPOINT_URL_DLM": aws.url, "AWS_ENDPOINT_URL_RBIN": aws.url}
