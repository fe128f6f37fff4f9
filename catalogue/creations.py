"""Finds the calls that create a type, and where their CloudTrail records name the new resource."""

import contextlib
import re

from . import names
from .calls import item_of, members, shape_at, walk, without_empty
from .listing import Listing, arn_member, id_member
from .names import noun_of, plain, singular
from .sources import Json, Operation, Shape, Unusable, handler_calls

CREATES = re.compile(r"Create|Register|Allocate|Import|Copy|Put|Request")
PARTS = {"reply": "responseElements", "request": "requestParameters"}


def derive(listing: Listing) -> list[Json]:
    """Returns the creating calls that can be recognised from their names, and whose records identify the resource."""
    api = listing.operation.service_model
    schemas = names.schemas_for(listing.form)
    used = {call for schema in schemas for call in handler_calls(schema, "create", listing.form.prefix)}
    own = noun_of(re.sub(r"(V2|Summaries)$", "", listing.operation.name))
    calls = list(filter(CREATES.match, api.operation_names))
    named_alike = [name for name in calls if noun_of(name) in (own, noun_of(listing.operation.name))]
    found = []
    for name in named_alike or [name for name in calls if name in used and noun_of(name) in listing.nouns]:
        with contextlib.suppress(Unusable):
            found.append(recorded(listing, api.operation_model(name), {}))
    return found


def recorded(listing: Listing, operation: Operation, options: Json) -> Json:
    """Describes one call's CloudTrail record.

    A path in `options` starts with `reply`, `request` or `record`. `record` is for the record's top-level fields.
    """
    given = next((form for form in ("arn", "id", "tail", "parts") if form in options), None)
    form, path = (given, options[given]) if given else _find_id(listing, operation)
    if form == "parts":
        path = re.sub(r"\{(.+?)\}", lambda found: f"{{{_record_path(operation, found[1])}}}", path)
    else:
        path = _record_path(operation, path)
    return without_empty(
        name=options.get("recorded_as", operation.name),
        prefix=options.get("prefix"),
        id={"form": form, "path": path},
        existing=options.get("existing") and _record_path(operation, options["existing"]),
        # These calls can also change a resource that exists, so their caller may not be its creator.
        also_edits=options.get("also_edits", operation.name.startswith("Put") or _imports_over(operation)),
        is_repeatable=options.get("is_repeatable"),
    )


def _imports_over(operation: Operation) -> bool:
    takes_an_arn = any(plain(name) == plain(operation.name[6:]) + "arn" for name in members(operation.input_shape))
    return bool(operation.name.startswith("Import")) and takes_an_arn


def _find_id(listing: Listing, operation: Operation) -> tuple[str, str]:
    nouns = [*listing.nouns, noun_of(operation.name)]
    output = operation.output_shape
    structures = [(f"{path}.", each) for path, each in walk(output, 1) if members(item_of(each))]
    own = [(path, each) for path, each in structures if len(structures) == 1 or _is_about(path, nouns)]
    places = [(f"reply.{path}", item_of(each)) for path, each in [("", output), *own] if each is not None]
    listed_form, listed_path = listing.id()

    def same_id(shape: Shape) -> str | None:
        if listed_form == "id" and listed_path in members(shape):
            return listed_path
        return id_member(shape, listing.form, nouns)

    for prefix, shape in places:
        if listing.protocol != "ec2" and (name := arn_member(shape, nouns)):
            return "arn", prefix + name
    # A copy's or an import's request names its source, which must not be taken for the new resource.
    if re.match("Create|Put", operation.name):
        places.append(("request.", operation.input_shape))
    for prefix, shape in places:
        if name := same_id(shape):
            return "id", prefix + name
    raise Unusable(f"the record of {operation.name} does not name the new resource")


def _is_about(path: str, nouns: list[str]) -> bool:
    return singular(re.sub(r"(?i)(summary|details?|description|info|metadata)?\.$", "", path)) in nouns


def _record_path(operation: Operation, path: str) -> str:
    """Converts a path of member names to the path in a CloudTrail record.

    A record may use a member's name or its name on the wire, in upper or lower case.
    """
    part, *steps = path.split(".")
    if part == "record":
        return ".".join(steps)
    shape = operation.output_shape if part == "reply" else operation.input_shape
    written = [PARTS[part]]
    for step in steps:
        shape = shape_at(shape, step)
        wire = str(shape.serialization.get("name", step))
        spellings = {plain(name): name[0].lower() + name[1:] for name in (step, wire) if re.fullmatch(r"\w+", name)}
        written.append("|".join(spellings.values()))
    return ".".join(written)
