"""Where the collector is, and whether it is safe to talk to it there."""

import ipaddress
import os
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from e2ephy.errors import E2EError

DEFAULT_ENDPOINT = "tcp://127.0.0.1:5750"


@dataclass(frozen=True)
class Address:
    """A TCP endpoint, and the folder of keys that any endpoint off loopback must have."""

    host: str
    port: int
    keys: Path | None = None

    @classmethod
    def parse(cls, endpoint: str, keys: str | os.PathLike[str] | None = None) -> "Address":
        """Read "tcp://host:port" or "host:port"."""
        text = str(endpoint).strip()
        try:
            url = urlsplit(text if "://" in text else f"tcp://{text}")
            if url.scheme != "tcp" or not url.hostname or url.port is None or url.path.strip("/"):
                raise ValueError
        except ValueError:
            raise E2EError(
                f"the endpoint is {endpoint!r}; expected the form {DEFAULT_ENDPOINT}"
            ) from None
        host = "127.0.0.1" if url.hostname == "localhost" else url.hostname
        if not keys and not _is_loopback(host):
            raise E2EError(
                f"{text} is not on loopback, and whoever reaches a link decides what it radiates; "
                "make keys with 'gr-e2e keys' and give their folder to every part"
            )
        return cls(host, url.port, Path(keys).expanduser() if keys else None)

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"tcp://{host}:{self.port}"


def optional_address(endpoint: str | None, keys: str | os.PathLike[str] | None) -> Address | None:
    """Return the address, or None if no endpoint is given."""
    return Address.parse(endpoint, keys) if endpoint else None


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
