"""What every model's manifest holds, and the checked loading of the ONNX file beside it."""

import hashlib
from pathlib import Path
from typing import TypeVar

import onnxruntime
from pydantic import BaseModel, ConfigDict, ValidationError

from wattlens.errors import WattlensError

FORMAT_VERSION = 1
SHIPPED = Path(__file__).parent / "shipped"


class Manifest(BaseModel):
    """The fields common to all models. `<name>.json` describes `<name>.onnx` in the same folder."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    format_version: int = FORMAT_VERSION
    sha256: str


class _Versioned(BaseModel):
    format_version: int


M = TypeVar("M", bound=Manifest)


def digest(graph: bytes) -> str:
    """The checksum that a manifest holds for its ONNX file."""
    return hashlib.sha256(graph).hexdigest()


def save_model(folder: Path, name: str, graph: bytes, manifest: Manifest) -> None:
    """Write an ONNX graph and its manifest."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{name}.onnx").write_bytes(graph)
    (folder / f"{name}.json").write_text(manifest.model_dump_json(indent=2) + "\n")


def load_model(folder: Path | None, name: str, kind: type[M]) -> tuple[M, bytes]:
    """Read a manifest and its graph from `folder`, or the shipped ones, and check that they match."""
    manifest_path = (folder or SHIPPED) / f"{name}.json"
    graph_path = manifest_path.with_suffix(".onnx")
    try:
        text, graph = manifest_path.read_bytes(), graph_path.read_bytes()
        found = _Versioned.model_validate_json(text).format_version
        if found != FORMAT_VERSION:
            raise WattlensError(
                f"{manifest_path} has format version {found}; this wattlens reads version {FORMAT_VERSION}"
            )
        manifest = kind.model_validate_json(text)
    except OSError as error:
        raise WattlensError(f"cannot read the {name} model: {error.filename}: {error.strerror}") from error
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise WattlensError(f"{manifest_path} is damaged: {where} {first['msg']}") from error
    if digest(graph) != manifest.sha256:
        raise WattlensError(f"{graph_path} is damaged: its SHA-256 differs from the one in its manifest")
    return manifest, graph


def open_session(graph: bytes) -> onnxruntime.InferenceSession:
    """Prepare a graph to run on one thread."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    try:
        return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        raise WattlensError(f"ONNX Runtime cannot load the model: {error}") from error
