"""Results that survive an interruption."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from e2ephy.atomic import write_atomically


class Store:
    """Remembers JSON values by key, in memory and, if there is a `folder`, in a file each.

    Args:
        context: All the settings that the values depend on. Other settings give other keys.
        resume: Whether to use the files of an earlier run.
    """

    def __init__(
        self, folder: Path | None = None, context: Any = None, resume: bool = False
    ) -> None:
        self._folder, self._context, self._resume = folder, context, resume
        self._values: dict[str, Any] = {}
        if folder:
            folder.mkdir(parents=True, exist_ok=True)

    def _name(self, key: Any) -> str:
        text = json.dumps([self._context, key], default=str, sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:24] + ".json"

    def find(self, key: Any) -> Any:
        """Return the value for `key`, or None."""
        name = self._name(key)
        path = self._folder / name if self._folder and self._resume else None
        if name not in self._values and path and path.is_file():
            self._values[name] = json.loads(path.read_bytes())
        return self._values.get(name)

    def keep(self, key: Any, value: Any) -> Any:
        """Remember and return `value`."""
        self._values[self._name(key)] = value
        if self._folder:
            write_atomically(self._folder / self._name(key), json.dumps(value).encode())
        return value

    def get(self, key: Any, compute: Callable[[], Any]) -> Any:
        """Return the value for `key`, computing it only if it is not known."""
        value = self.find(key)
        return self.keep(key, compute()) if value is None else value
