"""Reads the two hand-written inputs of the generator: overrides.yaml and evidence.yaml."""

from dataclasses import dataclass
from pathlib import Path

import yaml

from .sources import Json

FOLDER = Path(__file__).parent
LIST_KEYS = "call with items arn id tail parts has_tags facts signs page_size pages omits_empty rights"
TAG_KEYS = (
    "read add remove target read_member add_member remove_member removes_by_value read_pages omits_empty limits more_limits "
    "read_rights add_rights remove_rights"
)
WAY_KEYS = "sdk ids prefix only_in within list filter parameter describe tags creation_time"
# The keys that are allowed in each part of overrides.yaml. Its header explains them.
KEYS = {
    "services": "leave_out iam event_source only_in headers errors page_cap backed_up needs_tag_apis tags",
    "types": f"{WAY_KEYS} leave_out iam arn also is_taggable is_global has_secrets backed_up recycled_as parent "
    "parent_filter parent_in_id aws_managed_ids is_slow_to_appear comes_with_launch creations attachments",
    "also": WAY_KEYS,
    "list": LIST_KEYS,
    "within": LIST_KEYS,
    "tags": TAG_KEYS,
}


@dataclass(frozen=True)
class Overrides:
    newest_edition: int
    # The IAM prefixes whose types are all left out, with the reason.
    left_out: dict[str, str]
    services: dict[str, Json]
    types: dict[str, Json]
    # Services that have no type, but that tagwright calls for other reasons.
    other_services: list[str]
    checked: set[str]
    # The edition of each type that is already in the catalogue.
    editions: dict[str, int]
    on_an_emulator: set[str]
    recorded_listings: dict[str, str]

    @classmethod
    def load(cls) -> "Overrides":
        found = yaml.safe_load((FOLDER / "overrides.yaml").read_text(encoding="utf-8"))
        evidence = yaml.safe_load((FOLDER / "evidence.yaml").read_text(encoding="utf-8"))
        editions = (FOLDER / "editions.tsv").read_text(encoding="utf-8")
        for section in ("services", "types"):
            for name, entry in found[section].items():
                _check_keys(name, entry, section)
        for sdk in found["never_backed_up"]:
            found["services"][sdk] = found["services"].get(sdk, {}) | {"backed_up": False}
        return cls(
            newest_edition=found["newest_edition"],
            left_out=found["left_out"],
            services=found["services"],
            types=found["types"],
            other_services=found["other_services"],
            checked={*found["checked"], *found["types"]},
            editions={name: int(edition) for name, edition in map(str.split, editions.splitlines())},
            on_an_emulator={name for names in evidence["emulator"].values() for name in names},
            recorded_listings=evidence["recording"],
        )

    def service(self, sdk: str) -> Json:
        return self.services.get(sdk, {})


def _check_keys(name: str, entry: Json, part: str) -> None:
    for key, value in entry.items():
        if key not in KEYS[part].split():
            raise SystemExit(f"overrides.yaml: {name} has the unknown key {key}; use one of: {KEYS[part]}")
        if key in KEYS and isinstance(value, dict):
            _check_keys(name, value, key)
