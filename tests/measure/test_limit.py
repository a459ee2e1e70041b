import csv
import json
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from lab import SeededLink

import e2ephy
from e2ephy.channels.settings import ChannelSettings, channel_settings
from e2ephy.channels.simulator import Simulator
from e2ephy.cli.evaluate import evaluate
from e2ephy.measure.emissions import emissions
from e2ephy.model.stage import Stage
from e2ephy.phy.frame import VERSION_1
from e2ephy.studies import comparison, study
from e2ephy.studies.cfr_dpd import best_stage, fit_cfr_dpd
from e2ephy.studies.goodput import goodput_curves
from e2ephy.studies.sweep import Method

HARD = ChannelSettings(saturation=1.2, am_pm_rad=0.5)
MEMORY = channel_settings(HARD, taps_before=[1, 0.25j, -0.1], taps_after=[1, -0.2, 0.08j])
QPSK, QUICK = e2ephy.load("qam4"), {"errors": 20, "max_words": 50_000}


def staged(model, db, sps, aclr_db=0.0):
    return replace(model, stage=replace(Stage.backoff(db, sps), aclr_db=aclr_db))


def test_a_model_that_wins_only_by_leaking_more_is_no_gain():
    polite = staged(QPSK, 3, sps=4)
    limit = emissions(polite, HARD, 4).aclr_db
    free, held = (
        e2ephy.compare([QPSK, polite], HARD, esn0_db=10, aclr_db=db, errors=100)
        for db in (0, limit)
    )
    assert free.verdict["outcome"] == "gain" and free.verdict["gain_db"] > 1.5
    assert held.verdict["outcome"] == "tie" and held.entries[0].leakage_backoff_db == 3


def test_by_default_nothing_leaks_more_than_plain_qam_unless_it_keeps_30_db():
    bpsk, plain_db = e2ephy.load("bpsk"), emissions(QPSK, HARD, 4).aclr_db
    assert emissions(bpsk, HARD, 4).aclr_db < plain_db - 1 < 29
    held, free = (e2ephy.compare(bpsk, HARD, esn0_db=5, aclr_db=db).to_json() for db in (None, 0))
    assert held["aclr_limit_db"] == pytest.approx(plain_db, abs=0.01)
    assert held["designs"][0]["aclr_db"] == pytest.approx(plain_db + 0.03, abs=0.05)
    assert held["points"][0]["bler"] > 1.3 * free["points"][0]["bler"]
    assert free["aclr_limit_db"] is None and free["designs"][0]["backoff_db"] == 0
    mild, linear = (e2ephy.compare(bpsk, {"saturation": s}, esn0_db=5) for s in (3, None))
    assert (mild.limit.aclr_db, linear.limit.aclr_db) == (30, 0)
    assert mild.entries[0].model is linear.entries[0].model is bpsk


def test_a_stage_brings_the_modem_its_sample_rate_and_its_limit_and_survives_retraining():
    model = staged(QPSK, 8, sps=5, aclr_db=35)
    result = e2ephy.compare(model, HARD, esn0_db=14, retrain=True, **QUICK)
    assert (result.method.modem, result.method.sps, result.limit.aclr_db) == (True, 5, 35)
    assert result.entries[0].model.stage.to_bytes() == model.stage.to_bytes()
    assert result.designs[0]["backoff_db"] >= 8


@pytest.mark.parametrize(
    ("models", "options", "cause"),
    [
        ([QPSK], {"aclr_db": 55}, "cannot be met.* over 49"),
        ([QPSK], {"aclr_db": 35, "sps": 2}, "cannot be checked"),
        ([staged(QPSK, 3, 2)], {"sps": 4}, "leave --sps out"),
        ([staged(QPSK, 3, 2), staged(QPSK, 3, 4)], {}, "apart"),
    ],
)
def test_what_cannot_be_compared_on_level_terms_is_refused(models, options, cause):
    for measure in e2ephy.compare, goodput_curves:
        with pytest.raises(e2ephy.E2EError, match=cause):
            measure(models, HARD, esn0_db=10, **options)


def test_an_amplifiers_filters_are_not_ignored_at_symbol_level():
    with pytest.raises(e2ephy.E2EError, match=r"taps_before.*--modem"):
        e2ephy.compare(QPSK, MEMORY, esn0_db=10)


