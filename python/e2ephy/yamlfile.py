"""Settings in YAML. Every value stays text, so that 1e6 is a number wherever one is expected."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from e2ephy.errors import E2EError
from e2ephy.textfile import open_text

_MAX_BYTES = 2**20
_MAX_DEPTH, _MAX_VALUES = 4, 100_000
_NULLS = ("", "~", "null", "none")


def read_settings(path: Path) -> dict[str, Any]:
    """Return the file's mapping, with keys in snake case and without the empty or null values."""
    with open_text(path) as file:
        data = file.read(_MAX_BYTES + 1)
    if len(data) > _MAX_BYTES:
        raise E2EError(f"{path} is larger than the limit of {_MAX_BYTES} bytes for settings")
    if not data.strip():
        raise E2EError(f"{path} is empty")
    try:
        root = yaml.compose(data.replace("\N{NO-BREAK SPACE}", " "), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise E2EError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    if root is not None and not isinstance(root, yaml.MappingNode):
        raise E2EError(f"{path} must hold lines of the form 'name: value'")
    return _plain(root, path, 0, itertools.count()) if root else {}


def _plain(node: yaml.Node, path: Path, depth: int, count: Iterator[int]) -> Any:
    if next(count) > _MAX_VALUES:  # aliases of aliases multiply
        raise E2EError(f"{path} has more than the limit of {_MAX_VALUES} values for settings")
    if isinstance(node, yaml.ScalarNode):
        if "\N{REPLACEMENT CHARACTER}" in node.value:
            raise E2EError(f"{path}, line {node.start_mark.line + 1}: not UTF-8; save it as UTF-8")
        return node.value.strip()
    if depth > _MAX_DEPTH or len(node.value) > 1000:
        line = node.start_mark.line + 1
        raise E2EError(f"{path}, line {line}: too deep or too long for settings")
    if isinstance(node, yaml.SequenceNode):
        return [_plain(item, path, depth + 1, count) for item in node.value]
    values = {}
    for key, value in node.value:
        if not isinstance(key, yaml.ScalarNode):
            raise E2EError(f"{path}, line {key.start_mark.line + 1}: expected 'name: value'")
        name = re.sub(r"[-\s]+", "_", key.value.strip().lstrip("-").lower())
        if name in values:
            raise E2EError(f"{path}, line {key.start_mark.line + 1}: {name} is given twice")
        values[name] = _plain(value, path, depth + 1, count)
    return {name: value for name, value in values.items() if str(value).lower() not in _NULLS}
