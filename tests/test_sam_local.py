"""Tests the function by running `sam build` and then `sam local invoke`."""

import json
import os
import subprocess

import pytest
from support.containers import local_invoke, make_image
from support.ministack import ministack
from support.programs import ROOT
from support.worlds import MinistackWorld

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("sam")]  # share one worker and one `sam build`


@pytest.fixture(scope="module")
def invoke(built_template, tmp_path_factory):
    folder = tmp_path_factory.mktemp("image")
    make_image(built_template.parent / "Function" / "bootstrap", folder)

    def run(sample, variables, *flags):
        (folder / "env.json").write_text(json.dumps({"Function": variables}))
        given = ("--template", built_template, "-e", f"events/{sample}.json", "--env-vars", folder / "env.json")
        return local_invoke(*given, *flags, cwd=ROOT)

    return run


def test_the_demo_runs_with_no_aws(invoke):
    (resource,) = invoke("bucket-created", json.loads((ROOT / "examples" / "demo-env.json").read_text())["Function"])[
        "resources"
    ]
    assert (resource["id"], resource["status"]) == ("maps-logs-dev", "changed")


@pytest.fixture
def network(invoke):
    """Yields a private Docker network and this machine's address on it.

    The network is needed because SAM's container cannot reach the host's loopback address.
    """
    name = f"tagwright-test-{os.getpid()}"
    subprocess.run(["docker", "network", "create", name], check=True)
    (details,) = json.loads(subprocess.check_output(["docker", "network", "inspect", name]))
    yield name, details["IPAM"]["Config"][0]["Gateway"]
    subprocess.run(["docker", "network", "rm", name], check=True)


def test_a_bucket_at_a_local_endpoint_is_changed(invoke, network):
    name, address = network
    with ministack(address) as stack:
        world = MinistackWorld(stack)
        world.add_bucket("maps-logs-dev")
        world.store((ROOT / "examples" / "rules.yaml").read_text())
        reply = invoke("bucket-created", {"AWS_ENDPOINT_URL": stack.url}, "--docker-network", name)
        assert reply["summary"]["changed"] == 1, reply
        assert world.tags("maps-logs-dev") == {"DataClass": "logs", "Owner": "engineer@example.com", "Team": "maps"}
        assert world.rule("maps-logs-dev", "tagwright:log")["Expiration"] == {"Days": 90}
