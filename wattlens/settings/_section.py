"""The base of every table in the settings file."""

from pathlib import Path
from typing import Annotated, Any, get_args

from pydantic import AfterValidator, BaseModel, ConfigDict, SecretStr, ValidationInfo, model_validator
from pydantic.fields import FieldInfo

_MAX_SECRET_CHARACTERS = 65_535  # MQTT's limit for a password


def _beside_settings(path: Path, info: ValidationInfo) -> Path:
    if "\0" in str(path):
        raise ValueError("a path cannot hold a null character")
    folder: Path = (info.context or {}).get("folder", Path())
    try:
        return folder / path.expanduser()
    except RuntimeError:
        raise ValueError("the path starts with ~, but there is no such home folder") from None


SettingsPath = Annotated[Path, AfterValidator(_beside_settings)]
"""A path that, if relative, starts at the settings file's folder."""


def is_secret(field: FieldInfo) -> bool:
    return SecretStr in (field.annotation, *get_args(field.annotation))


class Section(BaseModel):
    """Frozen, and an unknown key is an error. A secret `x` may be given as `x_file` instead."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, hide_input_in_errors=True)

    @model_validator(mode="before")
    @classmethod
    def _prepare(cls, given: Any, info: ValidationInfo) -> Any:
        if not isinstance(given, dict):
            return given
        table, fields = dict(given), cls.model_fields
        for key, value in given.items():
            if (field := fields.get(name := key.removesuffix("_file"))) is None:
                continue
            if name != key and is_secret(field):
                if name in table:
                    raise ValueError(f"set {name} or {key}, not both")
                table[name] = _read_secret(_beside_settings(Path(str(table.pop(key))), info), key)
            elif type(value) is bool and {int, float} & {field.annotation, *get_args(field.annotation)}:
                raise ValueError(f"{key} should be a number")  # pydantic would take true for 1
        return table


def _read_secret(path: Path, key: str) -> str:
    """Errors leave out the path: people paste the secret itself there by mistake."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            secret = file.read(_MAX_SECRET_CHARACTERS).strip()
    except OSError as error:
        raise ValueError(f"cannot read {key}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ValueError(f"{key} is not UTF-8 text; save it as UTF-8") from None
    if not secret or "\n" in secret:
        raise ValueError(f"{key} should hold the secret alone, on one line")
    return secret
