"""Opening text as editors and spreadsheets save it."""

import json
from pathlib import Path
from typing import TextIO


def open_text(path: Path) -> TextIO:
    """Open UTF-8, UTF-16 or UTF-32 text. Bytes that are none of these become U+FFFD."""
    with path.open("rb") as file:
        return path.open(encoding=json.detect_encoding(file.read(4)), errors="replace")
