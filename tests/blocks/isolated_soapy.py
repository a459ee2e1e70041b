"""The SoapySDR flowgraphs on stand-ins. test_radios.py runs this file, with no network."""

import gc

import pytest
from gnuradio import soapy
from helpers import random_bytes, wait_for
from isolation import is_isolated
from programs import build, started

from e2ephy import E2EError

assert is_isolated()
DATA = random_bytes(150_001)


@pytest.fixture(autouse=True)
def closed_radios():
    gc.collect()


def options(text):
    return text.replace("-driver=", "-driver=stand_in_").split()


@pytest.fixture
def files(tmp_path):
    (tmp_path / "sent").write_bytes(DATA)
    yield f"--sent-file={tmp_path / 'sent'}", f"--received-file={tmp_path / 'received'}"
    assert (tmp_path / "received").read_bytes() == DATA


def wait_for_the_file(graph):
    try:
        wait_for(lambda: graph.received.nitems_read(0) == len(DATA))
    finally:
        print(graph.rx.status())


@pytest.mark.parametrize(
    "radios",
    [
        "--tx-driver=plutosdr --rx-driver=plutosdr --tx-antenna=A --rx-antenna=A_BALANCED",
        "--tx-driver=plutosdr --rx-driver=rtlsdr",
        "--tx-driver=hackrf --rx-driver=hackrf --rx-device=serial=2",
    ],
)
def test_the_link_carries_a_file(programs, address, files, radios):
    with started(programs["soapy_link"], f"--endpoint={address}", *files, *options(radios)) as link:
        wait_for_the_file(link)


@pytest.mark.parametrize(("tx", "rx"), [("hackrf", "rtlsdr"), ("plutosdr", "hackrf")])
def test_each_end_runs_alone_and_takes_a_new_gain(programs, address, files, tx, rx):
    endpoint = f"--endpoint={address}"
    listen = programs["soapy_receiver"], endpoint, files[1], *options(f"--rx-driver={rx}")
    send = programs["soapy_transmitter"], endpoint, files[0], *options(f"--tx-driver={tx}")
    with started(*listen) as receiver, started(*send) as sender:
        sender.set_tx_gain(12)
        receiver.set_rx_gain(33)
        with pytest.raises(E2EError, match="the gain is 200"):
            receiver.set_rx_gain(200)
        assert (sender.radio_sink.get_gain(0), receiver.radio_source.get_gain(0)) == (12, 33)
        wait_for_the_file(receiver)


@pytest.mark.parametrize(
    ("name", "settings", "cause"),
    [
        ("transmitter", "--tx-driver=rtlsdr", "cannot transmit"),
        ("link", "--tx-driver=hackrf --rx-driver=hackrf", "one HackRF"),
        ("transmitter", "--tx-driver=hackrf --samp-rate=2.4M", "takes 2,000,000 or 3,000,000"),
        ("receiver", "--rx-driver=rtlsdr --samp-rate=500k", "300,000 or 900,001 to 3,200,000"),
        ("receiver", "--rx-driver=rtlsdr --freq=2.4G", "24,000,000 to 1,764,000,000"),
        ("transmitter", "--tx-driver=plutosdr --freq=14M", "70,000,000 to 6,000,000,000"),
        ("transmitter", "--tx-driver=plutosdr --tx-gain=-10", "takes 0 to 89"),
        ("transmitter", "--tx-driver=hackrf --tx-antenna=TX", "has TX/RX"),
        ("receiver", "--rx-driver=hackrf --rx-device=serial=3", "cannot open"),
    ],
)
def test_what_a_radio_cannot_do_is_refused_by_name(programs, name, settings, cause):
    with pytest.raises(E2EError, match=cause):
        build(programs[f"soapy_{name}"], *options(settings))


def test_the_stand_ins_refuse_what_the_real_radios_do():
    radio = soapy.sink("driver=stand_in_hackrf", "fc32", 1, "", "", [""], [""])
    with pytest.raises(ValueError, match="Antenna"):
        radio.set_antenna(0, "")
    with pytest.raises(ValueError, match="sample rate"):
        radio.set_sample_rate(0, 2.4e6)
