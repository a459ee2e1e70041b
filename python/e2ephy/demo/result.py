"""The demo's measurement, which follows the trainer's work."""

import logging
from dataclasses import dataclass
from typing import Any

import numpy as np

from e2ephy.learner.uncertainty import standard_error
from e2ephy.link.auto import is_auto
from e2ephy.loading import load
from e2ephy.measure.channel import LiveChannel
from e2ephy.measure.trial import Trial
from e2ephy.trainer.drive import best_backoff, with_trained_decoder
from e2ephy.transport.client import LinkClient
from e2ephy.transport.messages import Figures

_DRIVE_SYMBOLS, _FINAL_SYMBOLS = 40_000, 200_000
_COUNTS = ("swaps", "frames_good", "frames_bad", "frames_lost", "bytes")
_TRAINING = ("adopted", "reason", "channel_uses")
_log = logging.getLogger("e2ephy")


def _figures(trial: Trial, aclr_db: float) -> dict[str, Any]:
    figures, errors = trial.tally.figures(), trial.tally.blocks
    return {key: figures[key] for key in ("bler", "ber", "mi_bits", "gmi_bits")} | {
        "bler_stderr": standard_error(np.divide(errors.totals, errors.sizes)),
        "backoff_db": trial.model.origin.get("backoff_db", 0.0),
        "aclr_db": aclr_db,
        "symbols": errors.size,
    }


@dataclass(frozen=True)
class Adaptive:
    """The adaptive link's part.

    Attributes:
        links: The `goodput`, `mode` and `emitted` of the "fixed", "untrained" and "learned" links.
        training: The trainer's JSON.
        trial: Of the model that the trainer published, if it did.
    """

    links: dict[str, dict[str, Any]]
    training: dict[str, Any]
    trial: Trial | None


@dataclass(frozen=True)
class DemoResult:
    """Interleaved trials of three designs on the fixed link, what it did, and the other link."""

    learned: Trial
    baseline: Trial
    plain: Trial
    aclrs_db: list[float]  # of those three, through the simulated amplifier
    drives: dict[float, float]  # QAM's error rate at each back-off that was tried
    training: dict[str, Any]
    receiver: Figures
    data_intact: bool
    adaptive: Adaptive

    def summary(self) -> dict[str, Any]:
        """Return the figures, as JSON values."""
        links, coaching = self.adaptive.links, self.adaptive.training
        designs = zip(("learned", "baseline", "plain"), self.aclrs_db, strict=True)
        return {
            "goodput": {name: link["goodput"] for name, link in links.items()},
            "modes": {name: link["mode"] for name, link in links.items()},
            "adaptive": {"model": None} | {name: coaching[name] for name in _TRAINING},
            "aclr_db": {name: link["emitted"].aclr_db for name, link in links.items()},
            **{name: _figures(getattr(self, name), aclr_db) for name, aclr_db in designs},
            **{name: self.receiver[name] for name in _COUNTS},
            **{name: self.training[name] for name in _TRAINING},
            "learning_uses": self.learned.model.origin.get("channel_uses", 0),
            "data_intact": self.data_intact,
        }


def measure(link: LinkClient, seed: int) -> tuple[list[Trial], dict[float, float]]:
    """Give QAM its best drive and an equally trained decoder; return its trials and drives."""
    _log.info("Fixed link: finding 64-QAM's best drive level, with a trained decoder at each.")
    model, qam, channel = link.current_model(), load("qam64"), LiveChannel(link, seed=seed + 2)
    rival, merits = best_backoff(
        lambda db: with_trained_decoder(channel, qam, db, seed + 1),
        lambda training: -channel.trials([training.model], _DRIVE_SYMBOLS)[0].tally.blocks.mean,
    )
    _log.info("Fixed link: measuring on fresh frames.")
    drives = {db: -merit for db, merit in merits.items()}
    return channel.trials([model, rival, qam], _FINAL_SYMBOLS), drives


def sample(link: LinkClient, seed: int) -> Trial | None:
    """Return a few frames of the model that was published on an adaptive link, if one was."""
    model = link.current_model()
    return None if is_auto(model) else LiveChannel(link, seed=seed + 2).trials([model], 15_000)[0]
