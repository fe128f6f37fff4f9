"""Adds EBS volumes and the Tagging API to the fake AWS server, because moto is too slow for this many resources."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl
from xml.sax.saxutils import escape

from endpoint import Answer, Endpoint
from support.fake_aws import ACCOUNT, REGION, AwsError
from support.fake_aws.wire import page, pairs

Tags = dict[str, str]

# The XML for one attached volume. It has all the fields that EC2 returns, because parsing them is most of a sweep's
# work.
VOLUME = (
    "<item><volumeId>vol-{0:017x}</volumeId><size>80</size><snapshotId>snap-{0:017x}</snapshotId>"
    f"<availabilityZone>{REGION}a</availabilityZone><status>in-use</status>"
    "<createTime>2026-01-05T09:30:00.000Z</createTime><attachmentSet><item><volumeId>vol-{0:017x}</volumeId>"
    "<instanceId>i-{0:017x}</instanceId><device>/dev/xvda</device><status>attached</status>"
    "<attachTime>2026-01-05T09:30:00.000Z</attachTime><deleteOnTermination>true</deleteOnTermination></item>"
    "</attachmentSet><tagSet>{1}</tagSet><volumeType>gp3</volumeType><iops>3000</iops><throughput>125</throughput>"
    "<encrypted>false</encrypted><multiAttachEnabled>false</multiAttachEnabled>"
    "<operator><managed>false</managed></operator></item>"
)


def volume_id(number: int) -> str:
    return f"vol-{number:017x}"


class Fleet(Endpoint):
    def __init__(self, folder: Path) -> None:
        self.volumes: list[Tags] = []  # each volume's tags, indexed by the number in its ID
        super().__init__(folder, tls=False, latency=0.0)

    @staticmethod
    def _operation(request: Any) -> str:
        if request.service == "ec2":
            return "ec2:" + _form(request)["Action"]
        return str(Endpoint._operation(request))

    def ec2_DescribeVolumes(self, request: Any) -> Answer:
        form = _form(request)
        if any(value != "volume-id" for key, value in form.items() if key.endswith(".Name")):
            raise AwsError(400, "NotImplemented", "the stand-in filters only by volume-id")
        named = [int(value[4:], 16) for key, value in form.items() if key.startswith(("VolumeId.", "Filter.1.Value."))]
        numbers: Sequence[int] = named or range(len(self.volumes))
        start = int(form.get("NextToken", 0))
        end = start + (min(int(form["MaxResults"]), 1000) if "MaxResults" in form else len(numbers))
        items = "".join(VOLUME.format(number, _tag_set(self.volumes[number])) for number in numbers[start:end])
        token = f"<nextToken>{end}</nextToken>" if end < len(numbers) else ""
        return _reply("DescribeVolumes", f"<volumeSet>{items}</volumeSet>{token}")

    def ec2_CreateTags(self, request: Any) -> Answer:
        form = _form(request)
        tags = {key: form[field.removesuffix("Key") + "Value"] for field, key in form.items() if field.endswith(".Key")}
        for field, volume in form.items():
            if field.startswith("ResourceId."):
                # Build a new dictionary, because several volumes may share the old one.
                self.volumes[int(volume[4:], 16)] = self.volumes[int(volume[4:], 16)] | tags
        return _reply("CreateTags", "<return>true</return>")

    def tagging_GetResources(self, request: Any) -> Answer:
        """Returns buckets and hybrid nodes. Like the real Tagging API, this omits resources that have no tags."""
        ask = request.json()
        if len(ask.get("ResourceARNList", [])) > 100 or ask.get("ResourcesPerPage", 0) > 100:
            raise AwsError(400, "InvalidParameterException", "100 at most")
        tags = {f"arn:aws:s3:::{name}": bucket.tags for name, bucket in self.buckets.items()}
        tags |= {f"arn:aws:ssm:{REGION}:{ACCOUNT}:managed-instance/{id}": node.tags for id, node in self.nodes.items()}
        known = [arn for arn in ask.get("ResourceARNList") or tags if tags.get(arn)]
        known, token = page(known, ask.get("PaginationToken"), ask.get("ResourcesPerPage", 100))
        found = [{"ResourceARN": arn, "Tags": pairs(tags[arn])} for arn in known]
        body = json.dumps({"ResourceTagMappingList": found, "PaginationToken": token or ""})
        return 200, {"Content-Type": "application/x-amz-json-1.1"}, body


def _form(request: Any) -> dict[str, str]:
    return dict(parse_qsl(request.body.decode(), keep_blank_values=True))


def _tag_set(tags: Tags) -> str:
    return "".join(
        f"<item><key>{escape(key)}</key><value>{escape(value)}</value></item>" for key, value in tags.items()
    )


def _reply(action: str, body: str) -> Answer:
    start = (
        f'<?xml version="1.0" encoding="UTF-8"?>\n<{action}Response xmlns="http://ec2.amazonaws.com/doc/2016-11-15/">'
    )
    return 200, {"Content-Type": "text/xml"}, f"{start}<requestId>bench</requestId>{body}</{action}Response>"
