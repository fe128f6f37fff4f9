import os
import shutil
import subprocess
from pathlib import Path

import pytest
from support.fake_aws import FakeAws
from support.ministack import ministack
from support.modelled import Modelled
from support.programs import ROOT, STATE, TARGET, sealed
from support.worlds import FakeWorld, MinistackWorld, OfflineWorld

# boto3 in this process must not find the developer's own account either.
for name in [name for name in os.environ if name.startswith(("AWS_", "TAGWRIGHT_")) and name != "TAGWRIGHT_TOOLS"]:
    del os.environ[name]
os.environ.update(sealed("http://127.0.0.1:1"))


@pytest.fixture(autouse=True)
def empty_local_journal():
    for folder in Path(STATE.name).iterdir():
        shutil.rmtree(folder)


@pytest.fixture
def aws():
    server = FakeAws()
    yield server
    server.close()


@pytest.fixture
def serving():
    """Returns a function that starts a fake service for one resource type."""
    servers = []

    def serve(name, count=3):
        aws = Modelled(name, count)
        aws.env = sealed(aws.url) | {"AWS_REGION": aws.region}
        servers.append(aws)
        return aws

    yield serve
    for aws in servers:
        aws.close()


@pytest.fixture
def fake(aws):
    return FakeWorld(aws)


@pytest.fixture
def offline(tmp_path):
    return OfflineWorld(tmp_path)


@pytest.fixture(scope="session")
def stack():
    with ministack() as running:
        yield running


@pytest.fixture
def emulated(stack):
    world = MinistackWorld(stack)
    world.clear()
    return world


@pytest.fixture
def world(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def built_template(tmp_path_factory):
    """The template after a real `sam build`."""
    folder = tmp_path_factory.mktemp("sam") / "build"
    env = os.environ | {"CARGO_TARGET_DIR": str(TARGET)}
    subprocess.run(["sam", "build", "--build-dir", folder], cwd=ROOT, env=env, check=True)
    return folder / "template.yaml"
