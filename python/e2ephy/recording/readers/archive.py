"""The files inside a tar or zip archive."""

import lzma
import os
import tarfile
import zipfile
import zlib
from pathlib import Path, PurePosixPath

from e2ephy.errors import E2EError
from e2ephy.recording.readers.binary import Extents

# zipfile raises RuntimeError for a member that is encrypted, or packed in a way that it lacks.
PACKING_FAULTS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError)


def check_unpacked(size: int) -> None:
    """Raise if so many bytes, which a far smaller file may hold, would take half of the memory."""
    if size > (limit := os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2):
        raise E2EError(
            f"it unpacks to {size:,} bytes, past the limit of {limit:,}, which is half of this "
            "host's memory; unpack it first"
        )


def members(path: Path) -> dict[PurePosixPath, Extents]:
    """Return an archive's files. Those of a plain tar stay on disk; others are read whole."""
    try:
        if path.suffix.lower() == ".zip":
            with zipfile.ZipFile(path) as zipped:
                check_unpacked(sum(each.file_size for each in zipped.infolist()))
                found = {name: Extents(zipped.read(name)) for name in zipped.namelist()}
        else:
            with path.open("rb") as file, tarfile.open(fileobj=file) as tar:
                found, unpacked = {}, 0
                for member in filter(tarfile.TarInfo.isfile, tar):
                    if tar.fileobj is file and not member.issparse():
                        found[member.name] = Extents(path, [(member.offset_data, member.size)])
                    elif packed := tar.extractfile(member):
                        check_unpacked(unpacked := unpacked + member.size)
                        found[member.name] = Extents(packed.read())
    except E2EError:
        raise
    except (*PACKING_FAULTS, tarfile.TarError, ValueError, OverflowError) as error:
        reason = str(error).partition("\n")[0].rstrip(":")
        raise E2EError(f"it is cut short, or not an archive ({reason})") from None
    named = {PurePosixPath(name): data for name, data in found.items()}
    return {name: data for name, data in named.items() if not name.name.startswith("._")}  # macOS
