"""Machine code is kept between processes, but never once its sources have changed."""

import sys
from importlib import import_module
from pathlib import Path

import pytest

from e2ephy.kernels import sources

FILES = {
    "__init__.py": "",
    "constants.py": "BASE = 1",
    "derived.py": "import scratch.constants\nOFFSET = 10 * scratch.constants.BASE",
    "unrelated.py": "OTHER = 1",
    "inner/__init__.py": "",
    "inner/helper.py": "from e2ephy.kernels.jit import inlined\nscale = inlined(lambda x: 1 * x)",
    "inner/main.py": """
from e2ephy.kernels.jit import kernel
from scratch.inner import (
    helper,
)
from ..derived import OFFSET

@kernel
def apply(x):
    return helper.scale(x) + OFFSET
""",
}


@pytest.fixture
def package(tmp_path, monkeypatch):
    (tmp_path / "scratch/inner").mkdir(parents=True)
    for name, text in FILES.items():
        (tmp_path / "scratch" / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)  # its stamp is in whole seconds
    yield tmp_path / "scratch"
    forget()


def forget():
    """Leave nothing in memory that a new process would not have."""
    for name in [name for name in sys.modules if name.partition(".")[0] == "scratch"]:
        del sys.modules[name]
    sources.fingerprint.cache_clear()
    sources._read.cache_clear()


def result_and_cache_hits():
    forget()
    apply = import_module("scratch.inner.main").apply
    return apply(3), sum(apply.stats.cache_hits.values())


@pytest.mark.parametrize(
    ("edited", "result", "hits"),
    [("inner/helper.py", 16, 0), ("constants.py", 23, 0), ("unrelated.py", 13, 1)],
)
def test_a_kernel_is_compiled_afresh_only_if_what_it_imports_changes(package, edited, result, hits):
    assert result_and_cache_hits() == (13, 0)
    (package / edited).write_text(FILES[edited].replace("1", "2"))
    assert result_and_cache_hits() == (result, hits)
    assert result_and_cache_hits() == (result, 1)


def test_the_decoders_kernels_depend_on_the_vector_types(monkeypatch):
    kernels, read = Path(import_module("e2ephy.model.kernels").__file__), Path.read_text
    before = sources.fingerprint(kernels)
    forget()
    with monkeypatch.context() as edit:
        edit.setattr(Path, "read_text", lambda p, *a: read(p, *a) + "#" * (p.name == "simd.py"))
        after = sources.fingerprint(kernels)
    forget()
    assert sources.fingerprint(kernels) == before != after
