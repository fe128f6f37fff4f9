"""Finds the call that lists a type, and what its reply says about each resource."""

import re
from dataclasses import dataclass

from . import calls, names, tagging
from .calls import item_of, members, shape_at, walk, wire_path, without_empty
from .names import noun_of, plain, singular, split_suffix
from .sources import Api, ArnForm, Json, Operation, Shape, Unusable, handler_calls

# An optional input with one of these names may change whose resources are listed, or leave some out by default.
SCOPE = re.compile(
    r"(?i).*(owner|scope|include|show|shared|public|visib|default|source$|cluster|bus|catalog|registry|workgroup|domain"
    r"|namespace|origin|manag|type$|types$|state$|states$|status$|statuses$|account).*"
)
DEFAULTS = re.compile(r"(?i)\bdefault|if (you don't|you do not|not|no\b|none|omitted|this|unspecified)|required")
SECRET = re.compile(
    r"(?i).*(password|secret|secretkey|credentials?|privatekey|apikey|authkey|presharedkey|streamkey|passphrase"
    r"|(access|auth|oauth|bearer|refresh|session)token|environmentvariables|connectionproperties|connectionstring)"
)
ENDED = re.compile(r"(?i)delet(ing|ed|e[-_]?in[-_]?progress|e[-_]?complete)|terminat(ing|ed)|pending[-_]?deletion")
# An instance's LaunchTime is its latest start, so a restarted instance looks new for a few minutes. That is harmless.
CREATION_TIME = re.compile(
    r"(Instance|Cluster|Snapshot)?Creat(e|ed|ion)(At|Date|Time|Timestamp)|LaunchTime", re.IGNORECASE
)


@dataclass(frozen=True)
class Listing:
    """A call whose reply describes resources. `options` has the overrides for this call."""

    form: ArnForm
    operation: Operation
    options: Json
    # True for first-edition types and for listings of parents. Their signs come only from the overrides, and the ARNs
    # in their replies are not checked.
    is_plain: bool = False

    @property
    def protocol(self) -> str:
        return calls.protocol_of(self.operation.service_model)

    @property
    def nouns(self) -> list[str]:
        return [noun_of(self.operation.name), *names.nouns(self.form)]

    @property
    def items(self) -> str:
        """The path of the list of resources in the reply."""
        if "items" in self.options:
            return str(self.options["items"])
        lists = [path for path, each in walk(self.operation.output_shape, 1) if each.type_name == "list"]
        lists = lists or [path for path, each in walk(self.operation.output_shape, 2) if each.type_name == "list"]
        lists = [path for path in lists if not re.match("(?i)fail|error", path)]
        if len(lists) != 1:
            raise Unusable(f"it is not clear which list in the reply of {self.operation.name} to use")
        return lists[0]

    @property
    def item(self) -> Shape:
        return item_of(shape_at(self.operation.output_shape, self.items))

    def id(self) -> tuple[str, str]:
        """Returns the form in which an item names its resource (`arn`, `id`, `tail` or `parts`), and the path to it."""
        for form in ("arn", "id", "tail", "parts"):
            if form in self.options:
                return form, self.options[form]
        if self.item.type_name == "string":
            said = plain(self.items + self.item.name)
            if re.search("arn(s|list|$)", said):
                return "arn", ""
            if len(self.form.variables) == 1 and (suffix := split_suffix(self.form.variables[0])[1]) in said and suffix:
                return "id", ""
        # For EC2, use the id, which its calls take anyway. Its replies and IAM disagree on whether an ARN includes the
        # account.
        elif self.protocol != "ec2" and (path := arn_member(self.item, self.nouns)):
            return "arn", path
        elif path := id_member(self.item, self.form, self.nouns):
            return "id", path
        raise Unusable(f"the reply of {self.operation.name} has neither an ARN nor the id that is in the ARN")

    def read(self, page_cap: int) -> Json:
        operation = self.operation
        given = self.options.get("with", {})
        if "AwsAccountId" in getattr(operation.input_shape, "required_members", []):
            given = {"AwsAccountId": "{account}"} | given
        template = calls.call(self.form.prefix, operation, given) | self.options.get("rights", {})
        calls.check_action(template)
        form, path = self.id()
        if form == "parts":
            path = re.sub(r"\{(?!scope)([\w.]+)\}", lambda found: f"{{{self.path(found[1])}}}", path)
        is_for_one = any(re.search(r"\{(id|arn|name)\}", str(value)) for value in given.values())
        items = calls.reply_path(operation, self.items)
        return without_empty(
            call=template,
            items=items,
            id={"form": form, "path": path if form == "parts" else self.path(path)},
            tags=self._tags(),
            signs=self._signs(),
            facts=[[fact, self.path(at)] for fact, at in self._facts().items()],
            page_size=None
            if is_for_one and "Filters" not in given
            else calls.page_size(operation, self.options.get("page_size"), page_cap),
            pages=self.options.get("pages") or calls.pages(operation),
            omits_empty=self.options.get("omits_empty"),
            is_lenient=self.is_plain,
            beside=calls.other_members(operation, items) if items else [],
        )

    def path(self, path: str) -> str:
        return wire_path(self.item, path, self.protocol)

    def _facts(self) -> dict[str, str]:
        """Returns the overrides' facts, and the creation time if the listing has one beside the tags."""
        facts: dict[str, str] = self.options.get("facts", {})
        members = getattr(self.item, "members", {}) if self._tags() else {}
        times = [name for name in members if CREATION_TIME.fullmatch(name)]
        return facts | ({"created": times[0]} if times else {})

    def _tags(self) -> Json | None:
        # Real listings often leave out the tags that their model promises. So by default only EC2's are trusted.
        if not self.options.get("has_tags", self.protocol == "ec2"):
            return None
        path, shape = tagging.tags_in(self.item, depth=1)
        return tagging.tags_at(self.path(path), shape)

    def _signs(self) -> list[Json]:
        """Returns the fields that show a resource to be deleted, someone else's, or run by AWS."""
        found = self._usual_signs() | self.options.get("signs", {})
        signs: list[Json] = []
        for sign, fields in found.items():
            if isinstance(fields, str):
                signs.append({sign: self.path(fields)})
            else:
                for path, values in (fields or {}).items():
                    known = getattr(shape_at(self.item, path), "enum", None)
                    if known and not set(map(plain, values)) <= set(map(plain, known)):
                        raise Unusable(f"{path} is never {values}")
                    signs.append({sign: [self.path(path), values]})
        return signs

    def _usual_signs(self) -> Json:
        if self.is_plain:
            return {}
        signs: Json = {"ended": {}, "owner": None, "run_by_service": {}}
        for path, member in walk(self.item, 2):
            outer = re.sub(r"(?i)(lifecycle)?(state|status)(\.(code|name|state|status))?$", "", path)
            is_own_state = outer != path and singular(outer) in ("", *self.nouns) or plain(path) == "lifecycle"
            if is_own_state and (values := list(filter(ENDED.fullmatch, getattr(member, "enum", [])))):
                signs["ended"][path] = values
            elif re.fullmatch("(?i)owner(id|account|accountid)", path):
                signs["owner"] = path
            elif path == "Operator.Managed":
                signs["run_by_service"][path] = ["true"]
        return signs

    def doubtful_inputs(self) -> list[str]:
        """Returns the optional inputs whose default may give the listing the wrong scope."""
        inputs = members(self.operation.input_shape).items()
        unset = [(name, each) for name, each in inputs if name not in self.options.get("with", {})]

        def is_doubtful(name: str, member: Shape) -> bool:
            always = re.search("(?i)owner|scope|include|show|shared", name)
            return bool(always or SCOPE.fullmatch(name) and DEFAULTS.search(member.documentation))

        return [name for name, each in unset if name != "AwsAccountId" and is_doubtful(name, each)]

    def secrets(self) -> list[str]:
        """Returns the members of the reply that look as if they hold secrets."""
        found = [(path, each) for path, each in walk(self.item, 5) if each.type_name in ("string", "map", "blob")]
        return [path for path, each in found if SECRET.fullmatch(path) and not getattr(each, "enum", None)]


