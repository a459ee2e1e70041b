"""Small tools that several test modules use."""

import json
import os
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import pytest

import e2ephy
from e2ephy.channels.settings import ChannelSettings
from e2ephy.channels.simulator import Simulator
from e2ephy.collector.service import Collector
from e2ephy.host.processes import GR_E2E, child
from e2ephy.link.modem import Receiver, Transmitter
from e2ephy.model.classical import with_nearest_point_decoder
from e2ephy.transport.address import Address

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("GR_E2E_DATA", "")).expanduser().resolve()
LINK_END = [sys.executable, ROOT / "tests/system/link_end.py"]
NO_BYTES = np.zeros(0, np.uint8)
needs_data = pytest.mark.skipif(
    not os.environ.get("GR_E2E_DATA"), reason="GR_E2E_DATA names no folder of public recordings"
)


def noise(shape, seed=0, power=1.0):
    rails = np.random.default_rng(seed).standard_normal((*np.atleast_1d(shape), 2))
    return (rails.view(complex)[..., 0] * (power / 2) ** 0.5).astype(np.complex64)


def random_bytes(size, seed=0):
    return np.random.default_rng(seed).bytes(size)


def channel(sps=1, level=None, **impairments):
    return Simulator(ChannelSettings(**impairments), sps, level)


def turned(name, angle):
    """Another model that works as well on a clean link."""
    return with_nearest_point_decoder(e2ephy.load(name).codebook * np.exp(1j * angle), {})


def awgn_rate(codebook, esn0_db, words=2**17):
    """The exact MI in bits, with the same noise for every codebook."""
    n0, sent = 10 ** (-esn0_db / 10), np.arange(words) % len(codebook)
    y = codebook[sent] + noise((words, codebook.shape[1]), 99, n0)
    exact = with_nearest_point_decoder(codebook, {})
    return float(exact.decoder_at(n0).information(sent, y)[0].mean())


def modulate(data, model="qam64", sps=2, transmitter=None):
    """Return the frames that carry `data`, and two idle ones."""
    sender = transmitter or Transmitter(e2ephy.load(model), sps)
    sender.end.run, stream, frames = 7, np.frombuffer(data, np.uint8), []
    while len(stream):
        samples, taken = sender.next_frame(stream)
        frames.append(samples)
        stream = stream[taken:]
    return np.concatenate(frames + [sender.next_frame(NO_BYTES)[0] for _ in range(2)])


def demodulate(samples, model="qam64", sps=2):
    """Return the bytes and the receiver's figures."""
    receiver = Receiver(e2ephy.load(model), sps)
    deliveries = [
        d for i in range(0, len(samples), 2**17) for d in receiver.push(samples[i : i + 2**17])
    ]
    return b"".join(d.stream for d in deliveries), receiver.end.figures


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)
    return result


def command(words, *arguments):
    """The first argument is split at its spaces, and the rest are kept whole."""
    return [*GR_E2E, *words.split(), *map(str, arguments)]


def gr_e2e(*arguments, **options):
    return subprocess.run(command(*arguments), capture_output=True, text=True, **options)


def gr_e2e_json(*arguments, **options):
    result = gr_e2e(*arguments, "--json", **options)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def trained(folder, *arguments):
    """Run `train` in `folder`, and return what it says and the model that it saves there."""
    facts = gr_e2e_json("train --out m.safetensors", *arguments, cwd=folder)
    return facts, e2ephy.load(folder / "m.safetensors")


def assert_refused(result, *words):
    """One clear line, and a status that says so."""
    assert result.returncode not in (0, None)
    assert len(result.stderr.strip().splitlines()) == 1, result.stderr
    assert all(word in result.stderr for word in words), result.stderr


def python(code, **options):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, **options)


def capped(code, seconds, **options):
    """Run `code`, which may import the tests' tools, in 1 GB and so many `seconds` of a core."""
    limits = (
        f"r.setrlimit(r.RLIMIT_DATA, (10**9,) * 2); r.setrlimit(r.RLIMIT_CPU, ({seconds},) * 2)"
    )
    path = f"sys.path.insert(0, {str(ROOT / 'tests')!r})"
    return python(f"import resource as r, sys; {limits}; {path}\n{code}", **options)


@contextmanager
def collector_process(*options, endpoint="127.0.0.1:0", stderr=subprocess.DEVNULL):
    collect = command("collect --json --endpoint", endpoint, *options)
    with child(collect, stdout=subprocess.PIPE, stderr=stderr) as process:
        process.endpoint = json.loads(process.stdout.readline())["endpoint"]
        yield process


@contextmanager
def collector_thread(endpoint="127.0.0.1:0", keys=None):
    with closing(Collector(Address.parse(endpoint, keys))) as collector:
        thread = threading.Thread(target=collector.run)
        thread.start()
        try:
            yield Address.parse(collector.endpoint, keys)
        finally:
            collector.stop()
            thread.join()


class PlainLink:
    """The modem and a simulated channel on a thread, with no GNU Radio."""

    def __init__(self, address, model="qam16", code="none", **impairments):
        self.sender = Transmitter(e2ephy.load(model), 2, code, address, probe_share=0.9)
        self.receiver = Receiver(e2ephy.load(model), 2, address=address)
        self.channel = channel(2, **impairments)
        self._stopping, self._thread = threading.Event(), threading.Thread(target=self._run)

    def _run(self):
        data = np.frombuffer(random_bytes(100), np.uint8)
        while not self._stopping.wait(0.004):
            self.receiver.push(self.channel(self.sender.next_frame(data)[0]))

    def __enter__(self):
        for part in (self.sender.end, self.receiver.end, self._thread):
            part.start()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self._thread.join()
        self.sender.end.stop()
        self.receiver.end.stop()
