"""Stand-ins for gr-uhd's sink and source on a B210, joined by a cable. They open no device.

The limits and the choice of master clock are those of UHD's B200 driver, and the messages and tags
are gr-uhd's. Like UHD, they clip a frequency or a gain in silence, and refuse a port or a rate.
"""

import math
import queue
import time

import numpy as np
import pmt
from gnuradio import gr

MOST_CLOCK, FILTER, BAND = 61.44e6, 56e6, (50e6, 6e9)
ASYNC = pmt.intern("async_msgs")


class Usrp(gr.sync_block):
    def __init__(self, cable, *signatures):
        super().__init__("b210", *signatures)
        self.cable, self.rate, self.lo, self.shift, self.gain = cable, 250e3, 100e6, 0, 0
        self.message_port_register_out(ASYNC)

    def set_samp_rate(self, rate):
        if rate > MOST_CLOCK:
            raise RuntimeError("Requested sampling rate exceeds maximum tick rate")
        self.rate = rate

    def get_samp_rate(self):
        return self.rate

    def get_clock_rate(self, _):
        multiple = 2 ** int(math.log2(MOST_CLOCK / self.rate))
        return self.rate * (1 if multiple == 2 else multiple)

    def get_bandwidth(self, _):
        return FILTER

    def set_center_freq(self, request, _):
        target, clock = float(request), self.get_clock_rate(0)
        self.lo = np.clip(getattr(request, "rf_freq", target), *BAND)
        self.shift = (target - self.lo + clock / 2) % clock - clock / 2  # the digital mixer wraps

    def get_center_freq(self, _):
        return self.lo + self.shift

    def set_antenna(self, name, _):
        if name not in self.antennas:
            raise RuntimeError(f"unknown antenna option: {name}")

    def set_gain(self, gain, _):
        self.gain = np.clip(gain, 0, self.most_gain)


class Sink(Usrp):
    antennas, most_gain = ["TX/RX"], 89.75

    def __init__(self, cable, address, stream_args, length_tag):
        super().__init__(cable, [np.complex64], None)

    def report(self, event):
        events = pmt.list1(pmt.intern(event))
        facts = pmt.dict_add(pmt.make_dict(), pmt.intern("event_code"), events)
        self.message_port_pub(ASYNC, pmt.cons(pmt.intern("uhd_async_msg"), facts))

    def work(self, inputs, _):
        samples = inputs[0][:8192].copy()
        time.sleep(len(samples) / self.rate)
        self.cable.put((self.get_center_freq(0), samples))
        return len(samples)


class Source(Usrp):
    antennas, most_gain = ["TX/RX", "RX2"], 76

    def __init__(self, cable, address, stream_args):
        super().__init__(cable, None, [np.complex64])
        self.set_output_multiple(8192)
        self.ticks, self.events = 0, queue.Queue()
        self.events.put("start")

    def work(self, _, outputs):
        """Each of the `events` makes it stamp the time. An "overflow" drops samples first."""
        try:
            freq, samples = self.cable.get(timeout=0.01)
        except queue.Empty:
            return 0
        if not self.events.empty():
            lost = min(100, len(samples) - 1) * (self.events.get() == "overflow")
            self.ticks, samples = self.ticks + lost, samples[lost:]
            seconds, fraction = divmod(self.ticks / self.rate, 1)
            stamp = pmt.make_tuple(pmt.from_uint64(int(seconds)), pmt.from_double(fraction))
            for key, value in ("rx_time", stamp), ("rx_rate", pmt.from_double(self.rate)):
                self.add_item_tag(0, self.nitems_written(0), pmt.intern(key), value)
        outputs[0][: len(samples)] = samples * (abs(freq - self.get_center_freq(0)) < 1)
        self.ticks += len(samples)
        return len(samples)
