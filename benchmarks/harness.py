"""What the benchmarks share: one thread, results that survive an interruption, and tables."""

import json
import os
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

ROOT = Path(__file__).parents[1]
PICTURES = ROOT / "docs" / "images"
RESULTS = ROOT / "benchmark-output"


def remembered(name: str, compute: Callable[[], Any]) -> Any:
    """Return `compute()`, or what it gave before. Delete benchmark-output/ to start afresh."""
    path = RESULTS / f"{name}.json"
    if not path.exists():
        from e2ephy.atomic import write_atomically

        RESULTS.mkdir(exist_ok=True)
        write_atomically(path, json.dumps(compute()).encode())
    return json.loads(path.read_text())


def remembered_codebook(name: str, compute: Callable[[], Any]) -> Any:
    """The same, for a complex codebook."""
    import numpy as np

    rails = remembered(name, lambda: compute().view(np.float32).tolist())
    return np.array(rails, np.float32).view(np.complex64)


def megabytes(pid: int) -> int:
    """Return a process's resident memory."""
    pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") // 10**6


@contextmanager
def collector() -> Iterator[str]:
    """Run a collector in a process of its own, and give its endpoint."""
    from e2ephy.host.processes import GR_E2E, child

    command = [*GR_E2E, "collect", "--json", "--endpoint", "127.0.0.1:0"]
    with child(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        yield json.loads(process.stdout.readline())["endpoint"]


def row(*cells: Any) -> None:
    """Print one row of a Markdown table."""
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(cells: Sequence[str]) -> None:
    """Print the top of a Markdown table."""
    row(*cells)
    print("|---" * len(cells) + "|")


def save_picture(figure: Any, name: str) -> None:
    """Write a figure for the docs."""
    from e2ephy.report.figures import render

    PICTURES.mkdir(parents=True, exist_ok=True)
    (PICTURES / name).write_bytes(render(figure))
