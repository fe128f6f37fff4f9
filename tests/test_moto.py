"""The catalogue's types against moto, with boto3 to make them and to read their tags."""

import pytest
from support.applying import apply, statuses, unmarked
from support.emulated import MET_MOTO, MOTO_LACKS
from support.making import MAKERS
from support.models import catalogue
from support.moto import moto

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("moto")]
TAGS = {"Env": "prod", "Cost centre": "a/b=c+d"}


@pytest.fixture(scope="module")
def server():
    with moto() as running:
        yield running


def test_each_type_has_met_moto_or_says_why_not():
    assert sorted([*MET_MOTO, *MOTO_LACKS]) == sorted(catalogue())
    assert MAKERS.keys() >= MET_MOTO


def case(name):
    """One that moto cannot serve must fail, so that it joins the list once moto can."""
    lack = pytest.mark.xfail(
        name in MOTO_LACKS, reason=f"moto: {MOTO_LACKS.get(name)}", raises=AssertionError, strict=True
    )
    return pytest.param(name, marks=lack)


@pytest.mark.parametrize("name", [case(name) for name in sorted(MAKERS)])
def test_a_sweep_finds_tags_settles_and_prunes(server, name):
    tags_now = MAKERS[name](server.client)
    env = server.env | ({"AWS_REGION": "us-east-1"} if catalogue()[name]["global"] else {})
    apply(env, name, tags=TAGS)
    assert unmarked(tags_now()) == TAGS
    assert "changed" not in statuses(apply(env, name, tags=TAGS)).values()
    apply(env, name, tags={"Env": "test"})
    assert unmarked(tags_now()) == {"Env": "test"}
    apply(env, name)
    assert tags_now() == {}
