"""Small tools for tests that run flowgraphs."""

import queue
from contextlib import contextmanager

import numpy as np
from gnuradio import gr


def run(*chain):
    graph = gr.top_block()
    graph.connect(*chain)
    graph.run()
    return chain[-1].data()


@contextmanager
def running(graph):
    graph.start()
    try:
        yield graph
    finally:
        graph.stop()
        graph.wait()


class Feed(gr.sync_block):
    """A source of whatever bytes the test gives it, which is silent in between. None ends it."""

    def __init__(self):
        super().__init__("feed", None, [np.uint8])
        self.chunks, self._rest = queue.Queue(), b""

    def work(self, _, outputs):
        try:
            self._rest = self._rest or self.chunks.get(timeout=0.005)
        except queue.Empty:
            return 0
        if self._rest is None:
            return -1
        piece, self._rest = self._rest[: len(outputs[0])], self._rest[len(outputs[0]) :]
        outputs[0][: len(piece)] = np.frombuffer(piece, np.uint8)
        return len(piece)
