"""The base of every table in the settings file."""

from pathlib import Path
from typing import Annotated, Any, get_args

from pydantic import AfterValidator, BaseModel, ConfigDict, SecretStr, ValidationInfo, model_validator


def _beside_settings(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    return folder / path.expanduser()


SettingsPath = Annotated[Path, AfterValidator(_beside_settings)]
"""A path that, if relative, starts at the settings file's folder."""


class Section(BaseModel):
    """Frozen, and an unknown key is an error. A secret `x` may be given as `x_file` instead."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, hide_input_in_errors=True)

    @model_validator(mode="before")
    @classmethod
    def _read_secret_files(cls, table: Any, info: ValidationInfo) -> Any:
        if not isinstance(table, dict):
            return table
        table = dict(table)
        for key in [key for key in table if key.endswith("_file")]:
            name = key.removesuffix("_file")
            field = cls.model_fields.get(name)
            if field is None or SecretStr not in (field.annotation, *get_args(field.annotation)):
                continue
            if name in table:
                raise ValueError(f"set {name} or {key}, not both")
            try:
                path = _beside_settings(Path(str(table.pop(key))), info)
                table[name] = path.read_text(encoding="utf-8-sig").strip("\r\n")
            except OSError as error:
                # Without the path: people paste the secret itself here by mistake.
                raise ValueError(f"cannot read {key}: {error.strerror}") from None
        return table
