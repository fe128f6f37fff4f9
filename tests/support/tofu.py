"""Installs the real OpenTofu and its AWS provider from conda-forge."""

import shutil
import subprocess

from .ministack import TOOLS
from .needs import require

PACKAGES = ["opentofu=1.11.5", "terraform-provider-aws=6.46.0"]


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
