"""Make the most of a codebook on a channel: a trained decoder, and the best back-off."""

from collections.abc import Callable
from dataclasses import replace

from e2ephy.learner.decoding import decoder_words, train_decoder
from e2ephy.measure.channel import Channel
from e2ephy.measure.trial import Trial
from e2ephy.model import power
from e2ephy.model.model import Model

_MOST_BACKOFF_DB = 15.5
_NEIGHBOURS_DB = 1.0, -0.5, 0.5, 1.5  # whole steps first, since they get there sooner


def with_trained_decoder(
    channel: Channel, model: Model, backoff_db: float = 0.0, seed: int = 0
) -> Trial:
    """Back `model` off by `backoff_db`, send its words, and train a new decoder on what arrives.

    Returns:
        The training words, as a trial of the new model.
    """
    codebook = power.limit(model.codebook * 10 ** (-backoff_db / 20), model.constraint)
    model = replace(model, codebook=codebook)
    (trial,) = channel.trials([model], decoder_words(model.messages) * model.length)
    messages, y = trial.pooled()
    decoder = train_decoder(codebook, codebook[messages], y, seed)
    origin = {key: value for key, value in model.origin.items() if key != "name"}
    origin |= {"backoff_db": power.backoff_db(codebook, model.constraint), "decoder_words": len(y)}
    return replace(trial, model=replace(model, decoder=decoder, origin=origin, n0=None))


def best_backoff(
    train: Callable[[float], Trial], merit: Callable[[Trial], float], step_db: float = 0.5
) -> tuple[Model, dict[float, float]]:
    """Climb from full drive to the back-off with the most `merit`.

    It ends when no level from 0.5 dB less to 1.5 dB more back-off than the best is left to try.

    Args:
        train: From a back-off in dB to what `with_trained_decoder` returns there.
        merit: Scores that, on its training words or on fresh ones. More is better.
        step_db: 0.5 or 1. Levels are its multiples, so 1 saves up to three levels' air time.

    Returns:
        The best model, and the merit at each back-off that was tried, in rising order.
    """
    models, merits, untried = {}, {}, [0.0]
    while untried:
        trial = train(db := untried[0])
        models[db], merits[db] = trial.model, merit(trial)
        best = max(merits, key=merits.__getitem__)
        near = (best + offset for offset in _NEIGHBOURS_DB if offset % step_db == 0)
        untried = [db for db in near if 0 <= db <= _MOST_BACKOFF_DB and db not in merits]
    return models[best], dict(sorted(merits.items()))
