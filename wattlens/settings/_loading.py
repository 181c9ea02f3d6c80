"""Reads a TOML file into a checked model. For the settings, the environment is laid over the file."""

import os
import tomllib
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from wattlens.errors import WattlensError
from wattlens.settings._faults import describe_faults, describe_syntax, keys_of
from wattlens.settings.root import Settings

_PREFIX = "WATTLENS_"
_MAX_CHARACTERS = 64_000_000  # a thousand for each of 50,000 meters, and more

_Model = TypeVar("_Model", bound=BaseModel)


def load_settings(path: str | os.PathLike[str]) -> Settings:
    """Read the settings file. Variables such as WATTLENS_INFLUXDB__TOKEN override it."""
    variables = [
        name.upper() for name, text in os.environ.items() if text and name.upper().startswith(_PREFIX)
    ]
    table = _merge(_parse(Path(path)), _read_environment(variables) if variables else {})
    sources = {name.removeprefix(_PREFIX).lower().replace("__", "."): name for name in variables}
    return _validate(Path(path), Settings, table, sources)


def load_toml(path: Path, kind: type[_Model], defaults: dict[str, Any] | None = None) -> _Model:
    """Read any TOML file, laid over `defaults` table by table, with the settings' kind of errors."""
    return _validate(path, kind, _merge(defaults or {}, _parse(path)), {})


def _parse(path: Path) -> dict[str, Any]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(_MAX_CHARACTERS + 1)
    except OSError as error:
        raise WattlensError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise WattlensError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    if len(text) > _MAX_CHARACTERS:
        raise WattlensError(f"{path} is larger than {_MAX_CHARACTERS // 1_000_000} MB; is it the right file?")
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise WattlensError(f"{path} is not valid TOML: it is nested too deeply") from None
    except ValueError as error:
        raise WattlensError(f"{path} is not valid TOML: {describe_syntax(str(error), text)}") from None


def _validate(path: Path, kind: type[_Model], table: Any, sources: dict[str, str]) -> _Model:
    try:
        return kind.model_validate(table, context={"folder": path.absolute().parent})
    except ValidationError as error:
        faults = "".join(f"\n  {fault}" for fault in describe_faults(error, kind, sources))
        raise WattlensError(f"bad settings in {path}:{faults}") from None


def _read_environment(variables: list[str]) -> dict[str, Any]:
    known = [key.upper().replace(".", "__") for key in keys_of(Settings)]
    for name in (variable.removeprefix(_PREFIX) for variable in variables):
        # One that names no table would be passed over in silence. A script's own variable is left alone.
        if name.partition("__")[0] not in known and (meant := get_close_matches(name, known, 1, 0.85)):
            raise WattlensError(f"{_PREFIX}{name} is not a setting; did you mean {_PREFIX}{meant[0]}?")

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
        raise WattlensError(f"a {_PREFIX} variable for a table or list must be JSON: {error}") from None


def _merge(table: Any, overrides: Any) -> Any:
    if not (isinstance(table, dict) and isinstance(overrides, dict)):
        return overrides
    # An overriding secret replaces the other, whichever of `x` and `x_file` each of them uses.
    replaced = {key.removesuffix("_file") for key in overrides}
    kept = {key: value for key, value in table.items() if key.removesuffix("_file") not in replaced}
    return kept | {key: _merge(table.get(key), value) for key, value in overrides.items()}
