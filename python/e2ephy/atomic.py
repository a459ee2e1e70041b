"""Write files so that a kill or a full disk never leaves half of one."""

import logging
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


def prepare_output(path: Path) -> None:
    """Find out before any work whether `path` can be written."""
    path.parent.mkdir(parents=True, exist_ok=True)
    trial = path.with_name(f".{path.name}.trial")
    write_atomically(trial, b"")
    trial.unlink()


def save_keeping_old(path: Path, data: bytes) -> None:
    """Write `data` to `path`. A different file that is there already moves aside, with a notice."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if not path.is_file():
        write_atomically(path, data)
    elif path.read_bytes() != data:
        names = (path.with_name(f"{path.stem}.{n}{path.suffix}") for n in range(1, 10**6))
        kept = next(name for name in names if not os.path.lexists(name))
        write_atomically(path, data, kept)
        logging.getLogger("e2ephy").info("The earlier %s is now %s.", path.name, kept)
