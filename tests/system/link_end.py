"""One part of a link as a process: link_end.py transmitter|receiver ENDPOINT FOLDER [options].

The air is a Unix datagram socket in FOLDER. It loses what is sent while no receiver runs or while
FOLDER/outage exists, and nothing else, however slow the host is. The transmitter sends a numbered
stream, and each receiver writes a tape, FOLDER/tape-*.
"""

import argparse
import socket
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pmt
from gnuradio import e2e, gr
from tape import RECORD, numbered

CHANNELS = {
    "qam16": {"esn0_db": 20, "phase_noise_rad": 0.14},
    "auto": {
        "esn0_db": 20,
        "saturation": 1.4,
        "am_pm_rad": 0.5,
        "phase_noise_rad": 0.15,
        "doppler": 2e-5,
    },
}
SAMPLE_RATE, DATAGRAM = 1e6, 8192

parser = argparse.ArgumentParser()
parser.add_argument("role")
parser.add_argument("endpoint")
parser.add_argument("folder", type=Path)
parser.add_argument("--model", default="qam16")
parser.add_argument("--keys", default="")
given = parser.parse_args()
air, place = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM), given.folder / "air"
air.settimeout(0.05)


class Numbers(gr.sync_block):
    def __init__(self):
        super().__init__("numbers", None, [np.uint8])
        self.life = int(10 * time.monotonic()) % 2**31

    def work(self, _, outputs):
        data = numbered(self.life, self.nitems_written(0), len(outputs[0]))
        outputs[0][:] = np.frombuffer(data, np.uint8)
        return len(data)


class Radiator(gr.sync_block):
    def __init__(self):
        super().__init__("radiator", [np.complex64], None)

    def work(self, inputs, _):
        samples = inputs[0][:DATAGRAM]
        try:
            if not (given.folder / "outage").exists():
                air.sendto(samples.tobytes(), str(place))
        except TimeoutError:
            return 0
        except OSError:
            pass
        time.sleep(len(samples) / SAMPLE_RATE)
        return len(samples)


class Antenna(gr.sync_block):
    def __init__(self):
        super().__init__("antenna", None, [np.complex64])
        self.set_output_multiple(DATAGRAM)
        place.unlink(missing_ok=True)
        air.bind(str(place))

    def work(self, _, outputs):
        with suppress(TimeoutError):
            return air.recv_into(outputs[0][:DATAGRAM]) // 8
        return 0


class Recorder(gr.sync_block):
    def __init__(self):
        super().__init__("recorder", [np.uint8], None)
        self.file = (given.folder / f"tape-{time.monotonic_ns():020}").open("wb", buffering=0)

    def work(self, inputs, _):
        data, first = inputs[0].tobytes(), self.nitems_read(0)
        tags = self.get_tags_in_window(0, 0, len(data), pmt.intern("e2e_gap"))
        gaps = {0: 0} | {tag.offset - first: pmt.to_long(tag.value) for tag in tags}
        for (start, gap), stop in zip(gaps.items(), [*list(gaps)[1:], len(data)], strict=True):
            self.file.write(RECORD.pack(gap, stop - start) + data[start:stop])
        return len(data)


options = {"model": given.model, "endpoint": given.endpoint, "keys": given.keys}
if given.role == "transmitter":
    code = "ldpc" if given.model == "auto" else "convolutional"
    sender = e2e.transmitter(code=code, probe_share=0.5, **options)
    chain = (
        Numbers(),
        sender,
        e2e.channel(frequency_offset=0.01, **CHANNELS[given.model]),
        Radiator(),
    )
else:
    receiver = e2e.receiver(**options)
    chain = Antenna(), receiver, Recorder()
graph = gr.top_block()
graph.connect(*chain)
graph.run()
