"""Input at and past the stated limits, and state that a peer might make grow."""

import gc
import json
import weakref
import zipfile

import numpy as np
import pytest
from helpers import capped, turned
from wired import DATA, WiredLink

import e2ephy
from e2ephy.collector.hub import Hub
from e2ephy.dsp.pulse import TX_RMS
from e2ephy.link import harq
from e2ephy.link.modem import Transmitter
from e2ephy.model import file
from e2ephy.model.classical import with_nearest_point_decoder
from e2ephy.phy.mcs import mcs_of
from e2ephy.recording.opening import open_recording
from e2ephy.transport import messages
from e2ephy.transport.messages import LinkState, ModelFile, Probe, decode, encode

LAST = 2**32 - 1
REPORT = {"frame": LAST, "snr_db": -1 / 3, "gmi_bits": -1 / 3, "good": False}
FEEDBACK = {"run": LAST, "frame": LAST, "silent_symbols": 2**63 - 1, "kept": [LAST] * 64}
FEEDBACK |= {"held": [[[LAST, LAST]] * 64] * 2, "reports": [REPORT] * 16}
SHARED = {"mode": "\1" * 1000, "reason": "\1" * 1000, "dropped": 2**63 - 1}
SHARED["figures"] = {f"{n:\1>40}": -1e-300 / 3 for n in range(64)}
RECEIVER = SHARED | {
    "kind": "receiver",
    "holds": [LAST] * 64,
    "hearing": True,
    "feedback": FEEDBACK,
}
TRANSMITTER = SHARED | {"kind": "transmitter", "model": LAST, "first_model": LAST}
TRANSMITTER |= {"probe_symbols": 2**16, "code": "\1" * 40}


def decoded(fields):
    return decode([messages.PROTOCOL, json.dumps(fields).encode(), bytes(8)])


def test_the_largest_heartbeats_fit_in_one_state():
    state = LinkState(transmitter=decoded(TRANSMITTER), receiver=decoded(RECEIVER))
    assert len(decode(encode(state)).receiver.reason) == 500


@pytest.mark.parametrize(
    ("fields", "change"),
    [
        (RECEIVER, {"holds": [1] * 65}),
        (RECEIVER, {"figures": dict.fromkeys(map(str, range(65)))}),
        (RECEIVER, {"figures": {"x" * 41: 1}}),
        (RECEIVER, {"figures": {"snr_db": 10**31}}),
        (RECEIVER, {"dropped": -1}),
        (RECEIVER, {"feedback": FEEDBACK | {"silent_symbols": 2**63}}),
        (RECEIVER, {"feedback": FEEDBACK | {"reports": [REPORT] * 17}}),
        (RECEIVER, {"feedback": FEEDBACK | {"held": [[[0, 1]] * 65, []]}}),
        (RECEIVER, {"feedback": FEEDBACK | {"kept": [1] * 65}}),
        (TRANSMITTER, {"code": "x" * 41}),
        (TRANSMITTER, {"code_rate": 1.1}),
        ({"kind": "received", "run": 1, "frame": 1}, {"noise_db": [301]}),
    ],
    ids=range(12),
)
def test_a_field_just_past_its_limit_is_refused_by_name(fields, change):
    assert decoded(fields).kind == fields["kind"]
    with pytest.raises(e2ephy.E2EError, match=next(iter(change))):
        decoded(fields | change)


@pytest.mark.parametrize("name", ["x" * 70_000, "\ud800\x1b"], ids=["long", "unprintable"])
def test_no_models_name_stops_a_heartbeat(name):
    model, sender = turned("qam16", 1), Transmitter(e2ephy.load("qam16"), 2)
    facts = {"constraint": "average", "origin": {"name": name}, "n0": None}
    sender.end.handle(ModelFile(kind="take", body=file.pack(model._tensors(), facts)))
    sender.next_frame(DATA[:9])
    mode = decode(encode(sender.end.status())).mode
    assert mode.isprintable() and mode.endswith("uncoded")


def test_a_model_that_is_made_for_the_next_frame_cannot_make_it_too_loud():
    def sender(codebook):
        made = Transmitter(with_nearest_point_decoder(codebook, {}), 2)
        made.end.run = 7
        return made

    ramp = np.arange(4096.0)[:, None].repeat(8, 1) / 4096
    labels = np.rint(4096 * sender(ramp)._sender.pack(0, DATA[:9])[1].real).astype(int)
    loud = np.zeros((4096, 8))
    loud[np.unique(labels)[:256]] = 3.98  # the mean power is 1, and this frame's would be over 6
    power = np.mean(abs(sender(loud).next_frame(DATA[:9])[0]) ** 2) / TX_RMS**2
    assert 1.5 < power < 2


