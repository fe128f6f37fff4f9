"""A fake AWS in which every type of the catalogue can be listed, and none has any resources."""

import re
from urllib.parse import parse_qs

from . import models
from .fake_aws import FakeAws


def key_of(call):
    """Returns what identifies a call in a request: its service, and its operation or its route."""
    name = call["route"] if models.protocol_of(call).startswith("rest") else call["name"].split(":")[1]
    return models.services()[call["service"]]["signing_name"], re.sub(r"\{account\}", "*", name.partition("?")[0])


def empty_reply(read):
    operation = read["call"]["name"].split(":")[1]
    match models.protocol_of(read["call"]):
        case "ec2":
            return f"<{operation}Response/>"
        case "query":
            return f"<{operation}Response><{operation}Result/></{operation}Response>"
        case "rest-xml":
            return f"<{re.split('[.|]', read['items'])[0]}/>"
    return "{}"


class Vacant(FakeAws):
    def __init__(self):
        super().__init__()
        first_calls = (way["within"] or way["list"] for row in models.catalogue().values() for way in row["wire"])
        self.listings = {key_of(read["call"]): read for read in first_calls}
        for read in self.listings.values():
            reply = 200, {"x-amzn-requestid": "1"}, empty_reply(read)
            setattr(self, read["call"]["name"].replace(":", "_"), lambda _, reply=reply: reply)

    def _operation(self, r):
        target = r.headers.get("x-amz-target", "").rpartition(".")[2]
        is_form = r.body.startswith(b"Action=") or b"&Action=" in r.body
        route = f"{r.method} {re.sub(r'[0-9]{12}', '*', r.path)}"
        read = self.listings.get((r.service, target or (parse_qs(r.body.decode())["Action"][0] if is_form else route)))
        return read["call"]["name"] if read else super()._operation(r)

    def listing_calls(self):
        names = {read["call"]["name"] for read in self.listings.values()}
        return [call for call in self.calls if call in names]
