"""The CLI, installed away from the checkout. Debug builds, so that the SDK is not compiled again."""

import os
import shutil
import subprocess
import tarfile

import pytest
from support.programs import NOWHERE, ROOT, TARGET


@pytest.fixture(autouse=True, scope="module")
def restore_the_binaries():
    yield
    subprocess.run(["cargo", "build", "--locked", "--bins"], cwd=ROOT, check=True)


def install_and_plan(folder, *source):
    command = [
        "cargo",
        "install",
        "--locked",
        "--debug",
        "--bin",
        "tagwright",
        "--root",
        folder,
        "--target-dir",
        TARGET,
        *source,
    ]
    subprocess.run(command, cwd=folder, check=True)
    planned = subprocess.run(
        [folder / "bin" / "tagwright", "plan", "--demo"],
        cwd=folder,
        env=NOWHERE,
        capture_output=True,
        text=True,
        check=True,
    )
    assert "Plan: " in planned.stdout


def test_from_the_package(tmp_path):
    subprocess.run(
        ["cargo", "package", "--locked", "--no-verify", "--allow-dirty", "--target-dir", tmp_path], cwd=ROOT, check=True
    )
    (crate,) = (tmp_path / "package").glob("*.crate")
    with tarfile.open(crate) as archive:
        archive.extractall(tmp_path)
    install_and_plan(tmp_path, "--path", tmp_path / crate.stem)


def test_from_a_git_url(tmp_path):
    repository = tmp_path / "repository"
    shutil.copytree(ROOT, repository, ignore=shutil.ignore_patterns(".*", "target"))
    git = ["git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for arguments in (["init", "--quiet"], ["add", "."], ["commit", "--quiet", "--message", "test"]):
        subprocess.run(git + arguments, env=os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}, check=True)
    install_and_plan(tmp_path, "--git", repository.as_uri())
