"""One end of a link as a process: link_end.py transmitter|receiver ENDPOINT FOLDER [KEYS].

The air is a Unix datagram socket in FOLDER: what the receiver is not there to hear is lost. The
transmitter sends FOLDER/data over and over, and each receiver writes a file FOLDER/bytes-*.
"""

import socket
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
from gnuradio import blocks, e2e, gr

role, endpoint, folder, *keys = sys.argv[1:]
options = {"model": "qam16", "endpoint": endpoint, "keys": keys[0] if keys else ""}
air, place = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM), str(Path(folder, "air"))


class Antenna(gr.sync_block):
    def work(self, inputs, outputs):
        if outputs:
            with suppress(TimeoutError):
                samples = np.frombuffer(air.recv(2**16), np.complex64)
                outputs[0][: len(samples)] = samples
                return len(samples)
            return 0
        count = min(2048, len(inputs[0]))
        with suppress(OSError):
            air.sendto(inputs[0][:count].tobytes(), place)
        time.sleep(count / 1e6)
        return count


graph = gr.top_block()
air.settimeout(0.1 if role == "receiver" else 1)
if role == "transmitter":
    antenna = Antenna("antenna", [np.complex64], None)
    channel = e2e.channel(esn0_db=20, phase_noise_rad=0.14, frequency_offset=0.01)
    graph.connect(
        blocks.vector_source_b(list(Path(folder, "data").read_bytes()), True),
        e2e.transmitter(code="convolutional", probe_share=0.5, **options),
        channel,
        antenna,
    )
else:
    Path(place).unlink(missing_ok=True)
    air.bind(place)
    antenna = Antenna("antenna", None, [np.complex64])
    antenna.set_output_multiple(2048)
    graph.connect(
        antenna,
        e2e.receiver(**options),
        blocks.file_sink(1, str(Path(folder, f"bytes-{time.time_ns()}")), False),
    )
graph.run()
