"""Compile or load the modem's kernels now, and not while a radio runs dry."""

from dataclasses import replace
from functools import cache
from typing import get_args

import numpy as np

from e2ephy.dsp.resampling import read_whole_band
from e2ephy.host.compiling import compiling_beside
from e2ephy.link.auto import auto
from e2ephy.link.modem import Receiver, Transmitter
from e2ephy.link.modes import best_qam
from e2ephy.model.classical import classical
from e2ephy.model.decoder import Decoder
from e2ephy.model.stage import Stage
from e2ephy.phy import frame
from e2ephy.phy.demodulator import Demodulator
from e2ephy.phy.header import Header, Kind
from e2ephy.phy.mcs import mcs_of
from e2ephy.phy.modulation import qam_family
from e2ephy.phy.modulator import frame_samples
from e2ephy.phy.payload import Code, Layout

_HEADER = Header(0, 0, 0, Kind.IDLE)
_WORDS = 840


def _frames(code: Code) -> np.ndarray:
    sender = Transmitter(auto() if code == "ldpc" else classical("qam4"), 2, code)
    return np.concatenate([sender.next_frame(np.zeros(1, np.uint8))[0] for _ in range(3)])


@cache
def warm_up_transmitter(code: Code = "convolutional") -> None:
    """Prepare to send with one code, and with any stage."""
    if code == "ldpc":
        best_qam(0.0)  # fills the tables
        mcs_of(qam_family()[2, 1], _WORDS, 0.75).pack(_HEADER, b"")
    stage = replace(Stage.backoff(0, 2), pulses=np.ones((2, 3)))
    stage(np.zeros(1))
    _frames(code)


def _waveform() -> None:
    """Run the kernels between symbols and samples, and the header's code: half of the work."""
    header = _HEADER._replace(format=frame.version_2(2, 1))
    payload = frame.qpsk(np.random.default_rng(0).integers(2, size=2 * header.format.payload))
    samples = np.tile(frame_samples(header, payload, 2), 6)
    for heard in (samples, samples + np.roll(samples, 40) / 2):
        Demodulator(2).push(heard)
    read_whole_band(samples[:8], 0.0, 1.0, 8)


def payloads() -> None:
    """Run the kernels between bytes and symbols: the other half."""
    mcs = mcs_of(qam_family()[2, 1], _WORDS, 0.75)
    mcs.unpack(_HEADER, mcs.modulation.llr(mcs.pack(_HEADER, b""), 0.1))
    model, layout = classical("qam4"), Layout(_WORDS, 2, coded=False)
    y = model.encode(layout.pack(_HEADER, b""))
    layout.soft_bits(_HEADER, model.decoder.llr(y))
    layout.unpack_hard(_HEADER, model.decode(y))
    if model.mixture:
        model.mixture.weights_at(1.0)
    # A learned model may need kernels that QAM does not: the grid, and pooling over components.
    Decoder(np.zeros((64, 2, 6), np.float32), np.ones(3, np.float32)).decide(np.zeros((1, 1)))


@cache
def warm_up() -> None:
    """Prepare to receive, with every code."""
    with compiling_beside(payloads):
        _waveform()
    payloads()
    for code in get_args(Code):
        Receiver(classical("qam4"), 2).push(_frames(code), soft=True)
    samples = _frames("ldpc")
    Receiver(auto(), 2).push(samples + np.roll(samples, 40) / 2)
