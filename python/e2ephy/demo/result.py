"""The demo's measurement, which follows the trainer's work."""

import logging
from dataclasses import dataclass
from typing import Any

import numpy as np

from e2ephy.learner.uncertainty import standard_error
from e2ephy.loading import load
from e2ephy.model.model import Model
from e2ephy.trainer.bench import Bench, Trial
from e2ephy.transport.client import LinkClient
from e2ephy.transport.messages import Figures

_BACKOFFS_DB = np.arange(0, 12, 0.5).tolist()
_DRIVE_SYMBOLS, _FINAL_SYMBOLS = 40_000, 200_000
_COUNTS = ("swaps", "frames_good", "frames_bad", "frames_lost", "bytes")
_log = logging.getLogger("e2ephy")


def _figures(trial: Trial) -> dict[str, Any]:
    score = trial.whole
    return {
        "bler": score.bler,
        "bler_stderr": standard_error(np.array([frame.bler for frame in trial.frames])),
        "ber": trial.ber,
        "mi_bits": score.mi_bits,
        "gmi_bits": score.gmi_bits,
        "backoff_db": trial.model.origin.get("backoff_db", 0.0),
        "symbols": score.words,
    }


@dataclass(frozen=True)
class DemoResult:
    """Interleaved trials of three designs, and what the link did meanwhile."""

    learned: Trial
    baseline: Trial
    plain: Trial
    drives: dict[float, float]  # QAM's error rate at each back-off that was tried
    training: dict[str, Any]
    receiver: Figures
    data_intact: bool

    def summary(self) -> dict[str, Any]:
        """Return the figures, as JSON values."""
        return {
            **{name: _figures(getattr(self, name)) for name in ("learned", "baseline", "plain")},
            **{name: self.receiver[name] for name in _COUNTS},
            **{name: self.training[name] for name in ("adopted", "reason", "channel_uses")},
            "learning_uses": self.learned.model.origin.get("channel_uses", 0),
            "data_intact": self.data_intact,
        }


def measure(link: LinkClient, model: Model, seed: int) -> tuple[list[Trial], dict[float, float]]:
    """Give QAM its best drive and an equally trained decoder; return `DemoResult`'s first four."""
    _log.info("Finding 64-QAM's best drive level, with a trained decoder at each.")
    bench, qam = Bench(link, seed + 1), load("qam64")
    rivals, drives = {}, {}
    for backoff in _BACKOFFS_DB:
        rivals[backoff] = bench.with_trained_decoder(qam, -backoff).model
        drives[backoff] = bench.trials([rivals[backoff]], _DRIVE_SYMBOLS)[0].whole.bler
        best = min(drives, key=lambda each: drives[each])
        if backoff >= best + 1.5 or not drives[best]:
            break
    _log.info("Measuring on fresh frames.")
    return bench.trials([model, rivals[best], qam], _FINAL_SYMBOLS), drives
