"""Finds a service's calls for reading, adding and removing tags, and its limits on tags."""

import re
from dataclasses import dataclass

import regex

from . import calls
from .calls import TagInput, members, walk, without_empty
from .names import schemas_for
from .sources import Api, ArnForm, Json, Operation, Shape, Unusable, actions, resources_of_action

# No model says whether a call adds tags or replaces them all, so only names that are known to add are allowed.
ADDS = ("TagResource", "AddTagsToResource", "AddTags", "CreateTags")
REMOVES = ("UntagResource", "RemoveTagsFromResource", "RemoveTags", "DeleteTags")
READS = ("ListTagsForResource", "ListTags", "GetTags", "ListTagsOfResource", "DescribeTags")
# tagwright's marker tag needs these characters, and a value this long.
MARKER_KEY, MARKER_VALUE, MARKER_LENGTH = ":", ":-_0", 254


@dataclass(frozen=True)
class Tagging:
    """One service's tag calls, with the overrides for one type."""

    api: Api
    form: ArnForm
    options: Json

    def operation(self, role: str) -> Operation:
        usual = {"read": READS, "add": ADDS, "remove": REMOVES}[role]
        for name in [self.options[role]] if role in self.options else usual:
            if name in self.api.operation_names:
                return self.api.operation_model(name)
        raise Unusable(f"its service has no call that is known to {role} tags")

    def covers_the_type(self) -> bool:
        """Whether IAM or CloudFormation says that this type takes tags."""
        is_listed = self.form.key in resources_of_action(self.form.prefix, self.operation("add").name)
        return is_listed or bool(schemas_for(self.form))

    def read(self) -> Json:
        operation = self.operation("read")
        path = self.options.get("read_member") or tags_in(operation.output_shape, depth=3)[0]
        shape = calls.shape_at(operation.output_shape, path)
        outer, _, inner = path.rpartition(".")
        # Some services answer with a list that has one entry for each resource in the request.
        is_per_resource = outer and shape.type_name == "list" == calls.shape_at(operation.output_shape, outer).type_name
        protocol = calls.protocol_of(self.api)
        if is_per_resource:
            at = calls.wire_path(calls.shape_at(operation.output_shape, outer), inner, protocol)
        else:
            at = calls.reply_path(operation, path)
        return without_empty(
            call=self._call("read", operation, {}),
            items=calls.reply_path(operation, outer) if is_per_resource else "",
            tags=tags_at(at, shape),
            pages=self.options.get("read_pages") or calls.pages(operation),
            omits_empty=self.options.get("omits_empty"),
            beside=[] if is_per_resource else calls.other_members(operation, at),
        )

    def write(self, role: str) -> Json:
        operation = self.operation(role)
        # If a removal includes the value, EC2 removes the tag only while it has that value. That protects a change that
        # someone else has just made.
        with_values = role == "add" or bool(self.options.get("removes_by_value"))
        return self._call(role, operation, {self._tags_input(role)[0]: TagInput(with_values)})

    def _tags_input(self, role: str) -> tuple[str, Shape]:
        shape = self.operation(role).input_shape
        if path := self.options.get(f"{role}_member"):
            return path, calls.shape_at(shape, path)
        found = [(path, each) for path, each in walk(shape, 2) if each.type_name in ("list", "map")]
        found = [(path, each) for path, each in found if re.search("(?i)tag|key", path)]
        if len(found) != 1:
            raise Unusable(f"it is not clear how {self.operation(role).name} takes its tags")
        return found[0]

    def _call(self, role: str, operation: Operation, tags: Json) -> Json:
        inputs = members(operation.input_shape)
        target = self.options.get("target") or _arn_input(operation, besides=tags)
        given = {name: value for name, value in target.items() if name in inputs}
        if not given:
            raise Unusable(f"{operation.name} does not take an ARN")
        given = {name: [value] if inputs[name].type_name == "list" else value for name, value in given.items()}
        template = calls.call(self.form.prefix, operation, given | tags) | self.options.get(f"{role}_rights", {})
        calls.check_action(template)
        if "actions" not in template and not resources_of_action(self.form.prefix, operation.name):
            template.setdefault("on", "everything")
        needed = actions(self.form.prefix).get(operation.name.lower(), {}).get("dependentActions")
        if needed and "actions" not in template:
            raise Unusable(f"{operation.name} also needs {' and '.join(needed)}")
        return dict(template)

    def limits(self) -> Json:
        """Returns the fields of `TagLimits` in which this service differs from the usual."""
        _, shape = self._tags_input("add")
        _, removal = self._tags_input("remove")
        if shape.type_name == "map":
            key, value = shape.key, shape.value
        else:
            key, value = (shape.member.members[name] for name in calls.pair_names(shape, as_in_the_model=True))
        found = {
            "in_a_call": min(each.metadata.get("max", 50) for each in (shape, removal)),
            "longest_key": key.metadata.get("max", 128),
            "longest_value": value.metadata.get("max", 256),
            "refused_in_keys": _refused(key),
            "refused_in_values": _refused(value),
            "empty_values": value.metadata.get("min", 0) == 0 and _accepts(value, ""),
        }
        usual = {"in_a_call": 50, "longest_key": 128, "longest_value": 256}
        limits = {name: number for name, number in found.items() if name in usual and number < usual[name]}
        limits |= {name: text for name, text in found.items() if name.startswith("refused") and text}
        limits |= {} if found["empty_values"] else {"empty_values": False}
        limits = self.options.get("limits", limits) | self.options.get("more_limits", {})
        if (
            set(MARKER_KEY) & set(limits.get("refused_in_keys", ""))
            or set(MARKER_VALUE) & set(limits.get("refused_in_values", ""))
            or limits.get("longest_value", 256) < MARKER_LENGTH
        ):
            raise Unusable("its service would refuse tagwright's marker tag")
        return dict(limits)


