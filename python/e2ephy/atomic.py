"""Write files so that a kill or a full disk never leaves half of one."""

import os
import secrets
from pathlib import Path

from e2ephy.errors import E2EError


def write_atomically(path: str | os.PathLike[str], data: bytes) -> None:
    """Replace `path` with `data`, or leave it as it was."""
    target = Path(path).expanduser()
    draft = target.parent / f".{secrets.token_hex(8)}.part"
    try:
        with draft.open("xb") as file:
            try:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
                draft.replace(target)
            finally:
                draft.unlink(missing_ok=True)
    except OSError as error:
        raise E2EError(f"cannot write {path}: {error.strerror}") from None
