"""Reads the settings file, lays the environment over it, and words the errors."""

import os
import tomllib
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from wattlens.errors import WattlensError
from wattlens.settings.root import Settings

_PREFIX = "WATTLENS_"
_MAX_ERRORS_SHOWN = 8
_PLAIN_WORDS = {
    "extra_forbidden": "unknown key",
    "missing": "is needed",
    "model_type": "should be a table, under a [header]",
    "tuple_type": "should be a list (for a list of tables, write the header as [[name]])",
    "zoneinfo_str": 'should be a zone name such as "Europe/London"',
}


def load_settings(path: str | os.PathLike[str]) -> Settings:
    """Read a TOML file. Variables such as WATTLENS_INFLUXDB__TOKEN override it."""
    path = Path(path)
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise WattlensError(f"cannot read the settings file {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise WattlensError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise WattlensError(f"{path} is not valid TOML: {error}") from None
    overrides = _read_environment()
    try:
        return Settings.model_validate(_merge(table, overrides), context={"folder": path.absolute().parent})
    except ValidationError as error:
        faults = [_describe(fault, overrides) for fault in error.errors()[:_MAX_ERRORS_SHOWN]]
        raise WattlensError(f"bad settings in {path}:" + "".join(f"\n  {f}" for f in faults)) from None


def _read_environment() -> dict[str, Any]:
    if not any(name.upper().startswith(_PREFIX) for name in os.environ):
        return {}
    from pydantic_settings import EnvSettingsSource, SettingsError  # several MB that most gateways can spare

    source = EnvSettingsSource(
        Settings,  # type: ignore[arg-type]  # it needs only the fields
        case_sensitive=False,
        env_prefix=_PREFIX,
        env_nested_delimiter="__",
        env_ignore_empty=True,
    )
    try:
        return source()
    except SettingsError as error:
        raise WattlensError(f"a WATTLENS_ variable for a table or list must be JSON: {error}") from None


def _merge(table: Any, overrides: Any) -> Any:
    if not (isinstance(table, dict) and isinstance(overrides, dict)):
        return overrides
    # A secret from the environment replaces the file's, whichever of `x` and `x_file` each of them uses.
    replaced = {key.removesuffix("_file") for key in overrides}
    kept = {key: value for key, value in table.items() if key.removesuffix("_file") not in replaced}
    return kept | {key: _merge(table.get(key), value) for key, value in overrides.items()}


def _describe(fault: ErrorDetails, overrides: Any) -> str:
    """Name the key and the fault, but never the value, which may be a secret."""
    key = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in fault["loc"])[1:]
    for part in fault["loc"]:
        overrides = overrides.get(part) if isinstance(overrides, dict) else None
    if isinstance(overrides, str):
        key += f" (from {_PREFIX}{key.upper().replace('.', '__')})"
    message = fault["msg"].removeprefix("Value error, ").removeprefix("Input ")
    return f"{key or 'settings'}: {_PLAIN_WORDS.get(fault['type'], message)}"
