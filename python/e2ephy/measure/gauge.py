"""Waveforms through a live link, and the leakage that they show."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from e2ephy.dsp.bursts import Burst, in_step
from e2ephy.dsp.predistortion import Predistorter
from e2ephy.dsp.pulse import TX_RMS
from e2ephy.measure.channel import LiveChannel
from e2ephy.measure.emissions import LEAST_SPS
from e2ephy.measure.leakage import Correlator, Leakage, Prediction
from e2ephy.model.power import limit
from e2ephy.model.stage import Stage
from e2ephy.phy.modulation import Qam, known_modulations
from e2ephy.recording.capture import Waveforms
from e2ephy.transport.client import LinkClient
from e2ephy.transport.messages import Probe

GAUSSIAN = limit(np.random.default_rng(0).normal(0, 0.5**0.5, (2**15, 2)).view(complex), "average")
"""Words (K, 1) with higher peaks than any of a link's own modes has."""

_GAIN_SYMBOLS = 512  # over which a fading path's gain is taken to hold
_PAYLOADS = 4  # that take turns, so that each comes again
_SET_FRAMES, _SETS = 32, 3  # frames that share their payloads; and the most such sets
_PRECISE_DB, _HOPELESS_DB = 0.3, 2.0
_LEAST_SNR_DB = 1.0  # of a head; an amplifier lowers the figure, so the true one is higher
_SURVEY_SYMBOLS = 15_000


Signal = tuple[np.ndarray, Stage | None]  # words (K, n) that come equally often, and their stage


def on_air(link: LinkClient) -> Signal:
    """Return what the link's data is sent with."""
    sender, model = link.transmitter(), link.current_model()
    if not (sender.is_adaptive and sender.sps):
        return model.codebook, model.stage
    words, qam = model.codebook, known_modulations().get(int(sender.figures.get("mode_model") or 0))
    if isinstance(qam, Qam):
        points, log_shares = qam.plane()
        words = points.repeat(np.rint(2**16 * np.exp(log_shares)).astype(int))[:, None]
    stage = model.stage if sender.figures.get("mode_staged") else None
    if backoff_db := -(sender.figures.get("mode_drive_db") or 0):
        stage = (stage or Stage.backoff(0, sender.sps)).backed_off(backoff_db)
    return words, stage


def small_gain(stage: Stage | None) -> float:
    """Return the gain of `stage` on small signals, or 1 if that is more."""
    return min(stage.gain, 1.0) if stage else 1.0


class Analyser:
    """Reads the waveforms of the modem's frames at `sps`, from a link or from files."""

    def __init__(self, sps: int) -> None:
        self.sps = sps

    def bursts(self, waveforms: Waveforms, predistorter: Predistorter) -> list[Burst]:
        """Return `in_step` of each frame."""
        return [in_step(*each, predistorter, _GAIN_SYMBOLS * self.sps) for each in waveforms]

    def correlated(
        self, waveforms: Waveforms, stage: Stage | None, onto: Correlator | None = None
    ) -> Correlator:
        """Add `waveforms`, which went through `stage`, `onto` a correlator or a new one."""
        predistorter = Predistorter.memoryless(np.full(2, 3.5 * TX_RMS * small_gain(stage)))
        if stage and stage.predistorts:
            predistorter = stage.predistorter
        correlator = onto or Correlator(predistorter, self.sps)
        for burst in self.bursts(waveforms, predistorter):
            correlator.add(burst)
        return correlator


class Gauge(Analyser):
    """Sees a link as it is now; make another when it may have changed.

    Args:
        stage: The one that probes go through if they are not to measure another.
    """

    def __init__(self, link: LinkClient, seed: int, stage: Stage | None = None) -> None:
        self._link, self._stage = link, stage
        self._channel = LiveChannel(link, seed=seed, sift=True)
        self._surveys: dict[Stage | None, np.ndarray] = {}
        self._snr_db = -math.inf
        super().__init__(link.transmitter().sps or 0)

    def payloads(self, words: np.ndarray, count: int) -> np.ndarray:
        """Return so many probe frames of random rows of `words` (K, n)."""
        shape = count, self._channel.words(words.shape[1])
        return self._channel.rng.choice(words, shape).reshape(count, -1)

    def waveforms(self, payloads: np.ndarray, stage: Stage | None) -> Waveforms:
        """Send each of `payloads` twice, through `stage`. An older release's ends give none."""
        probes = [Probe.of(each, stage, waveform=True) for each in payloads] * 2
        pairs = self._link.pairs(probes)
        return [(pair.waveforms[0], pair.waveforms[1]) for pair in pairs if pair.samples]

    @cached_property
    def first(self) -> Waveforms:
        """A few frames of Gaussian symbols, if the receiver sees the neighbouring channels."""
        if self.sps < LEAST_SPS:
            return []
        waveforms = self.waveforms(self.payloads(GAUSSIAN, 2), self._stage)
        return waveforms if waveforms and self.correlated(waveforms, self._stage).is_flat else []

    def _would_arrive(self, stage: Stage | None) -> bool:
        """Return whether frames through `stage` would be found, by the best SNR seen so far."""
        if receiver := self._link.state.receiver:
            self._snr_db = max(self._snr_db, receiver.figures.get("snr_db") or -math.inf)
        gain = small_gain(stage) / small_gain(self._stage)
        return gain > 0.7 or self._snr_db + 20 * math.log10(gain) > _LEAST_SNR_DB

    def leakage(
        self,
        words: np.ndarray,
        stage: Stage | None,
        suffices: Callable[[Leakage], bool] = lambda _: False,
    ) -> Leakage:
        """Return the leakage of random rows of `words` (K, n) through `stage`.

        It is measured until it is good to 0.3 dB, or `suffices`, in at most 96 frames. Where that
        cannot be done it is predicted, as if the stage only lowered the level. It is NaN if the
        stage is too quiet for frames to be found.
        """
        if not self._would_arrive(stage):
            return Leakage(math.nan)
        if not self.first:
            # Near full drive one survey serves, and its errors are then the same for all.
            surveyed = stage if self._stage or small_gain(stage) < 0.5 else None
            x, y = self.survey(surveyed)
            return Prediction(x * small_gain(surveyed), y)(words, small_gain(stage))
        correlator = None
        for frames in range(0, _SETS * _SET_FRAMES, 2 * _PAYLOADS):
            if not frames % _SET_FRAMES:
                payloads = self.payloads(words, _PAYLOADS)
            correlator = self.correlated(self.waveforms(payloads, stage), stage, correlator)
            found = correlator.leakage(doubting := frames + 2 * _PAYLOADS < _SET_FRAMES)
            is_hopeless = found.stderr_db > _HOPELESS_DB and not doubting
            if found.stderr_db < _PRECISE_DB or suffices(found) or is_hopeless:
                break
        return found

    def survey(self, stage: Stage | None) -> tuple[np.ndarray, np.ndarray]:
        """Return Gaussian words (N, 1), and what arrives of them through `stage`."""
        x = limit(GAUSSIAN[:_SURVEY_SYMBOLS], "average")
        if stage not in self._surveys:
            self._surveys[stage] = self._channel.exchange(x, stage)
        return x, self._surveys[stage]
