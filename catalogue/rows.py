"""Puts together one type's row from its listing, its tag calls and its overrides."""

import re
from dataclasses import dataclass, replace

from . import calls, creations, hosts, listing
from .calls import members, without_empty
from .listing import Listing
from .names import noun_of, plain, singular
from .overrides import Overrides
from .sources import VARIABLE, ArnForm, Json, Unusable, actions, api, arn_forms, resources_of_action
from .tagging import Tagging

# Records of work that has been done. They pile up for ever, and tags on them rarely matter.
NOT_DURABLE = re.compile(r"(?i).*(job|run|execution|task|export|import|evaluation|session|query|build)s?$")
# The first edition was released before this generator, and its types must go on behaving as they did.
FIRST_EDITION = {"has_secrets": False, "backed_up": False, "is_taggable": True}
RULE_FACTS = ("instance_type", "volume_type", "vpc_id")
NOT_IN_IDS = r"\x00-\x1f\x7f*"


@dataclass
class Row:
    name: str
    form: ArnForm
    # The fields of `Type`, which are always in memory.
    summary: Json
    # The fields of `Details`, which are parsed when the type is first used.
    details: Json
    listing_call: str
    services: set[str]


def derive(name: str, form: ArnForm, sdks: list[str], overrides: Overrides) -> Row:
    own = overrides.types.get(name, {})
    edition = overrides.editions.get(name, overrides.newest_edition)
    if edition == 1:
        own = FIRST_EDITION | own | {"tags": {"limits": {}} | own.get("tags", {})}
    if "leave_out" in own:
        raise Unusable(own["leave_out"])
    if NOT_DURABLE.fullmatch(name) and name not in overrides.checked:
        raise Unusable("it is a job, a run or a similar record")
    found = _listing(form, sdks, own, is_plain=edition == 1)
    model = found.operation.service_model
    of_service = overrides.service(model.service_name)
    if "leave_out" in of_service:
        raise Unusable(of_service["leave_out"])
    if name not in overrides.checked and (doubtful := found.doubtful_inputs()):
        raise Unusable(f"nobody has checked the scope of {found.operation.name} without {' or '.join(doubtful)}")
    tagging = _tagging(found, own, overrides)
    if not own.get("is_taggable") and not tagging.covers_the_type():
        raise Unusable("no model says that it takes tags")
    home = hosts.home_region(model, of_service)
    if not form.has_region and not home and "is_global" not in own:
        raise Unusable("its ARN has no region, and nobody has checked whether it is global")

    ways = [_way(found, own, overrides)]
    if other := own.get("also"):
        ways.append(_way(_listing(form, [model.service_name], other, found.is_plain), other, overrides))
    summary = {
        "edition": edition,
        "limits": tagging.limits(),
        "is_global": own.get("is_global", home is not None),
        "event_source": of_service.get("event_source", model.signing_name),
        "by_name_only": own.get("has_secrets", bool(found.secrets())),
        "backed_up": own.get("backed_up", of_service.get("backed_up", True)),
        "needs_tag_apis": of_service.get("needs_tag_apis", False),
        "is_batched": "filter" in own,
        "facts": [fact for fact in own.get("list", {}).get("facts", {}) if fact in RULE_FACTS],
    } | {key: own.get(key) for key in ("prefix", "parent", "recycled_as", "is_slow_to_appear", "comes_with_launch")}
    details = without_empty(
        name=name,
        arn=replace(form, resource=form.lead + "${Id}").arn if edition == 1 else form.arn,
        ways=ways,
        # A global service sends its events to its home region, and tagwright handles global types only in us-east-1.
        creations=_recorded(found, own, "creations") if home in (None, "us-east-1") else [],
        attachments=_recorded(found, own, "attachments"),
        parent_filter=own.get("parent_filter"),
        parent_in_id=own.get("parent_in_id"),
        aws_managed_ids=own.get("aws_managed_ids"),
    )
    services = {way["tag"]["service"] for way in ways}
    for sdk in services:
        hosts.check_signature(api(sdk))
    for way in ways:
        for read in (way["list"], *way["lookup"].get("calls", [])):
            hosts.check_host(api(read["call"]["service"]).operation_model(read["call"]["name"].split(":")[1]))
    return Row(name, form, summary, details, found.operation.name, services)


def _listing(form: ArnForm, sdks: list[str], own: Json, is_plain: bool) -> Listing:
    options = own.get("list", {})
    apis = [api(sdk) for sdk in ([own["sdk"]] if "sdk" in own else sdks)]
    if "call" in options:
        operations = [each.operation_model(options["call"]) for each in apis if options["call"] in each.operation_names]
    else:
        operations = listing.candidates(apis, form)
    failures = []
    for operation in operations:
        found = Listing(form, operation, options, is_plain)
        try:
            found.read(page_cap=1)
        except Unusable as error:
            failures.append(error)
        else:
            return found
    raise failures[0] if failures else Unusable("no call lists it")


def _tagging(found: Listing, own: Json, overrides: Overrides) -> Tagging:
    model = found.operation.service_model
    return Tagging(model, found.form, overrides.service(model.service_name).get("tags", {}) | own.get("tags", {}))


