"""`sam build`, then `sam local invoke` in Docker, with an image made here so that no registry is needed."""

import json
import os
import re
import shutil
import ssl
import subprocess
import tarfile

import pytest
from support.ministack import ministack
from support.needs import require
from support.programs import ROOT
from support.worlds import MinistackWorld

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("sam")]  # one worker, so one `sam build`

IMAGE = "tagwright-test-runtime:latest"


@pytest.fixture(scope="module")
def invoke(built_template, tmp_path_factory):
    require(
        shutil.which("docker") and subprocess.run(["docker", "info"], capture_output=True, check=False).returncode == 0,
        "Docker",
    )
    folder = tmp_path_factory.mktemp("image")
    tools = {f"/bin/{name}": shutil.which(name) for name in ("sh", "mv", "chmod")}
    linked = subprocess.run(
        ["ldd", built_template.parent / "Function" / "bootstrap", *tools.values()],
        capture_output=True,
        text=True,
        check=True,
    )
    files = tools | {path: path for path in re.findall(r"(/\S+) \(0x", linked.stdout)}
    files["/etc/ssl/certs/ca-certificates.crt"] = ssl.get_default_verify_paths().cafile
    with tarfile.open(folder / "root.tar", "w", dereference=True) as archive:
        for name, source in files.items():
            archive.add(source, name.lstrip("/"))
    subprocess.run(["docker", "import", "--change", "WORKDIR /var/task", folder / "root.tar", IMAGE], check=True)

    def run(sample, variables, *flags):
        (folder / "env.json").write_text(json.dumps({"Function": variables}))
        command = ["sam", "local", "invoke", "--template", built_template, "-e", f"events/{sample}.json"]
        command += ["--invoke-image", IMAGE, "--skip-pull-image", "--env-vars", folder / "env.json", *flags]
        done = subprocess.run(
            command, cwd=ROOT, env=os.environ, stdout=subprocess.PIPE, text=True, check=True, timeout=600
        )
        return json.loads(done.stdout.strip().splitlines()[-1])

    return run


def test_the_demo_runs_with_no_aws(invoke):
    (resource,) = invoke("bucket-created", json.loads((ROOT / "examples" / "demo-env.json").read_text())["Function"])[
        "resources"
    ]
    assert (resource["id"], resource["status"]) == ("maps-logs-dev", "changed")


@pytest.fixture
def network(invoke):
    """A private Docker network, and this machine's address on it. SAM's container cannot reach the host's loopback."""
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
