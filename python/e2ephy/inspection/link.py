"""What a link does to a signal, from a sent and a received recording."""

from pathlib import Path
from typing import Any

import numpy as np

from e2ephy.atomic import save_keeping_old
from e2ephy.learner.settings import Design
from e2ephy.recording.diagnosis import diagnose
from e2ephy.recording.equalising import Equaliser
from e2ephy.recording.pairs import read_capture

_WORTHWHILE_BITS = 0.03


def inspect_link(
    sent: str,
    received: str,
    messages: int = 64,
    design_snr_db: float | None = None,
    plot: Path | None = None,
) -> dict[str, Any]:
    """Measure a link's impairments, and forecast what learning would gain on it.

    Args:
        sent: The file that was played.
        received: The capture, which need not be aligned with it.
        messages: The size of the QAM to compare learning with.
        design_snr_db: Forecast with noise added this far below the received power.
        plot: A .png, .pdf or .svg file to draw the findings into.

    Returns:
        JSON values: the figures that docs/recordings.md lists, and `findings` as sentences.

    Raises:
        E2EError: If a file cannot be read, or the two are not of one transmission.
    """
    design = Design(messages=messages)
    capture = read_capture(sent, received, demodulate=False)
    pairs = capture.pairs
    equalised = Equaliser.fit(pairs)(pairs) if capture.kind == "waveform" else pairs.y
    diagnosis = diagnose(pairs, equalised)
    facts: dict[str, Any] = {"pairs": len(pairs.x), **diagnosis.figures}
    facts["drawn_from"] = pairs.drawn_from or None
    if capture.sample_rate:
        facts["frequency_offset_hz"] = pairs.frequency_offset * capture.sample_rate
    pairs, equalised = pairs[pairs.inner], equalised[pairs.inner]
    if plot:
        from e2ephy.report import figures, plots

        drawn = plots.link(pairs.x, pairs.y, equalised, diagnosis.curve)
        save_keeping_old(plot, figures.render(drawn, plot.suffix))
    learning, verdict = _prospects(pairs.x, equalised, design, design_snr_db)
    return facts | learning | {"findings": [*diagnosis.findings, f"Learning: {verdict}."]}


def _prospects(
    x: np.ndarray, y: np.ndarray, design: Design, design_snr_db: float | None
) -> tuple[dict[str, Any], str]:
    """Return the MI and the likely gain from learning, and what they mean for the user."""
    from e2ephy.trainer.offline import fixed_points, forecast  # PyTorch, once the files are good

    mi, gain = forecast(x, y, design, design_snr_db)
    facts = {"mi_bits": mi.bits, "mi_stderr": mi.stderr, "mi_caveat": mi.caveat}
    if (points := fixed_points(x)) is not None:
        return facts, (
            f"only {len(points)} points were sent, which can train a decoder but not move them; "
            "record 'gr-e2e probe' for that"
        )
    if not gain:
        return facts, f"{len(x)} pairs are too few to tell"
    if "against" not in gain:
        return facts, f"{design.messages} messages would carry about {gain['rate_bits']:.2f} bit"
    bits, stderr, against = gain["gain_bits"], gain["gain_stderr"], gain["against"]
    facts |= {"likely_gain_bits": bits, "likely_gain_stderr": stderr}
    if bits > max(_WORTHWHILE_BITS, 2 * stderr):
        return facts, f"worth it; about {bits:.2f} bit over {against} is predicted"
    return facts, (
        f"little to gain over {against} at this noise ({bits:+.2f} bit predicted); if the link "
        "will be noisier than this bench, say so with --design-snr-db"
    )