def _way(found: Listing, own: Json, overrides: Overrides) -> Json:
    model = found.operation.service_model
    cap = overrides.service(model.service_name).get("page_cap", 100)
    tagging = _tagging(found, own, overrides)
    within = own.get("within")
    return without_empty(
        ids={"hex": own["prefix"]} if "prefix" in own else {"like": own.get("ids") or _id_pattern(found.form)},
        only_in=own.get("only_in"),
        within=within and Listing(found.form, model.operation_model(within["call"]), within, is_plain=True).read(cap),
        list=found.read(cap),
        lookup=_lookup(found, tagging, own, cap),
        tag=tagging.write("add"),
        untag=tagging.write("remove"),
        creation_time=_creation_time(found, own.get("creation_time")),
    )


def _creation_time(found: Listing, options: Json | None) -> Json | None:
    if options is None:
        return None
    operation = found.operation.service_model.operation_model(options["call"])
    return {"call": calls.call(found.form.prefix, operation, options["with"]), "seconds": options["seconds"]}


def _lookup(found: Listing, tagging: Tagging, own: Json, cap: int) -> Json:
    """Returns how to read one resource by its id."""
    if "filter" in own:
        inputs = members(found.operation.input_shape)
        documented = inputs["Filters" if "Filters" in inputs else "Filter"].documentation
        if f"<code>{own['filter']}</code>" not in documented:
            raise Unusable(f"{found.operation.name} has no filter {own['filter']}")
        return {"filter": own["filter"]}
    if "parameter" in own or found.protocol == "ec2":
        return {"parameter": _id_parameter(found, own.get("parameter"))}
    reads = []
    for options in own.get("describe", []):
        if "call" in options:
            operation = found.operation.service_model.operation_model(options["call"])
        else:
            operation, options = found.operation, found.options | options
        reads.append(Listing(found.form, operation, options, found.is_plain).read(cap))
    has_tags = any("tags" in read for read in reads)
    return {"calls": reads if has_tags else [*reads, tagging.read()]}


def _id_parameter(found: Listing, name: str | None) -> str:
    inputs = members(found.operation.input_shape)
    wanted = plain(found.id()[1])
    name = name or next((each for each in inputs if plain(each) in (wanted, f"{wanted}s")), None)
    if name is None:
        raise Unusable(f"{found.operation.name} cannot look up one resource")
    return calls.input_name(found.operation, name) + (".1" if inputs[name].type_name == "list" else "")


def _id_pattern(form: ArnForm) -> str:
    """Returns a pattern for a type's ids. It is as loose as it can be without matching another type's ARNs.

    A strict pattern would miss resources, because one of IAM's variables can stand for several parts. For example,
    `${ResourceId}` may be `name/uuid`.
    """
    rest = form.resource.removeprefix(form.lead)
    samples = [re.sub(VARIABLE, "x", other.resource) for other in arn_forms(form.prefix) if _is_beside(other, form)]
    own_sample = re.sub(VARIABLE, "x", form.resource)
    others = [each.removeprefix(form.lead) for each in samples if each.startswith(form.lead) and each != own_sample]
    for separators in ("", "/", ":", "/:"):
        literals = [re.sub(r"([.+?()])", r"\\\1", text) for text in re.split(r"\$\{\w+\}", rest)]
        pattern = f"[^{NOT_IN_IDS}{separators}]+".join(literals)
        if not any(re.fullmatch(pattern, other) for other in others):
            return pattern
    raise Unusable("its ARNs cannot be told from those of another type")


def _is_beside(one: ArnForm, other: ArnForm) -> bool:
    return (one.service, one.has_account) == (other.service, other.has_account)


def _recorded(found: Listing, own: Json, key: str) -> list[Json]:
    if key not in own:
        return creations.derive(found) if key == "creations" else []
    described = []
    for each in own[key]:
        options = {"call": each} if isinstance(each, str) else each
        model = api(options["sdk"]) if "sdk" in options else found.operation.service_model
        described.append(creations.recorded(found, model.operation_model(options["call"]), options))
    return described


def models_agree(row: Row, overrides: Overrides) -> bool:
    """Whether a second AWS model confirms that the listing returns this type. Similar names alone are not enough.

    Usually the proof is that CloudFormation lists the type with the same call. If overrides.yaml names the listing, IAM
    can be the proof instead. IAM must then list this type for a related action, such as `GetCrawler` for
    `ListCrawlers`.
    """
    if row.listing_call.lower() in map(str.lower, listing.cloudformation_listings(row.form)):
        return True
    if "call" not in overrides.types.get(row.name, {}).get("list", {}):
        return False
    # API Gateway's ARNs are the paths of its REST API.
    route = re.sub(r"\{.+?\}", "*", row.details["ways"][0]["list"]["call"].get("route", ""))
    if f"{route}/*".endswith(re.sub(VARIABLE, "*", row.form.resource)) and row.form.service == "apigateway":
        return True
    calls_on_it = [row.listing_call, *(each["name"] for each in row.details.get("creations", []))]
    calls_on_it += [name for name in actions(row.form.prefix) if _is_about_one(name, row.listing_call)]
    return any(row.form.key in resources_of_action(row.form.prefix, name) for name in calls_on_it)


def _is_about_one(action: str, listing_call: str) -> bool:
    """Whether an action, in lower case, reads or changes one of the things that a call lists."""
    noun = re.sub("^(describe|get|update|modify|delete)", "", action)
    return noun != action and singular(noun) == noun_of(listing_call)
