"""Companion and its compiler, with these blocks on their path and this Python as theirs.

`gr-e2e grc` and `gr-e2e demo` run this as a program, because `e2ephy` never imports GNU Radio.
"""

import os
import sys
from pathlib import Path

_PACKAGE = Path(__file__).parent
_INSTALLED = (_PACKAGE / "grc").is_dir()  # an editable install leaves the data in the checkout
BLOCKS = _PACKAGE / "grc" if _INSTALLED else _PACKAGE.parents[1] / "grc"
FLOWGRAPHS = _PACKAGE / "flowgraphs" if _INSTALLED else _PACKAGE.parents[2] / "flowgraphs"


def main(action: str, *arguments: str) -> None:
    """Print where the "examples" are, or "compile" as grcc does, or "open" Companion."""
    paths = [str(BLOCKS), os.environ.get("GRC_BLOCKS_PATH", "")]
    os.environ["GRC_BLOCKS_PATH"] = os.pathsep.join(filter(None, paths))
    if action == "examples":
        print(FLOWGRAPHS)
    elif action == "compile":
        from gnuradio.grc import compiler

        compiler.main(compiler.argument_parser().parse_args(arguments))
    else:  # its script checks for GTK, and runs flowgraphs with the Python that runs it
        os.execv(sys.executable, [sys.executable, *arguments])


if __name__ == "__main__":
    main(*sys.argv[1:])
