"""Write files so that a kill or a full disk never leaves half of one."""

import os
import secrets
from pathlib import Path

from e2ephy.errors import E2EError


def _replace_keeping(draft: Path, target: Path, kept: Path) -> None:
    try:
        os.link(target, kept)  # the name is never without a file, even if the process is killed
    except OSError:  # FAT has no links
        target.rename(kept)
    try:
        draft.replace(target)
    except BaseException:
        if not target.exists():
            kept.rename(target)
        elif kept.samefile(target):
            kept.unlink()
        raise


def write_atomically(path: str | os.PathLike[str], data: bytes, kept: Path | None = None) -> None:
    """Replace `path` with `data`, or raise `E2EError` and leave it as it was.

    If `kept` is given, the old file takes that name once all of `data` is on the disk.
    """
    target = Path(path).expanduser()
    draft = target.parent / f".{secrets.token_hex(8)}.part"
    try:
        with draft.open("xb") as file:
            try:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
                if kept:
                    _replace_keeping(draft, target, kept)
                else:
                    draft.replace(target)
            finally:
                draft.unlink(missing_ok=True)
    except OSError as error:
        raise E2EError(f"cannot write {path}: {error.strerror}") from None
