"""Works out each service's host names from botocore's endpoint rules."""

import functools
import json
import re

from botocore.endpoint_provider import EndpointProvider
from botocore.exceptions import EndpointProviderError

from .calls import protocol_of, without_empty
from .sources import SESSION, Api, Json, Operation, Unusable, api

LOADER = SESSION.get_component("data_loader")
# The order of the four hosts that the catalogue holds for a partition: (FIPS, dual-stack).
VARIANTS = [(False, False), (True, False), (False, True), (True, True)]


@functools.cache
def partitions() -> list[Json]:
    found = []
    for each in LOADER.load_data("partitions")["partitions"]:
        outputs = each["outputs"]
        regions = sorted(name for name in each["regions"] if not name.endswith("-global"))
        found.append(
            {
                "name": each["id"],
                # The prefix of the partition's region names, such as `cn-`. It is empty for the public partition, which
                # has all the remaining regions.
                "start": "" if each["id"] == "aws" else re.sub(r"[^-]+-\d+$", "", regions[0]),
                "suffix": outputs["dnsSuffix"],
                "dual_stack_suffix": outputs["dualStackDnsSuffix"],
                "regions": regions,
            }
        )
    return sorted(found, key=lambda each: (not each["start"], each["name"]))


def check_signature(api: Api) -> None:
    if "aws.auth#sigv4" not in api.metadata.get("auth", ["aws.auth#sigv4"]):
        raise Unusable("its service needs a signature that tagwright cannot make")


def check_host(operation: Operation) -> None:
    """Makes sure that an operation uses its service's usual host. The catalogue cannot hold a host for one call."""
    sdk = operation.service_model.service_name
    own, usual = _fixed_parameters(operation), _service_parameters(sdk)
    if own != usual and _url(sdk, own) != _url(sdk, usual):
        raise Unusable(f"{operation.name} has a host of its own")


def _url(sdk: str, parameters: Json) -> str:
    return str(_provider(sdk).resolve_endpoint(Region="us-east-1", **parameters).url)


@functools.cache
def _provider(sdk: str) -> EndpointProvider:
    return EndpointProvider(LOADER.load_service_model(sdk, "endpoint-rule-set-1"), LOADER.load_data("partitions"))


def _fixed_parameters(operation: Operation) -> Json:
    return {each.name: each.value for each in operation.static_context_parameters}


@functools.cache
def _service_parameters(sdk: str) -> Json:
    """Returns the endpoint parameters that the model fixes for the service's tag calls.

    Some services use such parameters to choose a different host for each operation.
    """
    model = api(sdk)
    tag_calls = (model.operation_model(name) for name in model.operation_names if "Tag" in name)
    return next(map(_fixed_parameters, tag_calls), {})


def service(api: Api, options: Json) -> Json:
    """Returns a service's line of the catalogue."""
    name = protocol_of(api)
    protocol = {
        "ec2": {"version": api.api_version},
        "query": {"version": api.api_version},
        "json": {"version": api.metadata.get("jsonVersion"), "target": api.metadata.get("targetPrefix")},
        "rest-json": {},
        "rest-xml": {"namespace": _namespace(api)},
    }[name]
    return without_empty(
        name=api.service_name,
        id=str(api.service_id),
        signing_name=api.signing_name,
        protocol={"name": name} | protocol,
        host=api.endpoint_prefix,
        unusual_hosts=_unusual_hosts(api.service_name, api.endpoint_prefix, options.get("only_in")),
        headers=options.get("headers"),
        errors=options.get("errors"),
    )


def home_region(api: Api, options: Json) -> str | None:
    """Returns the one region that serves a global service in the public partition, or None for a regional service."""
    hosts = _unusual_hosts(api.service_name, api.endpoint_prefix, options.get("only_in"))
    host = hosts.get("aws", [None])[0] or ""
    return host.partition(" ")[2] if " " in host and "{region}" not in host else None


def _namespace(api: Api) -> str | None:
    if api.protocol != "rest-xml":
        return None
    found = re.search(r'"uri": "([^"]+)"', json.dumps(LOADER.load_service_model(api.service_name, "service-2")))
    return found[1] if found else None


@functools.cache
def _unusual_hosts(sdk: str, label: str, only_in: str | None) -> Json:
    """Returns the hosts that are not `LABEL[-fips].REGION.SUFFIX`, by the name of their partition or region.

    Each entry has a host for each of `VARIANTS`. Null means the usual host, and an empty text means no endpoint. If
    requests are signed for a fixed region, that region follows the host after a space.
    """
    mentioned = json.dumps(LOADER.load_service_model(sdk, "endpoint-rule-set-1"))

    def host(region: str, fips: bool, dual_stack: bool, is_fixed: bool) -> str:
        try:
            endpoint = _provider(sdk).resolve_endpoint(
                Region=region, UseFIPS=fips, UseDualStack=dual_stack, **_service_parameters(sdk)
            )
        except EndpointProviderError:
            return ""
        schemes = [each for each in endpoint.properties.get("authSchemes", []) if each["name"] == "sigv4"]
        signed_for = schemes[0].get("signingRegion", region) if schemes else region
        text = str(endpoint.url).removeprefix("https://").rstrip("/")
        if is_fixed:
            return f"{text} {signed_for}"
        return text.replace(region, "{region}") + (f" {signed_for}" if signed_for != region else "")

    found: Json = {}
    for partition in partitions():
        usual = [
            f"{label}{'-fips' * fips}.{{region}}.{partition['dual_stack_suffix' if dual_stack else 'suffix']}"
            for fips, dual_stack in VARIANTS
        ]
        fixed = only_in if partition["name"] == "aws" else None
        # A made-up region shows the rule for the whole partition, including regions that open later.
        made_up = f"{partition['start'] or 'eu-'}madeup-1"
        general = [host(fixed or made_up, *variant, is_fixed=bool(fixed)) for variant in VARIANTS]
        if general != usual:
            found[partition["name"]] = [
                None if own == other else own for own, other in zip(general, usual, strict=True)
            ]
        for region in (region for region in partition["regions"] if f'"{region}"' in mentioned and not fixed):
            own = [host(region, *variant, is_fixed=False) for variant in VARIANTS]
            if _in_region(region, own) != _in_region(region, general):
                found[region] = own
    return found


def _in_region(region: str, hosts: list[str]) -> list[str]:
    return [host.replace("{region}", region).removesuffix(f" {region}") for host in hosts]
