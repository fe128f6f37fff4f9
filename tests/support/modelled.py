"""A fake AWS service for any one resource type. It parses requests and builds replies from botocore's API model.

It covers what moto lacks: paging, expiring page tokens, injected faults, and services that moto does not emulate.
"""

import json
import re
import time
from xml.sax.saxutils import escape

from . import models, requests
from .fake_aws import ACCOUNT, REGION, AwsError, FakeAws
from .fake_aws.wire import page, pairs
from .models import operation_of, protocol_of

PAGE = 2
UUID = "0000000#-aaaa-4bbb-8ccc-dddddddddddd"
# The ID format of each type whose IDs are not plain names. `#` stands for a digit. A type that is served by several
# APIs has a list, with one format for each API.
IDS = {
    "apigateway:apis": "a1b2c3d4e#",
    "apigateway:restapis": "a1b2c3d4e#",
    "batch:job-definition": "web:1#",
    "cloudfront:distribution": "E1ABCDEF#",
    "cloudwatch:alarm": "CPU > 90%: wéb/#",
    "ecr:repository": "team/web-#",
    "ecs:service": "cluster-#/web",
    "elasticfilesystem:file-system": "fs-0123456#",
    "elasticloadbalancing:loadbalancer": ["app/web/0123456789abcde#", "classic-#"],
    "elasticloadbalancing:targetgroup": "web/0123456789abcde#",
    "elasticmapreduce:cluster": "j-ABCDEF#",
    "events:rule": "aws.partner/example.com/bus-#/nightly",
    "fsx:file-system": "fs-0123456789abcdef#",
    "kafka:cluster": f"web/{UUID}-2",
    "kms:key": UUID,
    "logs:log-group": "/app/web-#",
    "mq:broker": f"web:b-{UUID}",
    "route53:hostedzone": "Z0ABCDEF#",
    "secretsmanager:secret": "app/key-#-AbC123",
}


def id_form(row, way_number):
    ids = row["wire"][way_number]["ids"]
    if "hex" in ids:
        return ids["hex"] + f"{way_number}123456789abcdef#".rjust(17, "0")
    if form := IDS.get(row["type"]):
        return form[way_number] if isinstance(form, list) else form
    if row["catalogue"] == 1:
        return "web-#"
    # A UUID is long enough for the minimum length of nearly every ID.
    return re.sub(r"\$\{.*?\}", UUID.replace("a", "abc"[way_number]), models.id_template(row))


def parts_of(template, id):
    """Splits an ID by a template such as `{scope}/stages/{stageName}`. Returns the text for each name in braces."""
    values = re.fullmatch(re.sub(r"\\\{.*?\\\}", "(.+)", re.escape(template)), id).groups()
    return dict(zip(re.findall(r"\{(.*?)\}", template), values, strict=True))


def leaves(value):
    if isinstance(value, dict | list):
        return [leaf for inner in (value.values() if isinstance(value, dict) else value) for leaf in leaves(inner)]
    return [value]


def key_and_value(tag):
    if isinstance(tag, str):
        return [tag]
    return [tag[member] for member in sorted(tag, key=lambda member: "value" in member.lower())]


def put(target, path, value, are_lists=()):
    *outer, last = re.sub(r"\|\w+", "", path).split(".")
    for step in outer:
        target = target.setdefault(step, {})
    target[last] = value if not isinstance(value, list) or all(are_lists[-1:]) else next(iter(value), None)


def xml(name, value):
    if isinstance(value, list):
        return "".join(xml(name, item) for item in value)
    if isinstance(value, dict):
        return f"<{name}>{''.join(xml(*child) for child in value.items())}</{name}>"
    return "" if value is None else f"<{name}>{escape(value, {chr(13): '&#xD;'})}</{name}>"


