"""A collector inside the flowgraph's own process."""

import atexit
import threading

from e2ephy.collector.service import Collector
from e2ephy.transport.address import Address


def collector(endpoint: str = "") -> str:
    """Return `endpoint` or, if it is empty, that of a new collector on a free loopback port.

    An "auto" link with both ends in one flowgraph then needs no `gr-e2e collect`. The new collector
    runs on a thread until the program ends.
    """
    if endpoint:
        return endpoint
    service = Collector(Address("127.0.0.1", 0))
    thread = threading.Thread(target=service.run, name="collector", daemon=True)
    thread.start()

    @atexit.register
    def close() -> None:
        service.stop()
        thread.join()
        service.close()

    return service.endpoint
