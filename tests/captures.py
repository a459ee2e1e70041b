"""Captures with known faults, and what is found in them."""

import re

import numpy as np
from helpers import channel, noise

from e2ephy.recording.alignment import align
from e2ephy.recording.columns import Column
from e2ephy.recording.diagnosis import diagnose
from e2ephy.recording.equalising import Equaliser


def waveform(count, oversampling=1, seed=1):
    band = abs(np.fft.fftfreq(count)) <= 0.5 / oversampling
    x = np.fft.ifft(np.fft.fft(noise(count, seed)) * band)
    return (x / x.std()).astype(np.complex64)


def study(sent, received):
    pairs = align(Column.of("sent", sent), Column.of("received", received.astype(np.complex64)))
    result = diagnose(pairs, Equaliser.fit(pairs)(pairs))
    others = {each.partition(":")[0] for each in result.findings} - {"Break"}
    return pairs, result.figures, others


def link(x, **impairments):
    return channel(1, **{"esn0_db": 30, "gain_db": -6} | impairments)(x)


def lose(y, at, count):
    return np.delete(y, slice(at, at + count))


def fill(y, at, count):
    return np.insert(y, at, np.zeros(count))


def repeat(y, at, count):
    return np.insert(y, at, y[at - count : at])


def place(text):
    return int(re.search(r"sample ([\d,]+)", text)[1].replace(",", ""))
