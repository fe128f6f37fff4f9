"""Helpers to run `sam local invoke` in Docker. The image is built locally, so the tests need no registry."""

import json
import os
import re
import shutil
import ssl
import subprocess
import tarfile

from .needs import require

IMAGE = "tagwright-test-runtime:latest"


def make_image(bootstrap, folder):
    """Builds a Docker image from local copies of the libraries that the function and SAM's entry point need."""
    require(
        shutil.which("docker") and subprocess.run(["docker", "info"], capture_output=True, check=False).returncode == 0,
        "Docker",
    )
    tools = {f"/bin/{name}": shutil.which(name) for name in ("sh", "mv", "chmod")}
    linked = subprocess.run(["ldd", bootstrap, *tools.values()], capture_output=True, text=True, check=True)
    files = tools | {path: path for path in re.findall(r"(/\S+) \(0x", linked.stdout)}
    files["/etc/ssl/certs/ca-certificates.crt"] = ssl.get_default_verify_paths().cafile
    with tarfile.open(folder / "root.tar", "w", dereference=True) as archive:
        for name, source in files.items():
            archive.add(source, name.lstrip("/"))
    subprocess.run(["docker", "import", "--change", "WORKDIR /var/task", folder / "root.tar", IMAGE], check=True)


def local_invoke(*arguments, cwd):
    command = ["sam", "local", "invoke", "--invoke-image", IMAGE, "--skip-pull-image", *arguments]
    done = subprocess.run(command, cwd=cwd, env=os.environ, stdout=subprocess.PIPE, text=True, check=True, timeout=600)
    return json.loads(done.stdout.strip().splitlines()[-1])
