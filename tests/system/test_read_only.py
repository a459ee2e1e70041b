"""Installs that their user cannot write. A file in a folder's place stops root too."""

import os
import tempfile
from pathlib import Path

import pytest
from helpers import python

_KERNEL = """
from e2ephy.kernels.jit import kernel

@kernel
def double(x):
    return 2 * x
"""
_CALL = "from lib import double; print(double(2), double.stats.cache_path)"


@pytest.fixture
def homeless(tmp_path, monkeypatch):
    """Return the private folder of a user with no home, who runs in `tmp_path`."""
    (tmp_path / "lib.py").write_text(_KERNEL)
    (tmp_path / "__pycache__").touch()
    for name in ("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "NUMBA_CACHE_DIR", "MPLCONFIGDIR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", os.devnull + "/home")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    return tmp_path / f"gr-e2e-cache-{os.geteuid()}"


def cache_in_use():
    result = python(_CALL)
    assert (result.stdout[:2], result.stderr) == ("4 ", "")
    return Path(result.stdout[2:].strip())


def test_kernels_are_kept_in_a_private_folder(homeless):
    assert cache_in_use().parent == homeless
    assert list(homeless.glob("*/*.nbi")) and homeless.stat().st_mode & 0o777 == 0o700


def test_with_no_safe_folder_a_kernel_runs_uncached(homeless):
    homeless.mkdir()
    homeless.chmod(0o777)
    assert cache_in_use() == Path("None")


def test_a_shared_folder_is_not_trusted_with_machine_code(homeless, monkeypatch):
    # pytest's own folders are private, and would shield anything inside them.
    with tempfile.TemporaryDirectory(dir="/tmp") as shared:
        monkeypatch.setenv("NUMBA_CACHE_DIR", shared)
        assert cache_in_use().parent == Path(shared).resolve()
        os.chmod(shared, 0o777)
        assert cache_in_use().parent == homeless


def test_plots_and_flowgraphs_need_no_home(homeless):
    pytest.importorskip("gnuradio.gr")
    result = python(
        "import os, e2ephy.report.plots\n"
        "from gnuradio import blocks, e2e, gr\n"
        "graph, sink = gr.top_block(), blocks.vector_sink_c()\n"
        "graph.connect(blocks.vector_source_b([1]), e2e.encoder('bpsk'), sink)\n"
        "graph.run()\n"
        "print(sink.data(), os.environ['HOME'])"
    )
    assert result.stdout == f"[(1+0j)] {os.devnull}/home\n", result.stderr
    assert "MPLCONFIGDIR" not in result.stderr


def test_other_programs_are_lent_the_private_folder_as_a_home(homeless):
    result = python("from e2ephy import folders; print(folders.environment_with_home()['HOME'])")
    assert result.stdout == f"{homeless}\n"
