"""The agent's events on disk, in append-only files of checked, compressed frames.

After `write` a frame is with the kernel, and outlives the process. After `sync` it also outlives the
power. One file is one zlib stream, flushed at each frame, so that even a lone reading compresses well.
"""

import logging
import os
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path

import msgspec

from edge_agent.core import Event
from wattlens.errors import WattlensError
from wattlens.stores import open_private

_log = logging.getLogger(__name__)

_MAGIC = b"wattlens journal 1\n"
_HEAD = struct.Struct("<II")  # length, CRC-32


class Frame(msgspec.Struct, array_like=True):
    number: int
    now_ms: int
    events: list[Event]


_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Frame).decode


class _Writer:
    """One file. What a full disk will not take stays in memory until it will."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._descriptor: int | None = None
        self._unwritten = bytearray(_MAGIC)
        self._deflate = zlib.compressobj(1)

    def add(self, frame: Frame) -> None:
        data = self._deflate.compress(_encode(frame)) + self._deflate.flush(zlib.Z_SYNC_FLUSH)
        self._unwritten += _HEAD.pack(len(data), zlib.crc32(data)) + data

    def write(self) -> int:
        if self._descriptor is None:
            self._descriptor = open_private(self._path)
            os.ftruncate(self._descriptor, 0)
            _sync_folder(self._path.parent)
        while self._unwritten:
            del self._unwritten[: os.write(self._descriptor, self._unwritten)]
        return self._descriptor

    def sync(self) -> None:
        descriptor = self.write()
        try:
            os.fsync(descriptor)
        except OSError as error:
            # The kernel may now have dropped the data, and would let a second try succeed.
            raise WattlensError(f"cannot make {self._path} durable: {error.strerror}") from error

    def close(self) -> None:
        self.sync()
        os.close(self.write())


class Journal:
    """Frames must be numbered in rising order. Each file is named for its first."""

    def __init__(self, state_dir: Path) -> None:
        self._folder = state_dir / "journal"
        self._writer: _Writer | None = None
        self.is_synced = True

    def frames(self) -> Iterator[Frame]:
        for path in self.files():
            yield from _read(path)

    def files(self) -> list[Path]:
        return sorted(self._folder.glob("*.log"))

    def add(self, frame: Frame) -> None:
        """Queue a frame for the next `write`."""
        self._writer = self._writer or _Writer(self._folder / f"{frame.number:016}.log")
        self._writer.add(frame)
        self.is_synced = False

    def write(self) -> None:
        if self._writer:
            self._writer.write()

    def sync(self) -> None:
        if self._writer and not self.is_synced:
            self._writer.sync()
        self.is_synced = True

    def end_file(self) -> None:
        """Sync, and let the next frame start a new file."""
        if self._writer:
            self._writer.close()
        self._writer, self.is_synced = None, True

    def erase(self, meter: str) -> int:
        """Rewrite every file without the meter's events, and count them."""
        self.end_file()
        erased, draft = 0, self._folder / "draft"
        draft.unlink(missing_ok=True)  # left by a crash
        for path in self.files():
            writer = _Writer(draft)
            for frame in _read(path):
                kept = [event for event in frame.events if event.meter != meter]
                erased += len(frame.events) - len(kept)
                writer.add(Frame(frame.number, frame.now_ms, kept))
                writer.write()
            writer.close()
            draft.replace(path)
            _sync_folder(self._folder)
        return erased


def _read(path: Path) -> Iterator[Frame]:
    """The frames up to the first that is cut short or damaged, as the last may be after a power cut."""
    with path.open("rb") as file:
        magic = file.read(len(_MAGIC))
        if magic != _MAGIC and magic.startswith(_MAGIC[:-2]) and magic.endswith(b"\n"):
            raise WattlensError(
                f"{path} is from another release of wattlens; run that one, and stop it cleanly"
            )
        size, good, inflate = path.stat().st_size, len(magic), zlib.decompressobj()
        while magic == _MAGIC and len(head := file.read(_HEAD.size)) == _HEAD.size:
            length, checksum = _HEAD.unpack(head)
            if not 0 < length <= size - good or zlib.crc32(data := file.read(length)) != checksum:
                break
            good += _HEAD.size + length
            yield _decode(inflate.decompress(data))
    if good < size:
        _log.warning("the last %d bytes of %s are incomplete or damaged, and were skipped", size - good, path)


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
