"""Runs the CLI and the Lambda function in an environment where they cannot reach a real AWS account."""

import json
import os
import queue
import subprocess
import tempfile
import threading
import time
import uuid
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler
from pathlib import Path

from .fake_aws import ACCOUNT, REGION, QuietServer, iso

ROOT = Path(__file__).resolve().parents[2]
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")).resolve()
CLI = TARGET / "debug" / "tagwright"
FUNCTION = TARGET / "debug" / "tagwright-lambda"
TABLE = "/tagwright/rules"
ROLE = f"arn:aws:iam::{ACCOUNT}:role/dlm"
ACTIVATION = "11111111-2222-4333-8444-555555555555"
# The folder where the CLI keeps its local journal. It is emptied before each test.
STATE = tempfile.TemporaryDirectory(prefix="tagwright-state-")


def sealed(endpoint):
    """Returns an environment with dummy credentials and a local endpoint.

    The access key is the account ID, because ministack treats a twelve-digit key as the account to use.
    """
    return {
        "PATH": os.environ["PATH"],
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_REGION": REGION,
        "AWS_DEFAULT_REGION": REGION,
        "AWS_ACCESS_KEY_ID": ACCOUNT,
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
        "SAM_CLI_TELEMETRY": "0",
        "XDG_STATE_HOME": STATE.name,
    }


NOWHERE = sealed("http://127.0.0.1:1")


def event(name, **replacements):
    """Loads a sample from events/ and sets its time to now. Pass `bucket=` or `node=` to change its resource."""
    text = (ROOT / "events" / f"{name}.json").read_text().replace("2026-12-01T09:30:00Z", iso(time.time()))
    for kind, names in (
        ("bucket", ("maps-logs-dev", "web-logs-prod")),
        ("node", ("mi-0123456789abcdef0", "mi-0fedcba9876543210")),
    ):
        for sample in names:
            text = text.replace(sample, replacements.get(kind, sample))
    return json.loads(text) | {"id": str(uuid.uuid4())}


def cli(*arguments, env, cwd=ROOT, code=0, stdin=""):
    done = subprocess.run(
        [CLI, *map(str, arguments)],
        env=env,
        cwd=cwd,
        input=stdin,
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )
    assert code is None or done.returncode == code, done.stdout + done.stderr
    return done


@dataclass
class Reply:
    ok: bool
    body: dict

    @property
    def text(self):
        return json.dumps(self.body)

    @property
    def statuses(self):
        return [resource["status"] for resource in self.body["resources"]]


class RuntimeApi(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        """Silences this server's request log, so that test output shows only the function's log."""

    def answer(self, status, body, headers):
        self.send_response(status)
        for name, value in (headers | {"Content-Type": "application/json", "Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        payload, seconds = self.server.invocations.get()
        context = {
            "Aws-Request-Id": uuid.uuid4(),
            "Trace-Id": "Root=1-00000000-000000000000000000000000;Sampled=0",
            "Deadline-Ms": round((time.time() + seconds) * 1000),
            "Invoked-Function-Arn": f"arn:aws:lambda:{REGION}:{ACCOUNT}:function:tagwright",
        }
        self.answer(
            200, json.dumps(payload).encode(), {f"Lambda-Runtime-{key}": value for key, value in context.items()}
        )

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.answer(202, b"{}", {})
        self.server.replies.put(Reply(self.path.endswith("/response"), body))


class Function:
    """Runs the function as one Lambda execution environment, and invokes it over Lambda's Runtime API."""

    def __init__(self, env, command=(FUNCTION,)):
        self.api = QuietServer(("127.0.0.1", 0), RuntimeApi)
        self.api.invocations, self.api.replies = queue.Queue(), queue.Queue()
        threading.Thread(target=self.api.serve_forever, args=(0.01,), daemon=True).start()
        self.output = tempfile.NamedTemporaryFile()  # noqa: SIM115 (closed in __exit__)
        runtime = {
            "AWS_LAMBDA_RUNTIME_API": f"127.0.0.1:{self.api.server_port}",
            "AWS_LAMBDA_FUNCTION_NAME": "tagwright",
            "AWS_LAMBDA_FUNCTION_MEMORY_SIZE": "256",
            "AWS_LAMBDA_FUNCTION_VERSION": "$LATEST",
            "AWS_LAMBDA_LOG_GROUP_NAME": "/aws/lambda/tagwright",
            "AWS_LAMBDA_LOG_STREAM_NAME": "stream",
        }
        self.process = subprocess.Popen(command, env=env | runtime, stdout=self.output, stderr=subprocess.STDOUT)

    def invoke(self, payload, seconds=60):
        self.api.invocations.put((payload, seconds))
        try:
            return self.api.replies.get(timeout=seconds)
        except queue.Empty:
            raise AssertionError(f"no reply before the deadline:\n{self.text()}") from None

    def text(self):
        return Path(self.output.name).read_text()

    def log(self):
        """Returns the function's parsed log lines. Fails if any line is not JSON."""
        return [json.loads(line) for line in self.text().splitlines()]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self.api.shutdown()
        self.api.server_close()
        self.output.close()
