"""The `[mqtt]` table: how to reach the broker."""

import re
from typing import Annotated, Literal, Self

from pydantic import Field, SecretStr, field_validator, model_validator

from wattlens.settings._section import Section, SettingsPath


class MqttSettings(Section):
    host: str = "127.0.0.1"
    port: int | None = Field(None, ge=1, le=65535)
    username: str | None = None
    password: SecretStr | None = None
    tls: bool | None = None  # by default, on with a certificate file or port 8883
    ca_file: SettingsPath | None = None
    cert_file: SettingsPath | None = None
    key_file: SettingsPath | None = None
    client_id: Annotated[str, Field(min_length=1)] | None = None  # by default, made once for a state folder
    protocol: Literal["auto", "5", "3.1.1"] = "auto"
    keepalive_s: int = Field(60, ge=5, le=65535)
    max_in_flight: int = Field(32768, ge=1, le=65535)

    @field_validator("host")
    @classmethod
    def _check_host(cls, host: str) -> str:
        if not re.fullmatch(r"[^\s/@]+", host) or host.count(":") == 1:  # an IPv6 address has more
            raise ValueError('give the name or address alone, such as "192.168.1.5", and the port in port')
        return host.removeprefix("[").removesuffix("]")

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.password and not self.username:
            raise ValueError("a password needs a username")
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")
        if self.tls is False and (self.ca_file or self.cert_file):
            raise ValueError("ca_file and cert_file need tls")
        return self

    @property
    def uses_tls(self) -> bool:
        return bool(self.ca_file or self.cert_file or self.port == 8883) if self.tls is None else self.tls

    @property
    def address(self) -> tuple[str, int]:
        return self.host, self.port or (8883 if self.uses_tls else 1883)
