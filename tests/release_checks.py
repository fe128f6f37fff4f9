"""What release/build made, unpacked and used with no Rust. release/check runs these; tests/run does not."""

import json
import os
import re
import shutil
import subprocess
import tarfile
import zipfile
from pathlib import Path

import pytest
from support.containers import local_invoke, make_image
from support.ministack import ministack
from support.programs import NOWHERE, TARGET, Function, event
from support.worlds import MinistackWorld

DIST = TARGET / "dist"


@pytest.fixture(scope="module", autouse=True)
def without_rust():
    with pytest.MonkeyPatch.context() as patch:
        folders = [each for each in os.environ["PATH"].split(os.pathsep) if not (Path(each) / "cargo").exists()]
        patch.setenv("PATH", os.pathsep.join(folders))
        assert not shutil.which("rustc")
        yield


def unpacked(pattern, folder):
    (path,) = DIST.glob(pattern)
    with tarfile.open(path) as archive:
        archive.extractall(folder, filter="data")
    return folder / path.name.removesuffix(".tar.gz")


@pytest.fixture
def release(tmp_path):
    return unpacked("tagwright-stack-*.tar.gz", tmp_path)


def bootstrap(release, architecture):
    (path,) = release.glob(f"tagwright-lambda-{architecture}-*.zip")
    with zipfile.ZipFile(path) as archive:
        assert archive.getinfo("bootstrap").external_attr >> 16 & 0o111 == 0o111
        program = Path(archive.extract("bootstrap", release.parent))
    program.chmod(0o755)
    return program


def glibc_needed(program):
    versions = subprocess.check_output(["readelf", "--version-info", program], text=True)
    return max((int(major), int(minor)) for major, minor in re.findall(r"GLIBC_(\d+)\.(\d+)", versions))


def test_every_file_has_its_checksum():
    checked = subprocess.check_output(["sha256sum", "--check", "SHA256SUMS"], cwd=DIST, text=True)
    assert checked.count(": OK") == len(list(DIST.iterdir())) - 1 == 5


def test_the_cli_runs_and_needs_only_an_old_glibc(tmp_path):
    folder = unpacked("tagwright-x86_64-*.tar.gz", tmp_path)
    assert glibc_needed(folder / "tagwright") <= (2, 17)
    assert "Plan: " in subprocess.check_output([folder / "tagwright", "plan", "--demo"], env=NOWHERE, text=True)
    assert "buckets" in json.loads((folder / "tagwright.schema.json").read_text())["properties"]
    subprocess.run(["bash", "-n", folder / "completions" / "tagwright.bash"], check=True)


@pytest.mark.parametrize("architecture", ["x86_64", "arm64"])
def test_the_function_fits_the_glibc_of_amazon_linux_2023(release, architecture):
    assert glibc_needed(bootstrap(release, architecture)) <= (2, 34)


def test_the_arm64_function_tags_a_bucket(release, fake):
    fake.add_bucket("maps-logs-dev")
    fake.table("buckets: [{name: a, tags: {Env: prod}}]")
    command = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", bootstrap(release, "arm64")]
    with Function(fake.env, command) as function:
        assert function.invoke(event("bucket-created")).statuses == ["changed"]
    assert fake.tags("maps-logs-dev") == {"Env": "prod"}


def test_sam_invokes_it_locally(release, tmp_path):
    make_image(bootstrap(release, "x86_64"), tmp_path)
    reply = local_invoke("-e", "events/bucket-created.json", "--env-vars", "examples/demo-env.json", cwd=release)
    assert reply["summary"]["changed"] == 1


def test_sam_deploys_it_and_it_tags_a_bucket(release):
    with ministack() as stack:
        world, functions = MinistackWorld(stack), stack.client("lambda")
        world.add_bucket("data")
        world.table("buckets: [{name: a, tags: {Env: prod}}]")
        stack.deploy(release / "template.yaml")
        (function,) = functions.list_functions()["Functions"]
        functions.invoke(FunctionName=function["FunctionName"], Payload=json.dumps({"buckets": ["data"]}))
        assert world.tags("data") == {"Env": "prod"}


def test_the_arm64_template_deploys_its_own_zip(release):
    with ministack() as stack:
        stack.deploy(release / "template-arm64.yaml")
        (function,) = stack.client("lambda").list_functions()["Functions"]
    (code,) = release.glob("*arm64*.zip")
    assert (function["Architectures"], function["CodeSize"]) == (["arm64"], code.stat().st_size)
