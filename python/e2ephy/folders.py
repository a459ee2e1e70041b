"""Where caches may be kept. Whoever can write a cache of machine code can run code as its user."""

import os
import stat
import tempfile
from functools import cache
from pathlib import Path


def _other_writers(status: os.stat_result) -> set[str]:
    """Return who can write a folder, besides this user and root."""
    me, mode = os.geteuid(), status.st_mode
    own_group = status.st_gid == os.getegid() == me  # as Debian and Ubuntu give each user
    writers = {
        f"user {status.st_uid}": status.st_uid not in (0, me),
        f"group {status.st_gid}": mode & stat.S_IWGRP and not own_group,
        "everyone": mode & stat.S_IWOTH,
    }
    return {name for name, writes in writers.items() if writes}


@cache
def _writers(folder: Path) -> frozenset[str]:
    """Return who else can change what `folder` holds, if only by replacing a folder above it."""
    writers: set[str] = set()
    folder = folder.resolve()
    for each in (*reversed(folder.parents), folder):
        status = each.stat()
        others = _other_writers(status)
        if status.st_mode & stat.S_ISVTX and each != folder:  # as in /tmp, only owners can rename
            others &= {f"user {status.st_uid}"}
        writers |= others
        if not status.st_mode & (stat.S_IXGRP | stat.S_IXOTH):  # nobody else gets any further
            break
    return frozenset(writers)


def is_trusted(folder: Path, source: Path) -> bool:
    """Return whether only those who could change the file `source` anyway can write `folder`."""
    return os.name != "posix" or _writers(folder) <= _writers(source.parent)


@cache
def private_folder() -> Path | None:
    """Return a lasting temporary folder that is this user's alone, or None if there can be none."""
    if os.name != "posix":
        return None
    try:
        folder = Path(tempfile.gettempdir(), f"gr-e2e-cache-{os.geteuid()}")
        folder.mkdir(0o700, exist_ok=True)
        status = folder.lstat()
    except OSError:
        return None
    mine = stat.S_ISDIR(status.st_mode) and status.st_uid == os.geteuid()
    return folder if mine and not status.st_mode & 0o077 and not _writers(folder) else None


def has_writable_home() -> bool:
    """Return whether the environment names a home folder that this user can write."""
    return os.name != "posix" or os.access(os.environ.get("HOME", ""), os.W_OK)


def environment_with_home() -> dict[str, str]:
    """Return the environment for a program that must write under $HOME, as Companion must."""
    folder = None if has_writable_home() else private_folder()
    return os.environ | ({"HOME": str(folder)} if folder else {})
