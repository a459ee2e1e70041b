"""The CURVE keys that a link needs as soon as it leaves one host."""

import os
from pathlib import Path

import zmq
import zmq.auth

from e2ephy.errors import E2EError

_NAMES = ("collector", "peer")


def create_keys(folder: Path) -> None:
    """Write a key pair for the collector and one for its peers, readable by their owner alone."""
    if any(folder.glob("*.key*")):
        raise E2EError(f"{folder} already holds keys; choose another folder, or remove them first")
    mask = os.umask(0o077)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name in _NAMES:
            zmq.auth.create_certificates(folder, name)
    finally:
        os.umask(mask)


def read_keys(folder: Path, own: str) -> tuple[bytes, bytes, bytes]:
    """Return the public and secret key of `own`, "collector" or "peer", and the other's public."""
    (other,) = set(_NAMES) - {own}
    try:
        public, secret = zmq.auth.load_certificate(folder / f"{own}.key_secret")
        theirs, _ = zmq.auth.load_certificate(folder / f"{other}.key")
        if secret is None or zmq.curve_public(secret) != public or len(theirs) != len(public):
            raise ValueError("a key is damaged")
    except (OSError, ValueError, zmq.ZMQError) as error:
        raise E2EError(
            f"{folder} must hold {own}.key_secret and {other}.key from 'gr-e2e keys': {error}"
        ) from None
    return public, secret, theirs