def test_a_collector_with_no_transmitter_keeps_only_the_last_model_that_is_published():
    hub = Hub(lambda *_: True, pytest.fail)
    for angle in range(9):
        model = turned("qam16", angle)
        hub.handle(b"user", ModelFile(kind="publish", body=model.to_bytes()), 0)
    assert list(hub._files) == [model.id]


@pytest.mark.parametrize("doppler", [0, 1e-4])
def test_a_transmitter_lets_go_of_models_that_it_has_tried(doppler):
    link, models = WiredLink(lag=0, esn0_db=14, doppler=doppler, rice_k_db=3), weakref.WeakSet()
    link.goodput(5 * 10**5)
    for angle in range(1, 25):
        link.receiver.end.take(turned("qam64", angle))
        link.sender.end.take(model := turned("qam64", angle))
        models.add(model)
        link.goodput(6 * 10**4)
    mcs_of.cache_clear()
    gc.collect()
    assert len(models) <= 5


def test_reports_that_never_advance_leave_few_codewords_waiting():
    link = WiredLink(esn0_db=10)
    link.goodput(10**5)
    for number in range(800):
        if number % 7 == 0:
            link.sender.end.handle(Probe.of(np.ones(5040)))
        link.sender.next_frame(DATA[:9000])
    assert 0 < len(link.sender._sender._harq.busy) <= 4 * harq.MOST_BLOCKS


def test_a_small_archive_of_more_than_the_memory_is_refused(tmp_path):
    for name in ("x.sigmf.zip", "x.npz"):
        with zipfile.ZipFile(tmp_path / name, "w") as archive:
            archive.writestr("x.npy", b"")
            archive.infolist()[0].file_size = 2**50
        with pytest.raises(e2ephy.E2EError, match="unpack it first"):
            open_recording(tmp_path / name)


AT_THE_LIMITS = """
import numpy as np, pytest, e2ephy
from pathlib import Path
from e2ephy.model import file
from e2ephy.link.arq import WINDOW_BYTES, ReceiveWindow
from e2ephy.link.auto import auto
from e2ephy.link.chunks import Chunk, Stream
from e2ephy.link.delivery import Delivery
from e2ephy.link.harq import Parity
from e2ephy.link.modem import Receiver
from e2ephy.phy.frame import version_2
from e2ephy.phy.header import Header, Kind
from e2ephy.phy.modulator import frame_samples
from e2ephy.yamlfile import read_settings

tensors = e2ephy.load("qam4")._tensors()
for origin, cause in ([[]] * 15 * 10**6, "limit"), ("DEEP", "not JSON"), ("LONG", "not JSON"):
    real = {'"DEEP"': "[" * 10**5, '"LONG"': "9" * 10**5}
    with pytest.MonkeyPatch.context() as patch:
        dumps = file.json.dumps
        patch.setattr(file.json, "dumps", lambda *a, **k: real.get(text := dumps(*a, **k), text))
        data = file.pack(tensors, {"origin": origin})
    with pytest.raises(e2ephy.E2EError, match=cause):
        e2ephy.Model.from_bytes(data)

lines = [f"{b}: &{b} [{', '.join(['*' + a] * 1000)}]" for a, b in ("ab", "bc", "cd", "de")]
Path("aliases.yaml").write_text("\\n".join(["a: &a 1", *lines]))
with pytest.raises(e2ephy.E2EError, match="limit"):
    read_settings(Path("aliases.yaml"))

# 200 MB behind a byte that is missing.
for stream in Stream:
    window, delivery = ReceiveWindow(), Delivery(None, None)
    for offset in range(1, 2 * 10**8, 1000):
        data = b"\\0\\xff\\xff\\xff" * 250
        delivery.add(stream, window.add(Chunk(stream, offset, offset, data)))
    delivery.add(stream, window.add(Chunk(stream, 0, 0, b"\\0")))
    assert len(delivery.stream) <= 2 * WINDOW_BYTES + 1001

# Frames that fail, each followed by further parity from far along its codeword.
receiver, layout, rng = Receiver(auto(), 2), version_2(3, 0), np.random.default_rng(0)
for number in range(60):
    header = Header(1, number, e2ephy.load("qam4").id, Kind.BYTES, False, 0, layout, 400, 0, True)
    if number % 2:
        header = header._replace(kind=Kind.PARITY, model=Parity(4900, 1, 1).packed())
    receiver.push(frame_samples(header, np.exp(7j * rng.random(layout.payload)), 2))
kept = receiver._ldpc._failed.values()
assert len(kept) == 24 and sum(each.llr.nbytes for each in kept) < 10**6
print("done")
"""


def test_the_worst_that_the_limits_allow_fits_in_little_memory_and_time(tmp_path):
    result = capped(AT_THE_LIMITS, seconds=200, cwd=tmp_path)
    assert result.stdout == "done\n", result.stderr[-3000:]
