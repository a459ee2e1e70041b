"""The shipped flowgraphs, compiled together and built in the test's own process."""

import os
import runpy
from contextlib import contextmanager
from functools import cache

from gnuradio import gr
from graphs import running
from helpers import ROOT

_windows = []  # never collected, since that might happen on a block's thread, and crash Qt


def compile_all(folder):
    """Return each flowgraph's program. Loading Companion's blocks is slow, so it is done once."""
    from gnuradio.grc.core.platform import Platform

    version = (gr.major_version(), gr.api_version(), gr.minor_version())
    platform = Platform(name="tests", prefs=gr.prefs(), version=gr.version(), version_parts=version)
    platform.build_library([str(ROOT / "gr-e2e/grc"), *platform.config.block_paths])
    for flowgraph in (ROOT / "flowgraphs").iterdir():
        assert platform.load_and_generate_flow_graph(str(flowgraph), str(folder))[1], flowgraph
    return {path.stem: path for path in folder.glob("*.py")}


@cache
def application():
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    from PyQt5.QtWidgets import QApplication

    return QApplication([])


def build(program, *options):
    """Return what a program's `main` would start. `snippet` runs any other section."""
    names = runpy.run_path(str(program))
    if has_window := "Qt" in names:
        application()
    graph = names[program.stem](**vars(names["argument_parser"]().parse_args(options)))
    if has_window:
        _windows.append(graph)
    graph.snippet = lambda section: names.get(f"snippets_main_{section}", id)(graph)
    graph.snippet("after_init")
    return graph


@contextmanager
def started(program, *options):
    with running(build(program, *options)) as graph:
        yield graph


def finish(program, *options):
    """Run a program that ends by itself."""
    graph = build(program, *options)
    graph.start()
    graph.snippet("after_start")
    graph.wait()
    graph.snippet("after_stop")
    return graph
