"""The radio flowgraphs, on stand-ins that refuse what the real devices refuse."""

import os
import queue
import shutil
import subprocess
import time
from functools import partial
from pathlib import Path

import b210
import numpy as np
import pytest
from gnuradio import blocks, e2e, gr, uhd
from gnuradio.e2e.console import console
from graphs import running
from helpers import random_bytes, wait_for
from isolation import ISOLATED, run_isolated
from programs import application, build, started

from e2ephy import E2EError
from e2ephy.link.pacing import Pacing


class Stalled(gr.sync_block):
    def __init__(self):
        super().__init__("stalled", [np.complex64], None)

    def work(self, *_):
        return time.sleep(0.005) or 0


@pytest.fixture
def usrp(monkeypatch):
    cable = queue.Queue()
    monkeypatch.setattr(uhd, "usrp_sink", partial(b210.Sink, cable))
    monkeypatch.setattr(uhd, "usrp_source", partial(b210.Source, cable))


def test_the_soapy_flowgraphs_run_through_the_real_blocks(tmp_path):
    if not shutil.which("g++") or subprocess.run([*ISOLATED, "true"]).returncode:
        pytest.skip("this needs g++, and leave to make a network namespace")
    tests = Path(__file__).with_name("isolated_soapy.py")
    options = "-q", "-p", "no:cacheprovider", f"--basetemp={tmp_path / 'tests'}"
    assert run_isolated(tmp_path, "-m", "pytest", *options, tests).returncode == 0


def test_the_usrp_stand_in_has_only_settings_that_the_real_blocks_have():
    names = {name for name in vars(b210.Usrp) if name.startswith(("get_", "set_"))}
    assert names <= set(dir(uhd.usrp_sink)) & set(dir(uhd.usrp_source))


def test_two_usrps_carry_a_file_and_take_a_typed_gain(programs, usrp, address, tmp_path, capsys):
    (tmp_path / "sent").write_bytes(data := random_bytes(100_001))
    listen = programs["usrp_receiver"], f"--received-file={tmp_path / 'received'}"
    send = programs["usrp_transmitter"], f"--sent-file={tmp_path / 'sent'}"
    endpoint, (keyboard, terminal) = f"--endpoint={address}", os.openpty()
    with started(*listen, endpoint) as receiver, started(*send, endpoint) as sender:
        console(sender, "tx_gain", terminal=terminal)
        os.write(keyboard, b"tx_gain loud\ntx_gain nan\nfreq 1e9\n\ntx_gain = 31\n")
        wait_for(lambda: sender.usrp_sink.gain == 31)
        wait_for(lambda: receiver.received.nitems_read(0) == len(data))
    os.close(keyboard)
    assert (tmp_path / "received").read_bytes() == data and sender.freq == 915e6
    assert "transmitter: frames" in capsys.readouterr().out


def test_the_usrp_panel_shows_the_link_and_the_radios_losses(programs, usrp, address):
    with started(programs["usrp_loopback"], f"--endpoint={address}", "--tx-gain=5") as link:
        # The stand-in keeps no exact time, so only its own reports are to count.
        link.tx._underruns._pacing = link.rx._overflows._pacing = None
        assert link.usrp_sink.gain == 5
        link._tx_gain_db_win.d_widget.counter.setValue(40)
        link._rx_gain_db_win.d_widget.counter.setValue(30)
        assert (link.usrp_sink.gain, link.usrp_source.gain) == (40, 30)
        for event in ("underflow", "burst_ack", "underflow_in_packet", "underflow"):
            link.usrp_sink.report(event)
        for event in ("overflow", "retune", "overflow"):
            link.usrp_source.events.put(event)
        panel = link.figures.widget
        for figure in ("Overflows: 2", "Underruns: 3", "% of a GMI"):  # each comes in its own time
            wait_for(lambda text=figure: application().processEvents() or text in panel.text())
    assert all(word in panel.text() for word in ("Underruns: 3", "Goodput", "Retransmissions"))
    assert "Mode: qam" in panel.text() and "% of a GMI" in panel.text()


@pytest.mark.parametrize(
    ("rate", "offset"), [(1e6, 1e6), (15.36e6, 15.36e6), (16e6, 0), (20e6, 0), (56e6, 0)]
)
def test_the_lo_offset_never_moves_the_signal(programs, usrp, rate, offset):
    sink = build(programs["usrp_transmitter"], f"--samp-rate={rate}").usrp_sink
    source = build(programs["usrp_receiver"], f"--samp-rate={rate}").usrp_source
    assert sink.get_center_freq(0) == source.get_center_freq(0) == 915e6
    assert (sink.lo, source.lo) == (915e6 + offset, 915e6 - offset)


def test_a_frequency_that_a_usrp_would_clip_is_refused(programs, usrp):
    with pytest.raises(E2EError, match="freq is 7,000,000,000"):
        build(programs["usrp_transmitter"], "--freq=7G")


@pytest.mark.parametrize("rate", [48e3, 2.4e6])
def test_the_transmitters_buffer_holds_50_ms_at_any_rate(rate):
    graph, sender, radio = gr.top_block(), e2e.transmitter(sample_rate=rate), Stalled()
    graph.connect(sender, radio)
    with running(graph):
        wait_for(lambda: sender.nitems_written(0) > 0.03 * rate)
        assert sender.nitems_written(0) <= 0.05 * rate


@pytest.mark.parametrize(("lost_seconds", "losses"), [(0, 0), (0.01, 2), (0.3, 2)])
def test_the_clock_tells_lost_samples_from_stalls_drift_and_a_late_start(lost_seconds, losses):
    pacing, due = Pacing(1e6), 0.0
    for block in range(2000):
        due += 0.01 * 1.0005 + 0.15 * (block == 5) + lost_seconds * (block in (650, 1300))
        stall = max(0.0, 0.4 - 0.009 * (block % 650))
        pacing.add(10_000 * block, due + stall * (block > 100))
    assert pacing.losses == losses


def test_a_stream_that_falls_behind_its_radio_shows_in_each_ends_status():
    ends = e2e.transmitter(sample_rate=1e6), e2e.receiver(sample_rate=1e6)
    graph = gr.top_block()
    graph.connect(ends[0], blocks.throttle(8, 1e5), ends[1])
    with running(graph):
        wait_for(lambda: ends[0].status()["underruns"] and ends[1].status()["overflows"])
    assert e2e.transmitter().status()["underruns"] is None


@pytest.mark.parametrize("end", [e2e.transmitter, e2e.receiver])
def test_a_bad_sample_rate_is_refused(end):
    with pytest.raises(E2EError, match="sample_rate is 0"):
        end(sample_rate=0)
