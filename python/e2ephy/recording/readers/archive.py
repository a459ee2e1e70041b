"""The files inside a tar or zip archive."""

import lzma
import tarfile
import zipfile
import zlib
from pathlib import Path, PurePosixPath

from e2ephy.errors import E2EError
from e2ephy.recording.readers.binary import Extents

_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError)


def members(path: Path) -> dict[PurePosixPath, Extents]:
    """Return an archive's files. Those of a plain tar stay on disk; others are read whole."""
    try:
        if path.suffix.lower() == ".zip":
            with zipfile.ZipFile(path) as zipped:
                found = {name: Extents(zipped.read(name)) for name in zipped.namelist()}
        else:
            with path.open("rb") as file, tarfile.open(fileobj=file) as tar:
                found = {}
                for member in filter(tarfile.TarInfo.isfile, tar):
                    if tar.fileobj is file and not member.issparse():
                        found[member.name] = Extents(path, [(member.offset_data, member.size)])
                    elif packed := tar.extractfile(member):
                        found[member.name] = Extents(packed.read())
    except _DAMAGE as error:
        reason = str(error).splitlines()[0].rstrip(":")
        raise E2EError(f"it is cut short, or not an archive ({reason})") from None
    named = {PurePosixPath(name): data for name, data in found.items()}
    return {name: data for name, data in named.items() if not name.name.startswith("._")}  # macOS
