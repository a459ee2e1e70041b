"""Run a compiled flowgraph with a stand-in for its USRP: without_usrp.py CABLE PROGRAM [OPTIONS].

CABLE is a named pipe. The stand-in takes only calls that the real blocks have, and opens no device.
"""

import os
import runpy
import sys

from gnuradio import blocks, gr, uhd

cable, program = sys.argv[1:3]
keep = [os.open(cable, os.O_RDWR)]  # so that neither end waits for the other to open


def stand_in(real, sends):
    class StandIn(gr.hier_block2):
        def __init__(self, *_):
            ports = gr.io_signature(1, 1, 8), gr.io_signature(0, 0, 0)
            super().__init__("stand-in", *(ports if sends else ports[::-1]))
            if sends:
                self.connect(
                    self, blocks.throttle(8, 1e6), blocks.file_descriptor_sink(8, os.dup(keep[0]))
                )
            else:
                self.connect(blocks.file_descriptor_source(8, os.dup(keep[0])), self)
            keep.append(self)

        def __getattr__(self, name):
            if name.startswith("set_") and name in vars(real) | vars(uhd.usrp_block):
                return lambda *_: None
            return super().__getattr__(name)

    return StandIn


uhd.usrp_sink, uhd.usrp_source = (
    stand_in(uhd.uhd_python.usrp_sink, True),
    stand_in(uhd.uhd_python.usrp_source, False),
)
sys.argv = sys.argv[2:]
runpy.run_path(program, run_name="__main__")
