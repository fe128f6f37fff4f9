"""Installs the real OpenTofu and its AWS provider from conda-forge, and runs them against an emulator."""

import http.client
import os
import shutil
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from urllib.parse import urlsplit

from .fake_aws import QuietServer
from .ministack import TOOLS
from .needs import require

PACKAGES = ["opentofu=1.11.5", "terraform-provider-aws=6.46.0"]
PROVIDER = """
terraform {
  required_providers {
    aws = { source = "registry.terraform.io/hashicorp/aws" }
  }
}
provider "aws" {
  s3_use_path_style       = true
  skip_metadata_api_check = true
  endpoints { s3control = "http://relay.invalid" }
  %s
}
"""


def tofu_home():
    """Returns the folder that holds bin/tofu and plugins/, and installs them on first use."""
    folder = TOOLS / "tofu"
    if not (folder / "bin" / "tofu").exists():
        require(shutil.which("micromamba"), "micromamba, to install OpenTofu from conda-forge")
        subprocess.run(
            ["micromamba", "create", "--quiet", "--yes", "--prefix", folder, "--channel", "conda-forge", *PACKAGES],
            check=True,
        )
    return folder


class Relay(BaseHTTPRequestHandler):
    """The provider puts the account id in front of S3 Control's host. Whatever the host, this goes to the emulator."""

    def relay(self):
        upstream = http.client.HTTPConnection(self.server.upstream)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        upstream.request(
            self.command, "/" + self.path.split("/", 3)[3], body, dict(self.headers) | {"Host": self.server.upstream}
        )
        reply = upstream.getresponse()
        self.send_response(reply.status)
        self.end_headers()
        self.wfile.write(reply.read())

    do_GET = do_POST = do_DELETE = relay


@contextmanager
def opentofu(emulator, folder, s3):
    """Yields a function that runs `tofu` in `folder`, checks its exit code and returns its output.

    `s3` is the emulator for S3.
    """
    home = tofu_home()
    with QuietServer(("127.0.0.1", 0), Relay) as relay:
        relay.upstream = urlsplit(s3.url).netloc
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        env = emulator.env | {
            "AWS_ENDPOINT_URL_S3": s3.url,
            "HOME": str(folder),
            "HTTP_PROXY": f"http://127.0.0.1:{relay.server_port}",
            "NO_PROXY": "127.0.0.1",
            "TF_CLI_CONFIG_FILE": os.devnull,
            "TF_CLI_ARGS_init": f"-plugin-dir={home / 'plugins'}",
        }

        def tofu(*arguments, code=0):
            command = [home / "bin" / "tofu", *arguments]
            done = subprocess.run(
                command, cwd=folder, env=env, capture_output=True, text=True, check=False, timeout=600
            )
            assert done.returncode == code, done.stdout + done.stderr
            return done.stdout

        yield tofu
        relay.shutdown()
