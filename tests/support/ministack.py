"""Runs ministack, a third-party AWS emulator, on a local port."""

import contextlib
import os
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import boto3

from .fake_aws import ACCOUNT, REGION
from .programs import sealed

TOOLS = Path(os.environ.get("TAGWRIGHT_TOOLS", Path.home() / ".cache" / "tagwright"))

# This script starts ministack with four patches:
# - ministack emits no AWS events itself, so the tests publish them. PutEvents is patched to accept `aws.` sources.
# - ministack has no hybrid nodes. If HYBRID_NODES_URL is set, those calls are forwarded there after the IAM check.
# - The IAM check cannot tell which node, volume or activity a tagging call names, so the patch supplies the ARN.
# - ministack lacks DLM and the Recycle Bin, which the backup guard reads, so both return an empty list.
LAUNCHER = """
import functools, os, re, urllib.error, urllib.request
from ministack import app
from ministack.core import iam_actions
from ministack.services import eventbridge, ssm

async def with_nodes(method, path, headers, body, query, own=ssm.handle_request):
    if b"ManagedInstance" not in body and "DescribeInstanceInformation" not in headers.get("x-amz-target", ""):
        return await own(method, path, headers, body, query)
    kept = {name: headers[name] for name in ("authorization", "x-amz-target")}
    try:
        reply = urllib.request.urlopen(urllib.request.Request(os.environ["HYBRID_NODES_URL"], body, kept))
    except urllib.error.HTTPError as refusal:
        reply = refusal
    return reply.status, {"Content-Type": "application/x-amz-json-1.1"}, reply.read()

def with_arns(service, method, path, headers, body, *rest, own=iam_actions.extract_resource_arn, **more):
    region, account = rest[1:3]
    if node := re.search(rb'"ResourceId":"(mi-[0-9a-f]+)"', body or b""):
        return f"arn:aws:ssm:{region}:{account}:managed-instance/{node[1].decode()}"
    if volume := re.search(rb"ResourceId.1=(vol-[0-9a-f]+)", body or b""):
        return f"arn:aws:ec2:{region}:{account}:volume/{volume[1].decode()}"
    if activity := re.search(rb'"resourceArn":"(arn:aws:states:[^"]+)"', body or b""):
        return activity[1].decode()
    return own(service, method, path, headers, body, *rest, **more)

async def with_empty_services(method, path, headers, *rest, own=app._dispatch_service_request, **more):
    empty = {("GET", "/policies"): b'{"Policies": []}', ("POST", "/list-rules"): b'{"Rules": []}'}.get((method, path))
    if empty and re.search("/(dlm|rbin)/aws4_request", headers.get("authorization", "")):
        return 200, {"Content-Type": "application/json"}, empty
    return await own(method, path, headers, *rest, **more)

app._dispatch_service_request = with_empty_services
iam_actions.extract_resource_arn = with_arns
if "HYBRID_NODES_URL" in os.environ:
    ssm.handle_request = with_nodes
eventbridge._put_events = functools.partial(eventbridge._put_events, allow_aws_source=True)
app.main()
"""


def eventually(check, seconds=60):
    """Calls `check` repeatedly until it returns a true value, and returns that value."""
    deadline = time.time() + seconds
    while not (result := check()):
        assert time.time() < deadline, "it never happened"
        time.sleep(0.2)
    return result


class Ministack:
    def __init__(self, host, port):
        self.url = f"http://{host}:{port}"
        self.env = sealed(self.url)

    def client(self, service, account=ACCOUNT, region=REGION):
        keys = {"aws_access_key_id": account, "aws_secret_access_key": "test"}
        return boto3.client(service, endpoint_url=self.url, region_name=region, **keys)

    def deploy(self, template, *parameters, name="tagwright"):
        """Runs the real `sam deploy`, which creates or updates the stack."""
        command = ["sam", "deploy", "--template", template, "--stack-name", name, "--resolve-s3"]
        command += ["--capabilities", "CAPABILITY_IAM", "--no-progressbar"]
        command += ["--parameter-overrides", *parameters] if parameters else []
        subprocess.run(command, env=os.environ | self.env | {"SAM_CLI_POLL_DELAY": "0.5"}, check=True)


@contextlib.contextmanager
def ministack(host="127.0.0.1", **settings):
    with socket.socket() as probe:
        probe.bind((host, 0))
        port = probe.getsockname()[1]

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex((host, port)) == 0

    stack = Ministack(host, port)
    with tempfile.TemporaryDirectory() as home:
        env = stack.env | {
            "HOME": home,
            "TMPDIR": home,
            "BIND_HOST": host,
            "GATEWAY_PORT": str(port),
            "MINISTACK_ACCOUNT_ID": ACCOUNT,
            "MINISTACK_REGION": REGION,
            "SFTP_ENABLED": "0",
            "IOT_MTLS_ENABLED": "0",
            "DOCKER_HOST": f"unix://{home}/no-docker.sock",
        }
        command = [TOOLS / "ministack" / "bin" / "python", "-c", LAUNCHER]
        process = subprocess.Popen(command, env=env | settings, cwd=home, start_new_session=True)
        try:
            eventually(listening)
            yield stack
        finally:
            os.killpg(process.pid, 9)
            process.wait()
