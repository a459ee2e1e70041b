"""Lets flowgraphs start for a user with no writable home, such as a service's."""

import os
import tempfile

from gnuradio import blocks, gr  # type: ignore[attr-defined]

from e2ephy.folders import has_writable_home


def start_without_home() -> None:
    """If there is no writable home, have GNU Radio choose its kind of buffer in a temporary one.

    It chooses once in each process, and fails unless it can note the choice under $HOME.
    """
    if has_writable_home():
        return
    usual = os.environ.get("HOME")
    with tempfile.TemporaryDirectory() as os.environ["HOME"]:
        try:
            graph = gr.top_block()
            graph.connect(blocks.vector_source_b([0]), blocks.null_sink(1))
            graph.run()
        finally:
            if usual is None:
                del os.environ["HOME"]
            else:
                os.environ["HOME"] = usual
