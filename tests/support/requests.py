"""Checks tagwright's HTTP requests by comparing each with the request that botocore makes from the same parameters."""

import json
import re
import xml.etree.ElementTree as ET
from urllib.parse import parse_qs, quote, unquote, urlencode

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from botocore.serialize import create_serializer

from .fake_aws import ACCOUNT
from .fake_aws.wire import local_name
from .models import form_name


def form_of(request):
    return {name: value for name, (value,) in parse_qs(request.body.decode(), keep_blank_values=True).items()}


def labels(operation, request):
    """Returns the values of the URI's path parameters, or None if the request is not for this operation."""
    path, _, fixed = operation.http["requestUri"].partition("?")
    found = re.fullmatch(re.sub(r"\{[^}]*\}", "([^/]+)", re.sub(r"\{[^}]*\+\}", "(.+)", path)), request.path)
    if found and request.method == operation.http["method"] and parse_qs(fixed).items() <= request.query.items():
        return dict(zip(re.findall(r"\{(.*?)\+?\}", path), map(unquote, found.groups()), strict=True))
    return None


def is_for(operation, protocol, request):
    model = operation.service_model
    if request.service != model.signing_name:
        return False
    if protocol == "json":
        return request.headers.get("x-amz-target") == f"{model.metadata['targetPrefix']}.{operation.name}"
    if protocol in ("ec2", "query"):
        return (form_of(request)["Action"], form_of(request)["Version"]) == (operation.name, model.api_version)
    return labels(operation, request) is not None


def present(pairs):
    return {name: value for name, value in pairs if value is not None}


def from_text(shape, text):
    convert = {"integer": int, "long": int, "boolean": {"true": True, "false": False}.get}.get(shape.type_name, str)
    return None if text is None else convert(text)


def from_form(shape, name, form, protocol):
    if shape.type_name == "structure":
        named = ((own, member, form_name(own, member, protocol)) for own, member in shape.members.items())
        within = ((own, member, f"{name}.{wire}".lstrip(".")) for own, member, wire in named)
        sent = ((own, member, wire) for own, member, wire in within if any(key.startswith(wire) for key in form))
        return present((own, from_form(member, wire, form, protocol)) for own, member, wire in sent) or None
    if shape.type_name == "list":
        name += "" if protocol == "ec2" else "." + shape.member.serialization.get("name", "member")
        items = []
        while (item := from_form(shape.member, f"{name}.{len(items) + 1}", form, protocol)) is not None:
            items.append(item)
        return items or None
    return from_text(shape, form.get(name))


def from_json(shape, value):
    if shape.type_name == "structure":
        named = ((own, member, member.serialization.get("name", own)) for own, member in shape.members.items())
        return {own: from_json(member, value[wire]) for own, member, wire in named if wire in value}
    return [from_json(shape.member, item) for item in value] if shape.type_name == "list" else value


def from_xml(shape, element):
    if shape.type_name == "structure":
        return {local_name(child): from_xml(shape.members[local_name(child)], child) for child in element}
    return [from_xml(shape.member, child) for child in element] if shape.type_name == "list" else element.text or ""


def parameters(operation, protocol, request):
    """Returns the request's parameters as boto3 keyword arguments.

    Parameters that are not in the model are dropped, which makes `check` find a difference.
    """
    shape = operation.input_shape
    if protocol in ("ec2", "query"):
        return from_form(shape, "", form_of(request), protocol) or {}
    payload = shape.serialization.get("payload")
    if protocol != "rest-xml":
        found = from_json(shape, {payload: request.json()} if payload else request.json())
    elif payload:
        found = {payload: from_xml(shape.members[payload], ET.fromstring(request.body))}
    else:
        found = from_xml(shape, ET.fromstring(request.body)) if request.body else {}
    for own, member in shape.members.items():
        place, wire = member.serialization.get("location"), member.serialization.get("name", own)
        if place == "uri":
            found[own] = labels(operation, request)[wire]
        elif place == "querystring" and wire in request.query:
            values = request.query[wire]
            found[own] = values if member.type_name == "list" else from_text(member, *values)
    return found


def check(operation, protocol, request):
    """Fails unless botocore accepts the request's parameters, and produces the same request and signature from them."""
    theirs = create_serializer(protocol).serialize_to_request(parameters(operation, protocol, request), operation)
    path, _, fixed = theirs["url_path"].partition("?")
    query = parse_qs(f"{fixed}&{urlencode(theirs['query_string'] or {}, doseq=True)}", keep_blank_values=True)
    assert (request.method, request.path, request.query) == (theirs["method"], path, query)
    for name in ("Content-Type", "X-Amz-Target"):
        assert name not in theirs["headers"] or request.headers[name.lower()] == theirs["headers"][name]
    if protocol in ("ec2", "query"):
        assert form_of(request) == {name: str(value) for name, value in theirs["body"].items()}
    elif not theirs["body"]:
        assert not request.body
    elif protocol == "rest-xml":
        assert ET.canonicalize(request.body) == ET.canonicalize(theirs["body"])
    else:
        assert request.json() == json.loads(theirs["body"])
    assert request.headers["authorization"].endswith(f"Signature={signature(request)}")


def signature(request):
    names = re.search(r"SignedHeaders=([^,]+)", request.headers["authorization"])[1].split(";")
    url = f"http://{request.headers['host']}{request.path}?{urlencode(request.query, doseq=True, quote_via=quote)}"
    same = AWSRequest(request.method, url, {name: request.headers[name] for name in names}, request.body)
    same.context["timestamp"] = request.headers["x-amz-date"]
    signer = SigV4Auth(Credentials(ACCOUNT, "test"), request.service, request.region)
    return signer.signature(signer.string_to_sign(same, signer.canonical_request(same)), same)
