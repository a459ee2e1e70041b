"""`e2ephy.compare`: error and information rates, and a verdict that cannot flatter by accident."""

import os
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from e2ephy.channels.settings import ChannelSource, channel_settings
from e2ephy.errors import E2EError
from e2ephy.loading import ModelSource, load
from e2ephy.measure.channel import Attenuator
from e2ephy.model.model import Model
from e2ephy.model.power import backoff_db
from e2ephy.studies import baselines as classics
from e2ephy.studies.limit import hard_limit, plain_qam, usual_limit
from e2ephy.studies.result import Comparison, Entry
from e2ephy.studies.rivals import Rivals
from e2ephy.studies.store import Store
from e2ephy.studies.sweep import Method, Sweep, asks_for_linearity, stages_sps
from e2ephy.studies.tables import backoff_lines
from e2ephy.transport.address import optional_address
from e2ephy.transport.client import LinkClient

MAX_LEVELS = 1000


def compare(
    models: ModelSource | Sequence[ModelSource],
    channel: ChannelSource = "awgn",
    *,
    ebn0_db: float | Sequence[float] = (),
    esn0_db: float | Sequence[float] = (),
    baselines: Sequence[str] | None = None,
    retrain: bool = False,
    endpoint: str = "",
    keys: str | os.PathLike[str] | None = None,
    attenuator: Attenuator | None = None,
    store: str | os.PathLike[str] | None = None,
    resume: bool = False,
    **method: Any,
) -> Comparison:
    """Measure `models`, and judge the first against the best of the rest and of the baselines.

    The gain is the Eb/N0 that the first model saves at the target block error rate (BLER). For M
    messages in n channel uses, behind an outer code of rate R, with Es that of full drive:

        gain_db = Eb/N0 (best rival) - Eb/N0 (first),    Eb/N0 = Es/N0 * n / (R log2 M)

    Every design keeps the same limit on its adjacent-channel leakage ratio (ACLR), and one that
    leaks more is backed off until it does.

    Args:
        models: Models, files or names. A classical design after the first becomes a baseline.
        channel: A preset's name, a YAML file or a mapping of `ChannelSettings`.
        ebn0_db, esn0_db: The levels of the sweep, (L,) in dB. With neither, it covers the target.
        baselines: Classical designs: plain, with "+dpd" for predistorted points, or with "+cfr+dpd"
            for crest-factor reduction and a memory polynomial. "auto" is all of the first model's
            size, and so is None unless there are other models or the levels are given.
        retrain: Give the first model a baseline's treatment too: its best drive and a new decoder.
        endpoint, keys: Measure on this live link instead of a simulated channel.
        attenuator: On a live link, sets the Es/N0 in dB. Without one, noise is added here.
        store: A folder for finished points, which `resume` uses again.
        **method: `errors` to count at each level (400), `max_words`, `soft_words` for MI and GMI,
            `target_bler` for the verdict (0.01), `modem` and `sps` to go through the whole modem,
            `ldpc` (a rate of the link's code, "gr-fec" or an alist file) for results behind a
            code, `seed`, and `aclr_db` for the leakage limit. That is 0 for none, and by default
            the first model's own hard limit, or 30 dB, or plain QAM's ACLR if that is less. A stage
            brings the modem and its own `sps`, and a limit on an amplifier brings the modem.

    Returns:
        A `Comparison`: an entry with L points for each design, and the `verdict`.

    Raises:
        E2EError: If a model, a setting or a level is bad; a rival breaks the first model's power
            limit; the channel needs `modem`; the leakage limit cannot be met or checked; or a live
            link is not there within 30 s.

    Example:
        Gray QPSK's bit error rate is Q(sqrt(2 Eb/N0)), which is 0.0125 at 4 dB.

        >>> (point,) = compare("qam4", ebn0_db=4, errors=10_000).entries[0].points
        >>> abs(point["ber"] - 0.0125) < 0.0005
        True
    """
    how, settings = Method(**method), channel_settings(channel)
    sources = [models] if isinstance(models, str | os.PathLike | Model) else list(models)
    by_bit, levels = checked_levels(ebn0_db, esn0_db, settings.esn0_db)
    if not sources:
        raise E2EError("there are no models to compare")
    entries = [entry_of(source) for source in sources]
    address = optional_address(endpoint, keys)
    if attenuator and not address:
        raise E2EError("only a live link takes an attenuator")
    if address and (how.modem or settings != channel_settings("awgn")):
        raise E2EError("a live link takes no simulated channel or modem")
    first, own = entries[0].model, stages_sps([e.model for e in entries], method.get("sps"))
    if baselines is None:
        baselines = ["auto"] if len(entries) == 1 and not levels else []
    is_strict = asks_for_linearity(how, settings)
    usual = classics.suitable(first, is_strict or bool(first.stage and settings.saturation))
    names = [each for name in baselines for each in (usual if name == "auto" else [name])]
    is_linearised = any(name.endswith(classics.LINEARISED) for name in names)
    if address and is_linearised:
        raise E2EError(f"a baseline with {classics.LINEARISED} needs a simulated amplifier")
    needs_modem = not address and bool(own or is_strict or is_linearised)
    how = how.model_copy(update=own | {"modem": how.modem or needs_modem})
    plain = plain_qam(first.messages, first.length, first.constraint)
    context = [how.model_dump(), settings.model_dump(), str(address), bool(attenuator)]
    points = Store(Path(store) if store else None, context, resume)
    with LinkClient(address, "trainer", 30) if address else nullcontext() as link:
        sweep = Sweep(how, settings, points, link, attenuator)
        if link:
            from e2ephy.studies.live_limit import live_limit  # PyTorch

            for stage in filter(None, (entry.model.stage for entry in entries)):
                stage.check_fits(link.transmitter().sps)
            limit = live_limit(sweep, first, plain, levels)
            how = how.model_copy(update={"sps": limit.sps})
        else:
            hard = hard_limit(how.aclr_db, first.stage, settings, how.sps)
            limit = hard or usual_limit(plain, settings, how.sps)
        entries = Rivals(sweep, by_bit, levels, limit).measure(entries, names, retrain)
        overhead = sweep.channel(None).framing_overhead
    path = "through the modem" if how.modem else "at symbol level"
    where = "a live link" if link else f"a simulated channel, {path}"
    if link and levels:
        where += ", with an attenuator" if attenuator else ", with noise added after the receiver"
    return Comparison(entries, how, settings, where, overhead, link is not None, limit)


