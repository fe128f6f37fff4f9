"""Writes the catalogue as the files that the Rust code compiles in."""

import json
import textwrap

from . import hosts
from .overrides import Overrides
from .rows import Row
from .sources import Json, api

FOLDER = "src/kinds/resources/catalogue/generated"
HEADER = "//! Written by generate/run from AWS's models and catalogue/overrides.yaml. Do not edit it by hand.\n"
FLAGS = {
    "is_global": "global",
    "by_name_only": "by_name_only",
    "backed_up": "backed_up",
    "needs_tag_apis": "only_with_tag_apis",
    "is_batched": "batched",
    "is_slow_to_appear": "slow_to_appear",
    "comes_with_launch": "launched",
}


def files(rows: list[Row], left_out: dict[str, str], overrides: Overrides) -> dict[str, str]:
    sdks = sorted({*overrides.other_services, *(sdk for row in rows for sdk in row.services)})
    return {
        f"{FOLDER}/mod.rs": _summaries(rows, overrides.newest_edition),
        f"{FOLDER}/details.jsonl": _lines([row.details for row in rows]),
        f"{FOLDER}/services.jsonl": _lines([hosts.service(api(sdk), overrides.service(sdk)) for sdk in sdks]),
        "src/model/regions.rs": _regions(),
        "catalogue/editions.tsv": "".join(f"{row.name}\t{row.summary['edition']}\n" for row in rows),
        "catalogue/left-out.tsv": "".join(f"{name}\t{reason}\n" for name, reason in left_out.items()),
    }


def _lines(entries: list[Json]) -> str:
    return "".join(json.dumps(entry, separators=(",", ":")) + "\n" for entry in entries)


def _rust(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _summaries(rows: list[Row], newest_edition: int) -> str:
    # Many types have the same limits, so each set is written once.
    limits = list(dict.fromkeys(_limits(row) for row in rows if row.summary["limits"]))
    return (
        f"{HEADER}\nuse super::Type;\nuse crate::model::{{Characters, TagLimits}};\n\n"
        f"pub const NEWEST_EDITION: u8 = {newest_edition};\n\n"
        + "".join(f"#[rustfmt::skip]\nstatic LIMITS_{n}: TagLimits = {each};\n" for n, each in enumerate(limits))
        + f"\n/// In the order of their names.\n#[rustfmt::skip]\npub static TYPES: [Type; {len(rows)}] = [\n"
        + "".join(f"    {_summary(row, limits)},\n" for row in rows)
        + "];\n"
    )


def _limits(row: Row) -> str:
    fields = [
        "characters: Characters::Any" if name == "any_characters" else f"{name}: {_rust(value)}"
        for name, value in row.summary["limits"].items()
    ]
    return f"TagLimits {{ {', '.join(fields)}, ..TagLimits::USUAL }}"


def _summary(row: Row, limits: list[str]) -> str:
    summary = row.summary
    steps = [f"Type::new({_rust(row.name)}, {_rust(row.form.lead)}, {summary['edition']})"]
    steps += [f"{method}()" for key, method in FLAGS.items() if summary[key]]
    if not row.form.has_region:
        steps.append("no_region_in_arn()")
    if not row.form.has_account:
        steps.append("no_account_in_arn()")
    if summary["event_source"] != row.form.service:
        steps.append(f"recorded_by({_rust(summary['event_source'])})")
    if summary["prefix"]:
        steps.append(f"id_prefix({_rust(summary['prefix'])})")
    if summary["parent"]:
        steps.append(f"child_of({_rust(summary['parent'][0])}, {summary['parent'][1]})")
    if summary["recycled_as"]:
        steps.append(f"recycled_as({_rust(summary['recycled_as'])})")
    if summary["facts"]:
        steps.append(f"facts(&{_rust(summary['facts'])})")
    if summary["limits"]:
        steps.append(f"limits(&LIMITS_{limits.index(_limits(row))})")
    return ".".join(steps)


def _regions() -> str:
    partitions = [
        "    Partition { "
        + ", ".join(f"{key}: {_rust(each[key])}" for key in ("name", "start", "suffix", "dual_stack_suffix"))
        + " },\n"
        for each in hosts.partitions()
    ]
    regions = " ".join(sorted(f'"{region}",' for each in hosts.partitions() for region in each["regions"]))
    return (
        f"{HEADER}\nuse super::partition::Partition;\n\n"
        "/// The public partition comes last, because it has every region that no other has.\n"
        f"#[rustfmt::skip]\npub const PARTITIONS: [Partition; {len(partitions)}] = [\n{''.join(partitions)}];\n\n"
        "/// The regions in AWS's models. AWS keeps adding regions, so other names are accepted wherever a typo would be\n"
        "/// harmless.\n"
        "#[rustfmt::skip]\npub const REGIONS: &[&str] = &[\n"
        + textwrap.fill(regions, 120, initial_indent="    ", subsequent_indent="    ", break_on_hyphens=False)
        + "\n];\n"
    )
