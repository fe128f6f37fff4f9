"""Tests the first edition's resource types and an organization against moto.

boto3 creates the resources and reads their tags.
"""

import boto3
import pytest
from support.applying import apply, statuses, unmarked
from support.emulated import MOTO_LACKS, RUNS_ON
from support.fake_aws import REGION
from support.making import MAKERS
from support.models import catalogue, first_edition
from support.moto import beside_moto, moto
from support.programs import TABLE, Function, event

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("moto")]
TAGS = {"Env": "prod", "Cost centre": "a/b=c+d"}


@pytest.fixture(scope="module")
def server():
    with moto() as running:
        yield running


def test_each_type_has_met_moto_or_says_why_not():
    on_moto = first_edition().keys() & RUNS_ON["moto"]
    assert sorted([*on_moto, *MOTO_LACKS]) == sorted(first_edition())
    assert MAKERS.keys() >= on_moto


def case(name):
    """Returns the test case for one type.

    A type that moto lacks is a strict xfail, so we notice when moto starts to support it.
    """
    lack = pytest.mark.xfail(
        name in MOTO_LACKS, reason=f"moto: {MOTO_LACKS.get(name)}", raises=AssertionError, strict=True
    )
    return pytest.param(name, marks=lack)


@pytest.mark.parametrize("name", [case(name) for name in sorted(MAKERS)])
def test_a_sweep_finds_tags_settles_and_prunes(server, aws, name):
    tags_now = MAKERS[name](server.client)
    env = server.env | beside_moto(aws)
    env |= {"AWS_REGION": "us-east-1"} if catalogue()[name]["global"] else {}
    apply(env, name, tags=TAGS)
    assert unmarked(tags_now()) == TAGS
    assert "changed" not in statuses(apply(env, name, tags=TAGS)).values()
    apply(env, name, tags={"Env": "test"})
    assert unmarked(tags_now()) == {"Env": "test"}
    apply(env, name)
    assert tags_now() == {}


def new_member(server, name, parent):
    """Creates a member account. Returns its ID and an EC2 client for it."""
    organizations = server.client("organizations")
    made = organizations.create_account(AccountName=name, Email=f"{name}@example.com")
    account, root = made["CreateAccountStatus"]["AccountId"], organizations.list_roots()["Roots"][0]["Id"]
    organizations.move_account(AccountId=account, SourceParentId=root, DestinationParentId=parent)
    organizations.tag_resource(ResourceId=account, Tags=[{"Key": "Centre", "Value": f"{name}-1"}])
    role = f"arn:aws:iam::{account}:role/tester"
    keys = server.client("sts").assume_role(RoleArn=role, RoleSessionName="test")["Credentials"]
    session = boto3.Session(keys["AccessKeyId"], keys["SecretAccessKey"], keys["SessionToken"], REGION)
    return account, session.client("ec2", endpoint_url=server.url)


@pytest.fixture
def many_accounts():
    with moto(account=None) as running:
        yield running


def test_an_event_and_a_sweep_across_two_accounts(many_accounts, aws):
    server = many_accounts
    organizations = server.client("organizations")
    organizations.create_organization()
    unit = organizations.list_roots()["Roots"][0]["Id"]
    for name in ("Workloads", "Prod"):
        unit = organizations.create_organizational_unit(ParentId=unit, Name=name)["OrganizationalUnit"]["Id"]
    (web, in_web), (_, in_maps) = (new_member(server, name, unit) for name in ("web", "maps"))
    clients = (in_web, in_maps, server.client("ec2"))
    volumes = [ec2.create_volume(AvailabilityZone=f"{REGION}a", Size=1)["VolumeId"] for ec2 in clients]

    def tags():
        found = [ec2.describe_volumes(VolumeIds=[id])["Volumes"][0] for ec2, id in zip(clients, volumes, strict=True)]
        return [{tag["Key"]: tag["Value"] for tag in each.get("Tags", [])}.get("Where") for each in found]

    rule = "{name: a, types: ec2:volume, tags: {Where: '${ou} ${account_name} ${account_tags.Centre}'}}"
    table = f"version: 1\naccounts: {{regions: {REGION}, match: {{ou: /Workloads/*}}}}\nresources: [{rule}]"
    server.client("ssm").put_parameter(Name=TABLE, Value=table, Type="String", Overwrite=True)
    call = {
        "eventSource": "ec2.amazonaws.com",
        "eventName": "CreateVolume",
        "responseElements": {"volumeId": volumes[0]},
    }
    with Function(server.env | beside_moto(aws)) as function:
        assert function.invoke(event("bucket-created") | {"source": "aws.ec2", "account": web, "detail": call}).ok
        assert tags() == ["/Workloads/Prod web web-1", None, None]
        assert function.invoke({"sweep": True}).ok
    assert tags() == ["/Workloads/Prod web web-1", "/Workloads/Prod maps maps-1", None]
