import csv
import json
import re
import shutil

import numpy as np
import pytest
from helpers import gr_e2e, gr_e2e_json

import e2ephy
from e2ephy.channels.settings import ChannelSettings
from e2ephy.measure.outer_code import outer_code
from e2ephy.measure.theory import qam_error_rates
from e2ephy.model.classical import with_nearest_point_decoder
from e2ephy.studies import study
from e2ephy.studies.sweep import Method

QAM = e2ephy.load("qam16")


def point(model, **options):
    return e2ephy.compare(model, **options).entries[0].points[0]


def test_the_closed_forms_give_textbook_values():
    assert qam_error_rates(4, 6 + 10 * np.log10(2))[1] == pytest.approx(2.388e-3, rel=1e-3)
    assert qam_error_rates(16, 10 + 10 * np.log10(4))[1] == pytest.approx(1.754e-3, rel=1e-3)


@pytest.mark.parametrize(("messages", "esn0_db"), [(4, 13.8), (16, 21.0), (64, 27.3)])
def test_qam_matches_theory_near_one_in_a_million(messages, esn0_db):
    measured, (bler, ber) = (
        point(f"qam{messages}", esn0_db=esn0_db, errors=30),
        qam_error_rates(messages, esn0_db),
    )
    assert bler < 1.2e-6
    # Six checks at 95% would fail too often, so these are three standard errors wide.
    assert measured["bler"] == pytest.approx(bler, rel=3 / 30**0.5)
    assert measured["ber"] == pytest.approx(ber, rel=3 / 30**0.5)


def test_95_percent_intervals_cover_the_truth_95_percent_of_the_time():
    points = [
        point("qam16", esn0_db=17, errors=150, soft_words=0, seed=seed) for seed in range(500)
    ]
    for key, truth in zip(("bler_interval", "ber_interval"), qam_error_rates(16, 17), strict=True):
        assert np.mean([p[key][0] <= truth <= p[key][1] for p in points]) == pytest.approx(
            0.95, abs=0.03
        )


@pytest.mark.parametrize("path", [{}, {"modem": True, "sps": 2}, {"modem": True, "sps": 8}])
def test_qpsk_at_6_db_has_its_bit_error_rate_on_every_path(path):
    assert point("qam4", ebn0_db=6, errors=3000, **path)["ber"] == pytest.approx(2.39e-3, rel=0.1)


def test_no_frames_is_never_an_error_rate_of_zero():
    measured = point("qam4", esn0_db=-20, modem=True, sps=2)
    assert (measured["bler"], measured["words"], measured["frames_missed"] > 0) == (None, 0, True)


def test_a_model_against_itself_is_a_tie(learned):
    for model in (QAM, learned):
        assert e2ephy.compare([model, model], esn0_db=15).verdict["outcome"] == "tie"


def test_a_known_gain_is_measured_and_a_loss_is_called_a_loss():
    weaker = with_nearest_point_decoder(QAM.codebook * 10 ** (-0.5 / 20), {})
    verdict = e2ephy.compare(
        [weaker, with_nearest_point_decoder(QAM.codebook, {})], esn0_db=15
    ).verdict
    assert (verdict["outcome"], verdict["gain_db"]) == ("loss", pytest.approx(-0.5, abs=0.05))


def test_a_baseline_gets_its_decoder_and_its_predistorter():
    channel = {"saturation": 1.3, "am_pm_rad": 0.6}
    needs = {
        e.name: e.needs_db
        for e in e2ephy.compare(
            "apsk16", channel, esn0_db=18, baselines=["qam16", "qam16+dpd"], errors=100
        ).entries
    }
    assert needs["qam16+dpd"] < needs["qam16"] < needs["qam16, nearest point"]


def test_rivals_obey_the_first_models_power_limit():
    ring = e2ephy.Model(e2ephy.load("psk16").codebook, e2ephy.load("psk16").decoder, "peak")
    rival = e2ephy.compare(ring, esn0_db=20, baselines=["qam16"], errors=20).entries[1]
    assert abs(rival.model.codebook).max() < 1.001
    with pytest.raises(e2ephy.E2EError, match="peak power"):
        e2ephy.compare([ring, with_nearest_point_decoder(QAM.codebook, {})])


def test_an_impairment_that_needs_a_receiver_is_not_ignored():
    with pytest.raises(e2ephy.E2EError, match="--modem"):
        e2ephy.compare("qam4", {"frequency_offset": 0.01}, ebn0_db=6)


def test_the_ldpc_code_has_its_waterfall():
    pytest.importorskip("gnuradio.gr")
    low, high = (
        e2ephy.compare("qam4", ebn0_db=[0.5, 2.5], ldpc="gr-fec", max_words=300_000)
        .entries[0]
        .points
    )
    assert low["coded_bler"] > 0.9 and high["coded_bler"] < 0.01 < high["ber"]
    assert outer_code("gr-fec").rate == pytest.approx(0.5, abs=0.002)