def on_recording(
    models: Sequence[str], sent: str, received: str
) -> tuple[dict[str, Any], list[str]]:
    """Score each of `models` on a recording of its own codewords.

    Returns:
        Its `points`, as `Comparison.to_json` has them, and some lines that say how to read them.

    Raises:
        E2EError: If a file cannot be read, or `sent` does not hold a model's codewords.
    """
    from e2ephy.measure.recorded import score_recording  # SciPy's FFT and linear algebra
    from e2ephy.recording.pairs import read_capture

    loaded, capture = [(name, load(name)) for name in models], read_capture(sent, received)
    points, lines = [], ["Scored on a recording."]
    for name, model in loaded:
        figures = score_recording(model, capture).figures()
        points.append({"model": name, "ebn0_db": None, "esn0_db": None} | figures)
        lowered = [(name, backoff_db(model.codebook, model.constraint))]
        lines += backoff_lines(lowered, model.constraint)
    return {"points": points}, lines


def entry_of(source: ModelSource) -> Entry:
    """Return a user's model, named for its file."""
    model = load(source)
    if isinstance(source, Model) or model.origin.get("method") == "classical":
        return Entry(model.name, model, is_baseline=False)
    return Entry(Path(source).stem, model, is_baseline=False)


def checked_levels(ebn0_db: Any, esn0_db: Any, fixed: float | None) -> tuple[bool, list[float]]:
    """Return whether the levels are Eb/N0, and the levels: if none are given, any `fixed` one."""
    by_bit, by_symbol = (np.ravel(np.array(each, float)).tolist() for each in (ebn0_db, esn0_db))
    if by_bit and by_symbol:
        raise E2EError("give the levels as Eb/N0 or as Es/N0, not both")
    levels = by_bit or by_symbol or ([] if fixed is None else [fixed])
    if len(levels) > MAX_LEVELS or not all(-50 <= level <= 200 for level in levels):
        raise E2EError(f"expected at most {MAX_LEVELS} levels, each from -50 to 200 dB")
    return bool(by_bit), levels
