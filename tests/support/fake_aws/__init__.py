"""A strict, stateful fake server for the AWS calls that tagwright makes.

It listens on loopback, records every call, and can fail or delay any of them.
"""

import json
import re
import threading
import time
import xml.etree.ElementTree as ET
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from .backups import Backups
from .dependents import Dependents
from .dlm import Dlm
from .organization import Organization
from .s3 import S3, Bucket
from .sqs import Sqs
from .ssm import Ssm
from .wire import ACCOUNT, REGION, AwsError, Request, iso, to_xml

__all__ = ["ACCOUNT", "REGION", "AwsError", "Bucket", "FakeAws", "QuietServer", "iso"]


class FakeAws(S3, Ssm, Dlm, Sqs, Organization, Backups, Dependents):
    def __init__(self, tls=None):
        self.buckets, self.nodes, self.activations, self.parameters, self.policies = {}, {}, {}, {}, {}
        self.queue, self.calls, self.latency, self.demand_owner = [], [], 0.0, True
        self.groups, self.entries_to_refuse = set(), 0  # SQS message groups seen; number of batch entries to fail
        self.parameter_keys = {}  # the KMS key of each SecureString parameter
        self.members, self.assumed, self.session_seconds = {}, [], 3600
        self.selections, self.recycle_bin_rules = [], []
        self.tag_policy = None  # the effective tag policy, as AWS's JSON
        self.iam_policies, self.cost_tags = {}, []
        self.stack_parameters = None  # the deployed stack's parameters, or None if there is no stack
        self._meddlers = {}
        self._faults, self._seen_messages, self._serial, self._lock = {}, set(), 0, threading.RLock()
        self._server = QuietServer(("127.0.0.1", 0), Handler)
        self._server.aws = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True, do_handshake_on_connect=False)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def fail(self, operation, status, code, times=10**6, after_effect=False, message=""):
        """Makes the next `times` calls of an operation fail.

        If `after_effect` is true, each call takes effect and only its reply is lost.
        """
        self._faults[operation] = [AwsError(status, code, message), times, after_effect]

    def meddle(self, operation, change):
        """Passes each reply for `operation` to `change`, which may delay or replace it.

        The call has already taken effect by then.
        """
        self._meddlers[operation] = change

    def heal(self):
        self._faults.clear()
        self._meddlers.clear()

    def writes(self):
        """Returns the recorded calls that change a bucket, a hybrid node or a DLM policy."""
        changing = r"(s3|s3control|dlm):(Put|Delete|Tag|Untag|Create|Update)|ssm:(Add|Remove)Tags"
        return [call for call in self.calls if re.match(changing, call)]

    def serve(self, request):
        operation = self._operation(request)
        time.sleep(self.latency)
        with self._lock:
            self.calls.append(operation)
            handler = getattr(self, operation.replace(":", "_"), None)
            if handler is None:
                raise AwsError(400, "NotImplemented", f"the stand-in lacks {operation}")
            fault = self._faults.get(operation)
            if fault and fault[1] > 0:
                fault[1] -= 1
                if fault[2]:
                    handler(request)
                raise fault[0]
            reply = handler(request)
        if isinstance(reply, dict):
            present = {key: value for key, value in reply.items() if value is not None}
            reply = 200, {"Content-Type": "application/json"}, json.dumps(present)
        status, headers, body = reply
        changed = self._meddlers.get(operation, lambda body: None)(body)
        return status, headers, body if changed is None else changed

    @staticmethod
    def _operation(r):
        verb = r.method.capitalize()
        if r.service == "s3" and r.path.startswith("/v20180820/tags/"):
            return (
                "s3control:"
                + {"GET": "ListTagsForResource", "POST": "TagResource", "DELETE": "UntagResource"}[r.method]
            )
        if r.service == "s3":
            part = next(
                (
                    p.capitalize()
                    for p in ("tagging", "lifecycle", "location", "versioning", "versions", "abac")
                    if p in r.query
                ),
                "",
            )
            if part == "Versions":
                return "s3:ListObjectVersions"
            return "s3:ListBuckets" if r.path == "/" else f"s3:{verb}Bucket{part}"
        if r.service in ("sts", "cloudformation", "iam"):
            return r.service + ":" + parse_qs(r.body.decode())["Action"][0]
        if r.service in ("backup", "rbin"):
            return r.service + ":Read"
        if r.service == "dlm":
            if r.path.startswith("/tags/"):
                return (
                    "dlm:" + {"GET": "ListTagsForResource", "POST": "TagResource", "DELETE": "UntagResource"}[r.method]
                )
            if r.path.rstrip("/") == "/policies":
                return "dlm:CreateLifecyclePolicy" if r.method == "POST" else "dlm:GetLifecyclePolicies"
            return f"dlm:{'Update' if r.method == 'PATCH' else verb}LifecyclePolicy"
        return f"{r.service}:{r.headers.get('x-amz-target', '').split('.')[-1]}"

    def sts_GetCallerIdentity(self, r):
        identity = {"Account": ACCOUNT, "UserId": "AIDAEXAMPLE", "Arn": f"arn:aws:iam::{ACCOUNT}:user/operator"}
        return 200, {}, to_xml("GetCallerIdentityResponse", {"GetCallerIdentityResult": identity})

    def cloudformation_DescribeStacks(self, r):
        if self.stack_parameters is None:
            raise AwsError(400, "ValidationError", "Stack with id tagwright does not exist")
        members = "".join(
            to_xml("member", {"ParameterKey": key, "ParameterValue": value})
            for key, value in self.stack_parameters.items()
        )
        stack = f"<StackName>tagwright</StackName><StackStatus>CREATE_COMPLETE</StackStatus><Parameters>{members}</Parameters>"
        result = f"<DescribeStacksResult><Stacks><member>{stack}</member></Stacks></DescribeStacksResult>"
        return 200, {}, f"<DescribeStacksResponse>{result}</DescribeStacksResponse>"


