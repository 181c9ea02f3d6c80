"""The `[influxdb]` table: where results are sent."""

import re
from typing import Annotated, Self

from pydantic import Field, SecretStr, field_validator, model_validator

from wattlens.results import INTERVAL_S, SLOT_S
from wattlens.settings._section import Section, SettingsPath

_Database = Annotated[str, Field(pattern=r"^[\w][\w .-]*$", max_length=64)]


class InfluxSettings(Section):
    url: str
    database: _Database = "wattlens"
    detail_database: _Database | None = None  # takes `power` and `power_live`
    username: str = "wattlens"  # 2.x and 3 ignore it
    password: SecretStr | None = None
    token: SecretStr | None = None
    ca_file: SettingsPath | None = None
    cert_file: SettingsPath | None = None
    key_file: SettingsPath | None = None
    timeout_s: float = Field(30, gt=0, le=600)
    export_power: bool = True
    power_step_s: int = SLOT_S

    @field_validator("url")
    @classmethod
    def _check_url(cls, url: str) -> str:
        if "@" in url or "?" in url:
            raise ValueError("give the address alone; credentials belong in token, or username and password")
        if not re.fullmatch(r"(?i)https?://([\w.-]+|\[[\da-f:.]+\])(:\d{1,5})?(/[^\s#]*)?", url):
            raise ValueError('should look like "http://127.0.0.1:8086"')
        return url.rstrip("/")

    @field_validator("power_step_s")
    @classmethod
    def _check_step(cls, step_s: int) -> int:
        allowed = [step for step in range(SLOT_S, INTERVAL_S + 1, SLOT_S) if INTERVAL_S % step == 0]
        if step_s not in allowed:
            raise ValueError(f"should be one of {', '.join(map(str, allowed))}")
        return step_s

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.token and self.password:
            raise ValueError("set token or password, not both")
        if (self.ca_file or self.cert_file) and not self.uses_tls:
            raise ValueError("ca_file and cert_file need a url that starts with https")
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")
        return self

    @property
    def uses_tls(self) -> bool:
        return self.url.lower().startswith("https")

    @property
    def exported_step_s(self) -> int | None:
        return self.power_step_s if self.export_power else None

    def database_of(self, measurement: str) -> str:
        is_detail = measurement in ("power", "power_live")
        return self.detail_database if is_detail and self.detail_database else self.database