class Modelled(FakeAws):
    def __init__(self, name, count=3):
        super().__init__()
        self.row = models.catalogue()[name]
        self.region = "us-east-1" if self.row["global"] or any(way["only_in"] for way in self.row["wire"]) else REGION
        self.tags, self.ways, self.seen = {}, {}, []
        # `facts` maps a resource ID to extra fields for the service's replies about it, as {path in the reply: value}.
        self.facts, self.history = {}, []
        self.created = time.time()
        for number, way in enumerate(self.row["wire"]):
            for id in (id_form(self.row, number).replace("#", str(n)) for n in range(count)):
                self.tags[id], self.ways[id] = {}, way

    def arn(self, id):
        return models.arn(self.row, id, ACCOUNT, self.region)

    def tag_writes(self):
        names = {call["name"] for way in self.row["wire"] for call in (way["tag"], way["untag"])}
        return [call for call in self.calls if call in names]

    def serve(self, request):
        """Serves the type's calls under their names in the catalogue, so that `fail` and `meddle` work on them too."""
        calls = [(way, call) for way in self.row["wire"] for call in models.calls_of(way)]
        fitting = [(way, call) for way, call in calls if self._fits(way, call, request)]
        if not fitting:
            return super().serve(request)
        # A listing and a lookup may be the same operation. The lookup then has more parameters.
        request.way, request.call = max(fitting, key=lambda each: len(each[1]["input"]))
        self.seen.append(request)
        setattr(self, request.call["name"].replace(":", "_"), self._answer)
        return self._in_its_protocol(request)

    def _fits(self, way, call, request):
        operation, protocol = operation_of(call), protocol_of(call)
        if not requests.is_for(operation, protocol, request):
            return False
        if [each["name"] for way in self.row["wire"] for each in models.calls_of(way)].count(call["name"]) == 1:
            return True
        given = leaves(requests.parameters(operation, protocol, request))
        wanted = leaves([call["route"], *(value["value"] for _, value in call["input"] if "value" in value)])
        if any(re.search(r"\{(id|arn)", str(text)) for text in wanted):
            return any(self.ways[id] is way and self._is_named(id, given) for id in self.tags)
        return all(value in given for value in wanted[1:] if "{" not in str(value))

    def _operation(self, r):
        if hasattr(r, "call"):
            return r.call["name"]
        return "tag:GetResources" if r.service == "tagging" else super()._operation(r)

    def _in_its_protocol(self, request):
        try:
            return super().serve(request)
        except AwsError as error:
            detail, protocol = {"Error": {"Code": error.code, "Message": error.message}}, protocol_of(request.call)
            if "json" in protocol:
                return error.status, {}, json.dumps({"__type": f"com.amazonaws#{error.code}", "message": error.message})
            return (
                error.status,
                {},
                xml("Response", {"Errors": detail}) if protocol == "ec2" else xml("ErrorResponse", detail),
            )

    def _answer(self, r):
        way, call, operation, protocol = r.way, r.call, operation_of(r.call), protocol_of(r.call)
        given = requests.parameters(operation, protocol, r)
        own = [id for id in self.tags if self.ways[id] is way]
        named = [id for id in own if self._is_named(id, leaves(given))]
        read = next((read for read in models.reads_of(way) if read["call"] is call), None)
        if read is None:
            reply = self._write(given, *named)
        elif read is way["within"]:
            reply = self._page(read, given, [self._scope_of(id) for id in own], self._scope)
        elif read is way["list"]:
            scopes = [str(leaf).removeprefix(self._scope_arn("")) for leaf in leaves(given)]
            inside = [id for id in own if not way["within"] or self._scope_of(id) in scopes]
            is_by_id = way["lookup"].get("filter") in leaves(given) or "parameter" in way["lookup"] and named
            reply = self._page(read, given, named if is_by_id else inside, self._item)
        elif not named:
            raise AwsError(404, "ResourceNotFoundException")
        elif read["items"]:
            reply = self._page(read, given, named, self._item)
        else:
            reply = self._tags_in_pages(read, given, *named)
        if "json" in protocol:
            return 200, {}, json.dumps(reply)
        if protocol == "rest-xml":
            return 200, {}, "".join(xml(*root) for root in reply.items())
        wrapped = reply if protocol == "ec2" else {f"{operation.name}Result": reply}
        return 200, {}, xml(f"{operation.name}Response", wrapped)

    def _is_named(self, id, texts):
        url = f"https://sqs.{self.region}.amazonaws.com/{ACCOUNT}/{id}"
        return bool({id, f"/{id}", self.arn(id), url} & set(texts)) or set(id.rsplit("/", 1)) <= set(texts)

    def _write(self, given, id):
        """Handles a tag or untag call.

        The tags are in the one collection that does not name the resource, as a map, a list of pairs or a list of keys.
        """
        collections = (value for value in given.values() if isinstance(value, dict | list))
        (tags,) = (value for value in collections if not self._is_named(id, leaves(value)))
        tags = tags.get("Items", tags.get("tags", tags)) if isinstance(tags, dict) else tags
        each = tags.items() if isinstance(tags, dict) else [key_and_value(tag) for tag in tags]
        if len(each) > self.row["tags_in_a_call"]:
            raise AwsError(400, "InvalidInput")
        for key, *value in each:
            if not value or self.calls[-1] == "ec2:DeleteTags":
                if value in ([], [self.tags[id].get(key)]):
                    del self.tags[id][key]
            else:
                self.tags[id][key] = value[0]
        return {}

    def _cut(self, read, given, names, reply):
        """Returns one page of `names`. If more pages follow, this also adds the paging field to `reply`."""
        if not read["pages"]:
            return names
        kind, pages = models.variant(read["pages"])
        own, shape = models.parameter(read["call"], pages["send"])
        sent, length = given.get(own), shape.metadata.get("min", 0)
        # The page tokens contain characters that must be escaped in a query string.
        marks = names if kind == "after" else [f"after+{n}/of it=".ljust(length, "=") for n in range(len(names))]
        start = marks.index(sent) + 1 if sent else 0
        if start + PAGE < len(names):
            put(reply, *((pages["more"], True) if kind == "after" else (pages["next"], marks[start + PAGE - 1])))
        return names[start : start + PAGE]

    def _page(self, read, given, names, make):
        reply, path = {}, re.sub(r"\|\w+", "", read["items"])
        items = [make(read, name) for name in self._cut(read, given, names, reply)]
        is_json = "json" in protocol_of(read["call"])
        put(reply, path, items, models.walk(models.body_of(read["call"]), path, "json")[1] if is_json else ())
        return reply

    def _scope_arn(self, name):
        return f"arn:aws:ecs:{self.region}:{ACCOUNT}:cluster/{name}"

    def _scope_of(self, id):
        """Returns the name of the parent under which a resource is listed."""
        at = self.ways[id]["list"]["id"]
        if "{scope}" in at["path"]:
            return parts_of(at["path"], id)["scope"]
        return id.rpartition("/")[0] if self.row["catalogue"] == 1 else f"parent-of-{id.replace('/', '-')}"

    def _scope(self, read, name):
        if not read["id"]["path"]:
            return self._scope_arn(name) if self.row["type"] == "ecs:service" else name
        item = {}
        put(item, read["id"]["path"], name)
        return item

    def _item(self, read, id, keys=None):
        item = {}
        if read["id"] and read["id"]["form"] == "parts":
            for path, text in parts_of(read["id"]["path"], id).items():
                if not path:
                    return text
                if path != "scope":
                    put(item, path, text)
        elif read["id"]:
            text = {"id": id, "arn": self.arn(id), "tail": f"/{ACCOUNT}/{id}"}[read["id"]["form"]]
            if not read["id"]["path"]:
                return text
            put(item, read["id"]["path"], text)
        tags = {key: value for key, value in self.tags[id].items() if keys is None or key in keys}
        match read["tags"]:
            case {"list": [path, key, value]}:
                put(item, path, [{key: tag[0], value: tag[1]} for tag in tags.items()])
            case {"object": path}:
                put(item, path, tags)
        for path, value in self.facts.get(id, {}).items():
            put(item, path, value)
        return item

    def _tags_in_pages(self, read, given, id):
        reply = {}
        keys = self._cut(read, given, list(self.tags[id]), reply)
        return reply | self._item(read, id, keys)

    def tag_GetResources(self, r):
        known = [id for id, tags in self.tags.items() if tags and self.arn(id) in r.json()["ResourceARNList"]]
        found = [{"ResourceARN": self.arn(id), "Tags": pairs(self.tags[id])} for id in known]
        self.seen.append(r)
        return {"ResourceTagMappingList": found, "PaginationToken": ""}

    def cloudtrail_LookupEvents(self, r):
        self.seen.append(r)
        (wanted,) = r.json()["LookupAttributes"]
        found = [record for record in self.history if record["eventName"] == wanted["AttributeValue"]]
        records, token = page(found, r.json().get("NextToken"), PAGE)
        return {"Events": [{"CloudTrailEvent": json.dumps(record)} for record in records], "NextToken": token}

    def backup_Read(self, r):
        self.seen.append(r)
        return super().backup_Read(r)

    def rbin_Read(self, r):
        self.seen.append(r)
        return super().rbin_Read(r)

    def sqs_GetQueueAttributes(self, r):
        self.seen.append(r)
        return {"Attributes": {"CreatedTimestamp": str(int(self.created))}}