class QuietServer(ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, request, client_address):
        """Suppresses the traceback for a failed request, because clients often disconnect early in these tests."""


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *args):
        pass

    def answer(self):
        url, headers = urlsplit(self.path), {k.lower(): v for k, v in self.headers.items()}
        scope = re.search(r"Credential=[^/]+/\d+/([^/]+)/([^/]+)/", headers.get("authorization", ""))
        region, service = scope.groups() if scope else ("", "unsigned")
        # When this server is used as an HTTP proxy, S3 requests name the bucket in the host rather than in the path.
        bucket = re.fullmatch(r"(.+)\.s3\.invalid", url.netloc)
        request = Request(
            self.command,
            f"/{bucket[1]}" if bucket else url.path,
            parse_qs(url.query, keep_blank_values=True),
            headers,
            self.rfile.read(int(headers.get("content-length", 0))),
            service,
            region,
        )
        try:
            try:
                reply = self.server.aws.serve(request)
            except (KeyError, ValueError, TypeError, ET.ParseError) as error:
                raise AwsError(400, "MalformedRequest", repr(error)) from error
        except AwsError as error:
            reply = self.refusal(request, error)
        status, extra, text = reply
        body = b"" if self.command == "HEAD" else text.encode()
        self.send_response(status)
        for name, value in ({"Content-Type": "application/xml"} | extra | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    @staticmethod
    def refusal(request, error):
        detail = {"Code": error.code, "Message": error.message}
        if request.service in ("sts", "cloudformation") or request.path.startswith("/v20180820/"):
            return error.status, error.headers, to_xml("ErrorResponse", {"Error": detail})
        if request.service == "s3":
            return error.status, error.headers, to_xml("Error", detail)
        headers = {"Content-Type": "application/json", "x-amzn-ErrorType": error.code}
        return error.status, headers, json.dumps({"__type": error.code, "Message": error.message})

    do_GET = do_PUT = do_POST = do_DELETE = do_PATCH = do_HEAD = answer
