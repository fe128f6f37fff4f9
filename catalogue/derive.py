"""Goes through every resource type that IAM knows, and either derives its row or says why it is left out."""

from collections import defaultdict

from . import rows
from .names import schemas_for
from .overrides import Overrides
from .rows import Row
from .sources import SESSION, ArnForm, Unusable, actions, api, arn_forms


def catalogue(overrides: Overrides) -> tuple[list[Row], dict[str, str]]:
    """Returns the rows in the order of their names, and the reason for each taggable type that has none."""
    found: dict[str, Row] = {}
    left_out: dict[str, str] = {}
    for prefix, sdks in sorted(_apis_by_prefix(overrides).items()):
        for name, form in _forms(prefix, overrides):
            if name in found or name in left_out:
                continue
            try:
                if prefix in overrides.left_out:
                    raise Unusable(overrides.left_out[prefix])
                row = rows.derive(name, form, sdks, overrides)
                row.details["evidence"] = _evidence(row, overrides)
                found[name] = row
            except Unusable as reason:
                if name in overrides.checked or _has_tags(form) or schemas_for(form):
                    left_out[name] = str(reason)
    # A type must never drop out unnoticed, because stored tables may name it.
    expected = sorted({*overrides.checked, *overrides.editions} - set(found))
    lost = [name for name in expected if "leave_out" not in overrides.types.get(name, {})]
    if lost:
        raise SystemExit(
            "\n".join(f"{name} cannot be used: {left_out.get(name, 'IAM has no such type')}" for name in lost)
        )
    return [found[name] for name in sorted(found)], dict(sorted(left_out.items()))


def _apis_by_prefix(overrides: Overrides) -> dict[str, list[str]]:
    apis = defaultdict(list)
    for sdk in SESSION.get_available_services():
        names = [overrides.service(sdk).get("iam"), api(sdk).signing_name, api(sdk).endpoint_prefix]
        if prefix := next((name for name in names if name and actions(name)), None):
            apis[prefix].append(sdk)
    return apis


def _forms(prefix: str, overrides: Overrides) -> list[tuple[str, ArnForm]]:
    """Returns a service's own forms of ARN, by type name. Skips other services' types that IAM lists under it."""
    forms = []
    for form in arn_forms(prefix):
        name = form.type_name
        own = overrides.types.get(name, {})
        if "arn" in own:
            form = ArnForm.parse(prefix, form.key, f"arn:aws:{own['arn']}")
        if form.service == prefix or own.get("iam") == prefix:
            forms.append((name, form))
    return forms


def _has_tags(form: ArnForm) -> bool:
    tagging = [each for each in actions(form.prefix).values() if "Tagging" in each["accessLevel"]]
    return any(resource["name"] == form.key for action in tagging for resource in action["resourceTypes"])


def _evidence(row: Row, overrides: Overrides) -> str:
    if row.name in overrides.on_an_emulator:
        return "emulator"
    if overrides.recorded_listings.get(row.name) == row.listing_call:
        return "recording"
    if row.summary["edition"] == 1 or rows.models_agree(row, overrides):
        return "models"
    raise Unusable(f"only its name suggests that {row.listing_call} lists it")
