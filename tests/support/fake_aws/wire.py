"""Code that the fake AWS services share: requests, errors, XML, paging and tag limits."""

import json
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from xml.sax.saxutils import escape

ACCOUNT = "111122223333"
REGION = "eu-north-1"
MIN_SIZE_HEADER = "x-amz-transition-default-minimum-object-size"
DEFAULT_MIN_SIZE = "all_storage_classes_128K"
TAG_TEXT = re.compile(r"[\w .:/=+@-]*")
DLM_TEXT = re.compile(r"[0-9A-Za-z _-]+")
XML_LISTS = {"Transition": "Transitions", "NoncurrentVersionTransition": "NoncurrentVersionTransitions"}
XML_NUMBERS = {
    "Days",
    "NoncurrentDays",
    "NewerNoncurrentVersions",
    "DaysAfterInitiation",
    "ObjectSizeGreaterThan",
    "ObjectSizeLessThan",
}


class AwsError(Exception):
    def __init__(self, status, code, message="", headers=None):
        self.status, self.code, self.message, self.headers = status, code, message or code, headers or {}


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: dict
    body: bytes
    service: str
    region: str

    def json(self):
        return json.loads(self.body or b"{}")

    def param(self, name, default=None):
        return self.query.get(name, [default])[0]


def local_name(element):
    return element.tag.rsplit("}", 1)[-1]


def from_xml(element):
    name = local_name(element)
    if len(element) == 0 and name not in ("Filter", "And", "Expiration", "Tags", "TagSet"):
        text = element.text or ""
        if name in XML_NUMBERS:
            return int(text)
        return text == "true" if name == "ExpiredObjectDeleteMarker" else text
    value = {}
    for child in element:
        key = local_name(child)
        plural = "Tags" if key == "Tag" and name in ("And", "Tags", "TagSet") else XML_LISTS.get(key)
        if plural:
            value.setdefault(plural, []).append(from_xml(child))
        else:
            value[key] = from_xml(child)
    return value


def to_xml(name, value):
    if isinstance(value, list):
        return "".join(to_xml(name[:-1], item) for item in value)
    if isinstance(value, dict):
        return f"<{name}>{''.join(to_xml(k, v) for k, v in value.items())}</{name}>"
    return f"<{name}>{escape(str(value).lower() if isinstance(value, bool) else str(value))}</{name}>"


def pairs(tags):
    return [{"Key": key, "Value": value} for key, value in tags.items()]


def iso(seconds):
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def page(items, token, size):
    start = int(token or 0)
    return items[start : start + size], str(start + size) if start + size < len(items) else None


def merged_tags(current, added, invalid, too_many):
    keys = [tag["Key"] for tag in added]
    for tag in added:
        key, value = tag["Key"], tag.get("Value", "")
        if (
            not 1 <= len(key) <= 128
            or len(value) > 256
            or key.lower().startswith("aws:")
            or not TAG_TEXT.fullmatch(key + value)
            or keys.count(key) > 1
        ):
            raise AwsError(400, invalid, f"the tag {key} is invalid")
    merged = current | {tag["Key"]: tag.get("Value", "") for tag in added}
    if not added or sum(not key.startswith("aws:") for key in merged) > 50:
        raise AwsError(400, too_many if added else invalid, "a resource has 50 tags at most, a call 1 at least")
    return merged
