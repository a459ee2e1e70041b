"""Every example in a docstring runs, and prints what it shows.

pytest's --doctest-modules would import the blocks a second time, as `e2e`, and every module whether
it has an example or not, Qt's panel among them.
"""

import doctest
import re
from importlib import import_module

import pytest
from helpers import ROOT

MODULES = sorted(
    ".".join(path.relative_to(folder).with_suffix("").parts).removesuffix(".__init__")
    for folder in (ROOT / "python", ROOT / "gr-e2e")
    for path in folder.rglob("*.py")
    if re.search(r"^ *>>> ", path.read_text("utf-8"), re.MULTILINE)
)


def test_the_search_finds_both_packages():
    assert {"e2ephy.model.model", "gnuradio.e2e.receiver"} <= set(MODULES)


@pytest.mark.parametrize("name", MODULES)
def test_the_examples_hold(name, tmp_path, monkeypatch):
    if name.startswith("gnuradio."):
        pytest.importorskip("gnuradio.gr")
    monkeypatch.chdir(tmp_path)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    result = doctest.testmod(import_module(name), verbose=False, optionflags=flags)
    assert result.attempted and not result.failed
