"""One line of a check's result."""

from dataclasses import dataclass
from enum import StrEnum


class Level(StrEnum):
    OK = "ok"
    NOTE = "note"
    FAIL = "FAIL"


@dataclass(frozen=True)
class Finding:
    level: Level
    subject: str
    text: str

    def __str__(self) -> str:
        # Topics come from strangers, and must not drive the terminal.
        text = "".join(char if char.isprintable() or char == "\n" else "?" for char in self.text)
        return f"{self.level:<5} {self.subject:<9} {text}".replace("\n", "\n" + " " * 16)
