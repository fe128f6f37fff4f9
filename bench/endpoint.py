"""Extends the tests' fake AWS server with TLS, call timing, and the S3 calls that only boto3 and Custodian make."""

import ssl
import subprocess
import time
import xml.etree.ElementTree as ET
from pathlib import Path
from typing import Any

from support.fake_aws import AwsError, FakeAws
from support.fake_aws.wire import from_xml, pairs, to_xml

Answer = tuple[int, dict[str, str], str]


class Endpoint(FakeAws):
    def __init__(self, folder: Path, tls: bool, latency: float) -> None:
        self.spans: list[tuple[float, float]] = []
        self.trust: dict[str, str] = {}
        super().__init__(self._certify(folder) if tls else None)
        self.latency, self.demand_owner = latency, False

    def _certify(self, folder: Path) -> ssl.SSLContext:
        """Creates a CA and a server certificate.

        Clients get the system's root certificates plus this CA, so the measurement includes the cost of parsing a real
        bundle.
        """
        make = "openssl req -x509 -newkey rsa:2048 -nodes -days 1"
        leaf = "-CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
        for command in (
            f"{make} -subj /CN=ca -keyout ca.key -out ca.pem",
            f"{make} -subj /CN=aws -keyout aws.key -out aws.pem {leaf}",
        ):
            subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
        bundle = folder / "bundle.pem"
        bundle.write_text(Path(ssl.get_default_verify_paths().cafile).read_text() + (folder / "ca.pem").read_text())
        self.trust = {"SSL_CERT_FILE": str(bundle), "AWS_CA_BUNDLE": str(bundle)}
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(folder / "aws.pem", folder / "aws.key")
        return context

    def serve(self, request: Any) -> Any:
        start = time.monotonic()
        try:
            return super().serve(request)
        finally:
            self.spans.append((start, time.monotonic()))

    def round_trips(self) -> int:
        """Returns the length of the longest chain of calls in which each began after the previous one ended."""
        count, free = 0, 0.0
        for start, end in sorted(self.spans, key=lambda span: span[1]):
            if start >= free:
                count, free = count + 1, end
        return count

    def s3_HeadBucket(self, request: Any) -> Answer:
        return 200, {"x-amz-bucket-region": self._bucket(request).region}, ""

    def s3_GetBucketLocation(self, request: Any) -> Answer:
        return 200, {}, to_xml("LocationConstraint", self.buckets[request.path.strip("/")].region)

    def s3_GetBucketTagging(self, request: Any) -> Answer:
        if not (tags := self._bucket(request).tags):
            raise AwsError(404, "NoSuchTagSet")
        return 200, {}, to_xml("Tagging", {"TagSet": {"Tags": pairs(tags)}})

    def s3_PutBucketTagging(self, request: Any) -> Answer:
        tags = from_xml(ET.fromstring(request.body))["TagSet"]["Tags"]
        self._bucket(request).tags = {tag["Key"]: tag["Value"] for tag in tags}
        return 204, {}, ""
