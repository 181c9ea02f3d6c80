"""Words what is wrong with a settings file: the place and the mend, never a value, which may be secret."""

import re
import zoneinfo
from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from wattlens.settings._section import is_secret

_MAX_FAULTS_SHOWN = 8
_PLAIN_WORDS = {
    "missing": "is needed",
    "model_type": "should be a table, under a [header] in single brackets",
    "string_type": "should be text, in quotes",
    "path_type": "should be a path, in quotes",
    "int_parsing": "should be a whole number, without a unit",
    "int_from_float": "should be a whole number",
    "float_parsing": "should be a number, with a decimal point and no unit",
    "bool_parsing": "should be true or false",
}
# What people type that TOML does not allow. The first pattern to match the line gives the advice.
_SLIPS = {
    r"^\s*\{\\rtf": "save it as plain text",
    r"^\s*```": "take out the ``` lines that came with the copied example",
    r"[=\[,]\s*[\u2018\u2019\u201a\u201c-\u201e\u00ab]|[\u2019\u201d]\s*$": 'use straight quotes (")',
    r"[\u00a0\u2000-\u200b\u202f\u3000\ufeff]": "the line has an invisible character; type it again",
    r"^\s*(;|//)": "a comment starts with #",
    r"^\s*(- )?[\w.-]+\s*:": "write key = value",
    r'=\s*"[^"]*\\': "put text that has a backslash in single quotes",
    r"=\s*-?\d+,\d+\s*(#|$)": "write a number with a decimal point, and no thousands separator",
    r"(?i)=\s*(true|false|yes|no|on|off)\s*(#|$)": "write true or false, in lower case",
    r"=\s*(#|$)": "give a value, or leave the key out",
    r"""^[^="']*=\s*[^\s"'\[{]""": "text needs quotes, and a number takes no unit",
}


def describe_syntax(error: str, text: str) -> str:
    """tomllib's message, with advice where the line shows a usual slip."""
    if re.match("Cannot (overwrite|declare)", error):
        return f"{error}; a key or a [table] can stand only once"
    lines, found = text.split("\n"), re.search(r"at line (\d+)", error)
    line = lines[int(found[1]) - 1 if found else -1][:500]
    return next((f"{error}; {advice}" for slip, advice in _SLIPS.items() if re.search(slip, line)), error)


def describe_faults(
    error: ValidationError, kind: type[BaseModel], sources: Mapping[str, str] | None = None
) -> list[str]:
    """A line for each of the first faults. `sources` names the variables that set some of the keys."""
    lines = []
    for fault in error.errors()[:_MAX_FAULTS_SHOWN]:
        key = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in fault["loc"])[1:]
        if sources and key in sources:
            key += f" (from {sources[key]})"
        lines.append(f"{key or 'settings'}: {_explain(fault, keys_of(kind))}")
    if (unshown := error.error_count() - len(lines)) > 0:
        lines.append(f"and {unshown:,} more")
    return lines


def keys_of(kind: type[BaseModel], within: tuple[type[BaseModel], ...] = ()) -> list[str]:
    """Every key and table that the model takes, as `table.key`."""
    keys = []
    for name, field in kind.model_fields.items():
        keys += [name, f"{name}_file"] if is_secret(field) else [name]
        if (inner := _model_in(field.annotation)) and inner not in within:
            keys += [f"{name}.{key}" for key in keys_of(inner, (*within, kind))]
    return keys


def _model_in(annotation: Any) -> type[BaseModel] | None:
    if hasattr(annotation, "model_fields"):
        model: type[BaseModel] = annotation
        return model
    return next(filter(None, map(_model_in, get_args(annotation))), None)


def _explain(fault: ErrorDetails, keys: list[str]) -> str:
    path = [part for part in fault["loc"] if isinstance(part, str)]
    match fault["type"]:
        case "extra_forbidden":
            return "unknown key" + _what_was_meant(".".join(path[:-1]), path[-1], keys)
        case "tuple_type" | "list_type" if isinstance(fault["input"], dict):
            return f"write each entry's header in double brackets: [[{'.'.join(path)}]]"
        case "tuple_type" | "list_type":
            return "should be a list, in square brackets"
        case "string_pattern_mismatch" | "string_too_short" if fault["input"] == "":
            return "is empty; give a value, or leave the key out"
        case "string_pattern_mismatch":
            return f"has a character or a form that is not allowed; it must match {fault['ctx']['pattern']}"
        case "zoneinfo_str":
            return f'should be a zone name such as "{_nearest_zone(str(fault["input"]))}"'
        case "literal_error" if not isinstance(fault["input"], str):
            return f"should be {fault['ctx']['expected']}, with the quotes"
    return _PLAIN_WORDS.get(fault["type"]) or re.sub("^(Value error, |Input )", "", fault["msg"])


def _what_was_meant(table: str, key: str, keys: list[str]) -> str:
    places = [known.rpartition(".")[::2] for known in keys]
    beside = [name for owner, name in places if owner == table]
    owners = [owner for owner, name in places if name == key]
    # An exact name elsewhere beats a loose likeness here: TOML puts a key in the last table above it.
    if near := get_close_matches(key.lower().replace("-", "_"), beside, 1, 0.85 if owners else 0.6):
        return f"; did you mean {near[0]}?"
    if "" in owners:
        return "; it belongs at the top of the file, above every [table]"
    return f"; it belongs in the {' or '.join(owners)} table" if owners else ""


def _nearest_zone(given: str) -> str:
    zones = {}
    for zone in sorted(zoneinfo.available_timezones(), key=lambda zone: ("/" in zone, zone)):
        zones[zone.lower()] = zones[zone.rpartition("/")[2].lower()] = zone
    near = get_close_matches(given.strip().lower().replace(" ", "_")[:100], zones, 1, 0.8)
    return zones[near[0]] if near else "Europe/London"
