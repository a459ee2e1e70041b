import numpy as np
import pytest

import e2ephy
from e2ephy.channels.settings import ChannelSettings
from e2ephy.measure.channel import ModemChannel, SymbolChannel
from e2ephy.measure.emissions import spectrum
from e2ephy.measure.theory import qam_error_rates
from e2ephy.measure.trial import Trial
from e2ephy.trainer.drive import best_backoff

QAM = e2ephy.load("qam16")


def test_a_trial_sends_the_words_asked_for_equally_often_and_counts_their_errors():
    (trial,) = SymbolChannel(ChannelSettings(esn0_db=12)).trials([QAM], 20_000)
    assert np.bincount(trial.pooled()[0]).tolist() == [1250] * 16
    assert trial.tally.blocks.mean == pytest.approx(qam_error_rates(16, 12)[0], rel=4 / 2000**0.5)


def test_missed_frames_are_left_out_of_trials_and_are_nan_in_an_exchange():
    class Lossy(ModemChannel):
        def _carry(self, frames, stages):
            return [None, *frames[1:]]

    lossy = Lossy(ChannelSettings(), 2)
    trials = lossy.trials([QAM, e2ephy.load("qam4")], 0, 3)
    assert [(len(t.received), t.tally.blocks.total) for t in trials] == [(2, 0), (3, 0)]
    assert np.isnan(lossy.exchange(np.ones((8000, 1)))).sum() == 4000
    with pytest.raises(e2ephy.E2EError, match="no frames"):
        lossy.trials([QAM], 0)


def test_the_spectrum_places_a_tone_and_keeps_its_power():
    frequencies, density = spectrum(2 * np.exp(-0.25j * np.pi * np.arange(4096)))
    assert (frequencies[density.argmax()], density.mean()) == (-0.125, pytest.approx(4))


@pytest.mark.parametrize(
    ("merit", "step_db", "best", "tried"),
    [
        (lambda db: -abs(db - 2.4), 0.5, 2.5, [0, 1, 1.5, 2, 2.5, 3, 3.5, 4]),
        (lambda db: -abs(db - 2.4), 1, 2, [0, 1, 2, 3]),
        (lambda db: db == 1.5, 0.5, 1.5, [0, 0.5, 1, 1.5, 2, 2.5, 3]),  # past a plateau
        (lambda db: db, 1, 15, list(range(16))),
    ],
)
def test_the_search_finds_the_best_back_off_and_stops(merit, step_db, best, tried):
    found, merits = best_backoff(lambda db: Trial(db, [], []), lambda t: merit(t.model), step_db)
    assert (found, list(merits)) == (best, tried)
