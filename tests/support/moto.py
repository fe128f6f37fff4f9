"""Runs moto, a third-party AWS emulator, on a local port."""

import contextlib
import socket
import subprocess
import tempfile

from .fake_aws import ACCOUNT
from .ministack import TOOLS, Ministack, eventually


@contextlib.contextmanager
def moto(account=ACCOUNT):
    """Starts a moto server.

    If `account` is empty, moto uses its default account, and assuming a role switches to the role's account.
    """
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
    """Returns environment variables that send DLM and Recycle Bin calls to the fake AWS server.

    The backup guard reads both services, and moto has neither.
    """
    return {"AWS_ENDPOINT_URL_DLM": aws.url, "AWS_ENDPOINT_URL_RBIN": aws.url}
