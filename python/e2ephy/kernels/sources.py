"""The source files that a kernel's machine code may depend on."""

import hashlib
import re
from functools import cache
from itertools import accumulate
from pathlib import Path

# Parsing the files would slow every start. Text that only looks like an import adds a file at most.
_IMPORT = re.compile(r"^ *(?:from (\.*)([\w.]*) )?import (\([^)]*\)|.*)", re.MULTILINE)


@cache
def _read(source: Path, package: Path) -> tuple[str, set[Path]]:
    """Return the text of `source`, and the files of `package` that it imports."""
    text, stems = source.read_text("utf-8", "replace"), set[str]()
    for dots, module, names in _IMPORT.findall(text):
        start = source.parent.relative_to(package.parent).parts[: 1 - len(dots) or None]
        for name in re.findall(r"[\w.*]+", re.sub("#.*", "", names)):
            words = [*(start if dots else ()), *re.findall(r"\w+", f"{module}.{name}")]
            if words[:1] == [package.name]:
                stems.update(accumulate(words, "{}/{}".format))
    files = (package.parent / (stem + end) for stem in stems for end in (".py", "/__init__.py"))
    return text, {file for file in files if file.is_file()}


@cache
def fingerprint(source: Path) -> str:
    """Return a hash of `source` and of all that it imports from its package, directly or not."""
    package = source.parent
    while (package.parent / "__init__.py").is_file():
        package = package.parent
    files = [source]
    for file in files:
        files += sorted(_read(file, package)[1].difference(files))
    return hashlib.sha256("".join(_read(file, package)[0] for file in files).encode()).hexdigest()