@pytest.mark.parametrize(
    ("name", "rate", "levels"), [("qam4", 0.5, [0.1, 1.2]), ("qam64", "3/4", [14.2, 15.6])]
)
def test_the_links_code_has_its_waterfall_within_a_decibel_of_the_gmis_limit(name, rate, levels):
    low, high = e2ephy.compare(name, esn0_db=levels, ldpc=rate, max_words=150_000).entries[0].points
    bits = e2ephy.load(name).bits * outer_code(str(rate)).rate
    assert low["gmi_bits"] < bits < high["gmi_bits"] < bits + 0.4
    assert (low["coded_bler"], high["coded_bler"]) == (1, 0)
    assert high["esn0_db"] - high["ebn0_db"] == pytest.approx(10 * np.log10(bits))


def test_the_links_code_takes_no_silence_for_success():
    assert outer_code("1/2").failures(np.zeros((7000, 4), np.float32)).tolist() == [True]


@pytest.mark.parametrize("rate", [0, "3/0", "0,75", "75", "0.99"])
def test_a_rate_that_the_link_lacks_is_refused(rate):
    with pytest.raises(e2ephy.E2EError, match=r"expected 0\.2 to 0\.93, such as 3/4"):
        e2ephy.compare("qam4", esn0_db=3, ldpc=rate)


def test_ldpc_blocks_fare_the_same_together_as_alone():
    pytest.importorskip("gnuradio.gr")
    code = outer_code("gr-fec")
    margins = np.random.default_rng(0).normal(2.7, 5.4**0.5, (37, code.length)).astype(np.float32)
    margins[5], margins[20] = 1e6, 0  # a perfect block, and an erased one
    together = code.failures(margins.ravel()[:-1])
    assert together.tolist() == [code.failures(block)[0] for block in margins[:-1]]
    assert together[20] and not together[5] and 5 < together.sum() < 30


@pytest.mark.parametrize("text", ["", "a,b\n1,2\n3,4\n5,6\n", "2 1\n1 2\n1 1\n2\n1\n1\n1 3\n"])
def test_a_file_that_is_no_ldpc_code_is_refused(tmp_path, text):
    (tmp_path / "code").write_text(text)
    with pytest.raises(e2ephy.E2EError, match="cannot read the LDPC code"):
        outer_code(str(tmp_path / "code"))


def test_the_report_is_self_contained_and_keeps_names_as_text(learned, tmp_path):
    name = "=SUM(1)<img src=x onerror=alert(1)>$^$"
    learned.save(tmp_path / f"{name}.safetensors")
    judging = "evaluate --baseline qam16 --errors 40 --out . --min-gain-db 5"
    result = gr_e2e(judging, f"{name}.safetensors", cwd=tmp_path)
    assert result.returncode == 3, result.stderr
    page = (tmp_path / "report.html").read_text()
    assert "<img src=x" not in page and "&lt;img src=x" in page
    assert not re.search("https?://", page)
    assert page.index("95% interval") < page.index("<h2>")
    assert next(csv.DictReader((tmp_path / "points.csv").open()))["model"] == f"'{name}"
    assert json.loads((tmp_path / "results.json").read_text())["verdict"]["against"].startswith(
        "qam16"
    )
    assert (tmp_path / "errors.pdf").read_bytes().startswith(b"%PDF")


def test_the_command_sweeps_and_sets_its_status():
    points = gr_e2e_json("evaluate", "qam4", "--channel", "AWGN", "--ebn0-db", "-2:2:2,6")["points"]
    assert [p["ebn0_db"] for p in points] == [-2, 0, 2, 6]
    assert all(
        p["errors"] >= 400 and p["esn0_db"] == pytest.approx(p["ebn0_db"] + 3.01, abs=0.01)
        for p in points
    )
    assert [
        gr_e2e("evaluate", "qam4", "--ebn0-db", 6, "--max-bler", most).returncode
        for most in (0.01, 0.001)
    ] == [0, 3]


def test_a_study_is_the_same_on_a_pool_and_on_dask_and_resumes(tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    jobs = [
        study.Job(
            "awgn",
            ChannelSettings(esn0_db=5),
            {"messages": 3, "budget": 512},
            Method(seed=seed, errors=20),
        )
        for seed in (0, 1)
    ]
    rows = study.run_study(jobs, tmp_path / "pool", workers=2)
    with distributed.LocalCluster(
        host="127.0.0.1",
        n_workers=1,
        threads_per_worker=1,
        dashboard_address=None,
        worker_dashboard_address=None,
    ) as cluster:
        assert study.run_study(jobs, tmp_path / "dask", dask=cluster.scheduler_address) == rows
    shutil.move(next((tmp_path / "pool/points").iterdir()), tmp_path)
    done, run_job = [], study.run_job
    monkeypatch.setattr(study, "run_job", lambda job: done.append(job) or run_job(job))
    assert (study.run_study(jobs, tmp_path / "pool"), len(done)) == (rows, 1)
