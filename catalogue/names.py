"""Compares the names that AWS's models give to one thing, such as `DescribeDBSubnetGroups` and `DBSubnetGroup`."""

import re

from .sources import ArnForm, Json, handler_calls, resources_of_action, schemas

ID_SUFFIXES = ("identifier", "name", "arn", "id")


def plain(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())


def singular(name: str) -> str:
    """Reduces a noun's singular and plural to the same text, which need not be a word."""
    return re.sub(r"(ies|[esy])+$", "", plain(name).replace("indices", "index").replace("analyses", "analysis"))


def noun_of(call: str) -> str:
    """Returns what a call is about: its name without the verb."""
    return singular(re.sub(r"^[A-Z][a-z]+", "", call))


def split_suffix(name: str) -> tuple[str, str]:
    """Splits a name such as `CrawlerName` into its noun and one of `ID_SUFFIXES`. Either part may be empty."""
    name = plain(name)
    suffix = next((suffix for suffix in ID_SUFFIXES if name.endswith(suffix)), "")
    return singular(name.removesuffix(suffix)), suffix


def own_nouns(form: ArnForm) -> list[str]:
    """Returns the names that IAM uses for a resource type, most specific first."""
    names = [singular(form.key), singular("".join(form.words)), *map(singular, form.words[-1:])]
    names.append(split_suffix(form.variables[-1])[0])
    return [name for name in dict.fromkeys(names) if name not in ("", "resourc")]


def schema_noun(schema: Json) -> str:
    return singular(schema["typeName"].split("::")[2])


def schemas_for(form: ArnForm) -> list[Json]:
    """Returns the CloudFormation types that are the same thing as an IAM resource type.

    Types are matched by name. If no name matches, they are matched by the action with which CloudFormation deletes
    them. IAM must list this resource type, and no other, for that action.
    """

    def is_deleted_as_it(schema: Json) -> bool:
        deletions = (call for call in handler_calls(schema, "delete", form.prefix) if call.startswith("De"))
        own = [call for call in deletions if not call.startswith("Describe") and noun_of(call) == schema_noun(schema)]
        return any(resources_of_action(form.prefix, call) == {form.key} for call in own)

    named = [schema for schema in schemas(form.prefix) if schema_noun(schema) in own_nouns(form)]
    return named or [schema for schema in schemas(form.prefix) if is_deleted_as_it(schema)]


def nouns(form: ArnForm) -> list[str]:
    return list(dict.fromkeys([*own_nouns(form), *map(schema_noun, schemas_for(form))]))
