"""A first compile shares its work with a second process, and a later start does not."""

import gc
from importlib import import_module

import pytest
from numba import njit

from e2ephy.host import compiling


@pytest.fixture
def work(tmp_path, monkeypatch, request):
    """An importable function that leaves a file behind."""
    name = f"work_{request.node.name}"
    (tmp_path / f"{name}.py").write_text("def work():\n    open(__file__ + '.done', 'w').close()")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(compiling, "_cores", lambda: 2)
    return import_module(name).work


def test_the_child_runs_only_if_something_compiles(work, tmp_path):
    add = njit(lambda x: x + 1)
    add(1)
    with compiling.compiling_beside(work):
        add(2)
    assert not list(tmp_path.glob("*.done"))
    with compiling.compiling_beside(work):
        add(2.0)
    assert list(tmp_path.glob("*.done"))


def test_a_child_that_cannot_start_does_no_harm(work, monkeypatch):
    monkeypatch.setattr("sys.executable", "/nonexistent")
    with compiling.compiling_beside(work):
        assert njit(lambda x: x + 1)(1) == 2


def test_the_garbage_collector_runs_again_after_a_compile_that_fails():
    import_module("e2ephy.kernels.jit")
    with pytest.raises(Exception, match="attribute"):
        njit(lambda x: x.missing)(1)
    assert gc.isenabled()
