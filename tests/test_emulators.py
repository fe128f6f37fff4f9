"""Takes the generated types through a full cycle on moto or ministack. boto3 creates each resource and reads its tags."""

import pytest
from support.emulated import RUNS_ON
from support.ministack import ministack
from support.models import catalogue, first_edition
from support.moto import beside_moto, moto
from support.synthesized import full_cycle

pytestmark = pytest.mark.slow


def generated(emulator):
    return [name for name in RUNS_ON[emulator] if name not in first_edition()]


@pytest.fixture(scope="module")
def own_moto():
    with moto() as running:
        yield running


@pytest.fixture(scope="module")
def own_ministack():
    with ministack(LOG_LEVEL="ERROR") as running:
        yield running


def cycle(server, aws, name):
    # One test leaves a backup plan behind, and the emulators cannot list a plan's selections.
    backup = {} if name.startswith("backup:") else {"AWS_ENDPOINT_URL_BACKUP": aws.url}
    full_cycle(server, server.env | beside_moto(aws) | backup, catalogue()[name])


def test_at_least_100_generated_types_run_on_an_emulator():
    assert len({*generated("moto"), *generated("ministack")}) >= 100


@pytest.mark.xdist_group("generated types on moto")
@pytest.mark.parametrize("name", generated("moto"))
def test_on_moto(own_moto, aws, name):
    cycle(own_moto, aws, name)


@pytest.mark.xdist_group("generated types on ministack")
@pytest.mark.parametrize("name", generated("ministack"))
def test_on_ministack(own_ministack, aws, name):
    cycle(own_ministack, aws, name)