def arn_member(shape: Shape, nouns: list[str]) -> str | None:
    """Returns the member that holds the resource's own ARN, and not that of its role, key or parent."""
    texts = [name for name, member in members(shape).items() if member.type_name == "string"]
    arns = {split_suffix(name)[0]: name for name in texts if plain(name).endswith("arn")}
    return next((arns[noun] for noun in [*_ways_to_name(nouns, list(arns)), "resourc"] if noun in arns), None)


def id_member(shape: Shape, form: ArnForm, nouns: list[str]) -> str | None:
    """Returns the member whose name matches the ARN's only variable, such as `Name` for `${CrawlerName}`."""
    if len(form.variables) != 1 or not form.resource.endswith("}"):
        return None
    noun, suffix = split_suffix(form.variables[0])
    texts = {split_suffix(name): name for name, member in members(shape).items() if member.type_name == "string"}
    # `ResourceId` is IAM's placeholder for whatever the ARN holds, which is often a name.
    if noun == "resourc" and suffix != "name" or not suffix:
        return None
    choices = _ways_to_name([noun, *nouns], [each for each, _ in texts])
    return next((texts[each, suffix] for each in choices if (each, suffix) in texts), None)


def _ways_to_name(nouns: list[str], used: list[str]) -> list[str]:
    """Returns the nouns that may start the name of a resource's own ARN or id, best first.

    A billing group's ARN may be called `billingGroupArn`, `arn` or just `groupArn`.
    """
    shortened = [each for each in used if any(noun.endswith(each) for noun in nouns)]
    return [*nouns, "", *sorted(shortened, key=len, reverse=True)]


def candidates(apis: list[Api], form: ArnForm) -> list[Operation]:
    """Returns the operations that may list a type, best first."""
    nouns = names.nouns(form)
    confirmed = {call.lower() for call in cloudformation_listings(form)}

    def rank(name: str) -> int | None:
        noun = noun_of(re.sub(r"(V2|Summaries)$", "", name))
        if noun in nouns:
            return nouns.index(noun)
        is_similar = any(noun.endswith(each) or each.endswith(noun) for each in nouns)
        return len(nouns) if is_similar and name.lower() in confirmed else None

    def returns_a_list(operation: Operation) -> bool:
        is_plural = re.search(r"(s|List|V2)$", operation.name) or operation.name.startswith("List")
        return bool(is_plural) and any(each.type_name == "list" for _, each in walk(operation.output_shape, 2))

    reads = [(api, name) for api in apis for name in api.operation_names if re.match("List|Describe|Get|Search", name)]
    found = [api.operation_model(name) for api, name in reads if rank(name) is not None]
    found.sort(key=lambda each: (rank(each.name), each.name.lower() not in confirmed, not each.name.startswith("List")))
    return list(filter(returns_a_list, found))


def cloudformation_listings(form: ArnForm) -> list[str]:
    return [call for schema in names.schemas_for(form) for call in handler_calls(schema, "list", form.prefix)]