def test_the_classical_stage_undoes_memory_from_a_noisy_late_and_turned_output():
    noisy, used = Simulator(channel_settings(MEMORY, esn0_db=28), 4), []

    def amplifier(samples):
        used.append(len(samples))
        return 30j * np.roll(noisy(samples), 77)

    model, stages = e2ephy.load("qam64"), fit_cfr_dpd(amplifier, 4)
    assert sum(used) <= 60 * 4 * VERSION_1.length
    stage = best_stage(stages, model, MEMORY, esn0_db=28, aclr_db=40)
    emitted = emissions(replace(model, stage=stage), MEMORY)
    assert emitted.aclr_db > 39.5 and emitted.power_db > -5 and stage.predistorter.lags.any()
    assert emissions(staged(model, 8, 4), MEMORY).aclr_db < 39.5


def test_the_command_holds_every_design_to_the_limit_and_reports_it(tmp_path):
    words = "qam4 --set saturation=1.2 --set am_pm_rad=.5 --aclr-db 40 --errors 20 --esn0-db 10"
    result = CliRunner().invoke(evaluate, [*words.split(), "--max-words=5e4", f"--out={tmp_path}"])
    assert result.exit_code == 0, result.output
    facts = json.loads((tmp_path / "results.json").read_text())
    first = facts["designs"][0]
    assert f"backed off by {first['leakage_backoff_db']:.2f} dB" in result.output
    assert "EVM, %" in result.output and first["leakage_backoff_db"] > 5
    assert facts["verdict"]["against"] == "qam4+cfr+dpd" and facts["verdict"]["gain_db"] < -4
    rows = list(csv.DictReader((tmp_path / "points.csv").open()))
    assert len(rows) == 4 and all(float(row["aclr_db"]) >= 40 for row in rows)
    assert all(0 < float(row[key]) < 30 for row in rows for key in ("papr_db", "evm_percent"))


def test_the_adaptive_link_radiates_within_its_limit():
    (point,) = goodput_curves(channel=HARD, esn0_db=24, aclr_db=38, symbols=2e5).points
    assert 38 - 0.2 < point["aclr_db"] < 40  # 16 frames give it to about 0.07 dB
    assert point["goodput_bits"] > 3.5 and 1 < point["evm_percent"] < 6


def test_a_study_learns_within_the_limit():
    design = {"messages": 3, "budget": 512}
    job = study.Job("hard", channel_settings(HARD, esn0_db=14), design, Method(aclr_db=36, **QUICK))
    _, row, saved = study.run_job(job)
    assert row["aclr_db"] >= row["aclr_limit_db"] == 36 and row["backoff_db"] > 3
    assert emissions(e2ephy.Model.from_bytes(saved), HARD).aclr_db > 35.5


@pytest.fixture
def live(monkeypatch):
    def compare(link, *models, **options):
        link.pairs_once = link.pairs
        monkeypatch.setattr(comparison, "LinkClient", lambda *_: link)
        return e2ephy.compare(models, endpoint="127.0.0.1:9", esn0_db=8, **QUICK, **options)

    return compare


def amplified(model, sps):
    return SeededLink(model, sps=sps, **HARD.model_dump(exclude_defaults=True), esn0_db=25)


def test_on_a_live_link_the_limit_is_kept_by_measurement(live):
    result = live(amplified("qam4", 4), "qam16", aclr_db=35)
    true_db, (design,) = emissions(result.entries[0].model, HARD).aclr_db, result.designs
    assert 35 < true_db < 37.5 and design["aclr_source"] == "measured"
    assert design["aclr_db"] == pytest.approx(true_db, abs=1)


def test_on_a_live_link_plain_qam_sets_the_default_and_is_not_backed_off(live):
    plain, loud = (live(amplified("qam4", 2), name) for name in ("qam4", "bpsk"))
    assert plain.entries[0].leakage_backoff_db == 0 < loud.entries[0].leakage_backoff_db
    assert plain.limit.aclr_db < 30 and plain.designs[0]["aclr_source"] == "predicted"


def test_a_live_links_own_hard_limit_cannot_be_lowered(live):
    result = live(amplified(staged(QPSK, 5, 4, aclr_db=34), 4), "qam16", aclr_db=0)
    assert result.limit.aclr_db == 34 < emissions(result.entries[0].model, HARD).aclr_db
