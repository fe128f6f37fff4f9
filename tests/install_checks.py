"""Installs the CLI from a git URL. release/check runs this. It is a debug build, so that it is quicker."""

import os
import subprocess
import tarfile

from support.programs import NOWHERE, ROOT, TARGET


def test_the_package_is_whole_and_installs_from_a_git_url(tmp_path):
    package = ["cargo", "package", "--locked", "--no-verify", "--allow-dirty", "--target-dir", tmp_path]
    subprocess.run(package, cwd=ROOT, check=True)
    (crate,) = (tmp_path / "package").glob("*.crate")
    with tarfile.open(crate) as archive:
        archive.extractall(tmp_path)
    repository = tmp_path / crate.stem
    git = ["git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for arguments in (["init", "--quiet"], ["add", "."], ["commit", "--quiet", "--message", "test"]):
        subprocess.run(git + arguments, env=os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}, check=True)
    install = ["cargo", "install", "--locked", "--debug", "--bin", "tagwright", "--git", repository.as_uri()]
    subprocess.run([*install, "--root", tmp_path, "--target-dir", TARGET], cwd=tmp_path, check=True)
    plan = [tmp_path / "bin" / "tagwright", "plan", "--demo"]
    assert "Plan: " in subprocess.check_output(plan, cwd=tmp_path, env=NOWHERE, text=True)
