import csv
import json
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import assert_refused, gr_e2e, turned

from e2ephy import E2EError
from e2ephy.channels.settings import ChannelSettings
from e2ephy.link.auto import auto
from e2ephy.link.modem import Transmitter
from e2ephy.loading import load
from e2ephy.measure.channel import LiveChannel
from e2ephy.measure.dvb_s2x import MODES, dvb_s2x_bits
from e2ephy.measure.link import SimulatedLink, measure_goodput
from e2ephy.model.classical import with_nearest_point_decoder
from e2ephy.studies.goodput import goodput_curves


def test_dvb_s2xs_table_rises_and_keeps_its_distance_from_shannon():
    levels, bits = np.array(MODES).T
    assert (np.diff(levels) > 0).all() and (np.diff(bits) > 0).all()
    gaps_db = levels - 10 * np.log10(2**bits - 1)
    assert gaps_db.min() > 0.9 and gaps_db.max() < 2.3
    assert [dvb_s2x_bits(db) for db in (-3, 1, 30)] == [0, 0.989, 5.901]


def test_the_count_agrees_with_the_receivers_own():
    link = SimulatedLink(ChannelSettings(esn0_db=12), 2)
    point = measure_goodput(link, 400_000)
    assert point["goodput_bits"] == pytest.approx(link.heard().figures["goodput"], rel=0.03)
    assert point["symbols"] >= 400_000 and 24 <= point["frames_good"] <= 60


def test_a_changed_byte_is_never_counted():
    link = SimulatedLink(ChannelSettings(esn0_db=12), 2)
    send = link.sender.next_frame
    link.sender.next_frame = lambda stream: send(stream ^ 1)
    with pytest.raises(E2EError, match="not the bytes that were sent"):
        measure_goodput(link, 1)


def test_a_dead_channel_delivers_nothing():
    (point,) = goodput_curves(esn0_db=-30, symbols=1000, sps=2).points
    assert point["goodput_bits_interval"] == [0, 0]


def test_a_model_that_carries_no_whole_bits_is_refused_before_any_run():
    three = with_nearest_point_decoder(load("qam4").codebook[:3], {})
    with pytest.raises(E2EError, match="power of two"):
        goodput_curves([three], symbols=1e10)


def test_the_command_reports_each_link_and_resumes(tmp_path):
    turned("qam16", 0.2).save(tmp_path / "=mine.safetensors")
    words = "evaluate auto =mine.safetensors --esn0-db 10 --sps 2 --symbols 4e5 --out . --set dc=.1"
    first = gr_e2e(words, cwd=tmp_path)
    assert first.returncode == 0, first.stderr
    assert "auto with =mine" in first.stdout and "beats DVB-S2X's table" in first.stdout
    points = json.loads((tmp_path / "results.json").read_text())["points"]
    assert [point["model"] for point in points] == ["auto", "auto with =mine"]
    assert all(2.7 < point["goodput_bits"] < point["shannon_bits"] for point in points)
    assert float(next(csv.DictReader((tmp_path / "points.csv").open()))["dvb_s2x_bits"]) == 2.856
    assert (tmp_path / "report.html").read_text().count("data:image/png") == 1
    for path in (tmp_path / "points").iterdir():
        path.write_text(json.dumps(json.loads(path.read_text()) | {"mode": "as it was kept"}))
    assert gr_e2e(words, "--resume", cwd=tmp_path).stdout.count("as it was kept") == 2


@pytest.mark.parametrize("words", ["auto --ebn0-db 3", "qam4 AUTO --live", "qam4 --symbols 9"])
def test_an_option_that_would_be_ignored_is_refused(words):
    assert_refused(gr_e2e(f"evaluate {words}"), "auto")


def test_a_live_links_framing_overhead_is_that_of_its_own_frames():
    def overhead(*arguments):
        return LiveChannel(SimpleNamespace(transmitter=Transmitter(*arguments).end.status))

    qam, data = load("qam4"), np.zeros(2**15, np.uint8)
    samples = Transmitter(qam, 2, "ldpc").next_frame(data)[0]
    assert overhead(qam, 2, "ldpc").framing_overhead == pytest.approx(1 - 30_240 / len(samples))
    assert overhead(qam, 2).framing_overhead == pytest.approx(0.09, abs=0.001)
    assert overhead(auto(), 2).framing_overhead == pytest.approx(0.03, abs=0.003)
