"""The model file: safetensors with a format version, a checksum and the model's origin."""

import hashlib
import json
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from e2ephy.errors import E2EError, check_version
from e2ephy.model import stage

FORMAT = "gr-e2e model"
MAX_BYTES, MAX_METADATA_BYTES = 64 * 2**20, 2**20
TENSORS = ("codebook", "decoder.affine", "decoder.weights")
_NAMES = {"1": TENSORS, "2": TENSORS + stage.TENSORS}  # by version; with no stage, it stays 1


def digest(tensors: dict[str, np.ndarray]) -> str:
    """Return the SHA-256 of the tensors' little-endian bytes, in the order of their names."""
    data = b"".join(tensors[name].astype("<f4").tobytes() for name in sorted(tensors))
    return hashlib.sha256(data).hexdigest()


def pack(tensors: dict[str, np.ndarray], facts: dict[str, Any]) -> bytes:
    """Return the file's bytes. Each fact is stored as JSON under its own metadata key."""
    metadata = {key: json.dumps(value) for key, value in facts.items()}
    version = "2" if len(tensors) > len(TENSORS) else "1"
    metadata |= {"format": FORMAT, "format_version": version, "sha256": digest(tensors)}
    header, body = _split(safetensors.numpy.save(tensors, metadata))
    # The library orders its metadata at random, and one model must always give the same bytes.
    text = json.dumps(header, sort_keys=True, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    return len(text).to_bytes(8, "little") + text + body


def _split(data: bytes) -> tuple[dict[str, Any], bytes]:
    """Return a valid safetensors file's header, and the tensors' bytes that follow it."""
    end = 8 + int.from_bytes(data[:8], "little")
    return json.loads(data[8:end]), data[end:]


def unpack(data: bytes) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """Return the tensors and facts that `pack` was given."""
    if len(data) > MAX_BYTES:
        raise E2EError(f"it is larger than the limit of {MAX_BYTES // 2**20} MiB")
    if MAX_METADATA_BYTES < int.from_bytes(data[:8], "little") < len(data):
        raise E2EError(f"its metadata is past the limit of {MAX_METADATA_BYTES // 2**20} MiB")
    try:
        tensors = safetensors.numpy.load(data)
    except (SafetensorError, KeyError) as error:
        raise E2EError(f"it is damaged or not a safetensors file ({error})") from None
    metadata = _split(data)[0].get("__metadata__") or {}
    if metadata.pop("format", None) != FORMAT:
        raise E2EError("it is a safetensors file, but not a gr-e2e model")
    check_version("it", version := metadata.pop("format_version", ""), len(_NAMES))
    names = _NAMES[version]
    if sorted(tensors) != list(names) or any(t.dtype != np.float32 for t in tensors.values()):
        raise E2EError(f"it is damaged: expected the float32 tensors {', '.join(names)}")
    if metadata.pop("sha256", None) != digest(tensors):
        raise E2EError("it is damaged: its checksum does not match its weights")
    try:
        return tensors, {key: json.loads(value) for key, value in metadata.items()}
    except (ValueError, RecursionError):
        raise E2EError("it is damaged: its metadata is not JSON") from None