def _arn_input(operation: Operation, besides: Json) -> Json:
    """Finds the input that takes the resource's ARN."""
    for name, member in members(operation.input_shape).items():
        is_named_so = re.search("(?i)arns?(list)?$", name)
        is_described_so = re.search("ARN|Amazon Resource Name", member.documentation) and name.lower().startswith(
            "resource"
        )
        if name not in besides and (is_named_so or is_described_so):
            return {name: "{arn}"}
    return {}


def tags_in(shape: Shape, depth: int) -> tuple[str, Shape]:
    for path, member in walk(shape, depth):
        holds_pairs = member.type_name == "list" and any(
            name.lower().endswith("key") for name in members(member.member)
        )
        is_named_so = re.search(r"(?i)(^|\.)(resource|user)?tag(s|list|set|map)?(\.items)?$", path)
        if is_named_so and (member.type_name == "map" or holds_pairs):
            return path, member
    raise Unusable(f"{shape.name} has no tags")


def tags_at(path: str, shape: Shape) -> Json:
    return {"object": path} if shape.type_name == "map" else {"list": [path, *calls.pair_names(shape)]}


def _refused(shape: Shape) -> str:
    """Returns the characters that most services allow but this shape refuses.

    `0` stands for every digit, and `é` for every character outside ASCII.
    """
    return "".join(each for each in " _.:/=+-@0é" if not _accepts(shape, f"a{each}a"))


def _accepts(shape: Shape, text: str) -> bool:
    try:
        source = shape.metadata.get("pattern", ".*")
        # AWS's patterns are written for Java, where only the `\p` and `\P` classes reach beyond ASCII.
        pattern = regex.compile(source, 0 if "\\p" in source.lower() else regex.ASCII)
    except regex.error:
        return True
    # Most patterns must match the whole text, but some are only meant to be found in it.
    must_match_whole = pattern.fullmatch("aaa") is not None
    return bool(pattern.fullmatch(text) if must_match_whole else pattern.search(text) or not pattern.search("aaa"))
