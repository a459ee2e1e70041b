"""What the demo says: a few lines of verdict, and its report."""

import math
from typing import Any

from e2ephy.cli.demo_run import DemoResult
from e2ephy.evaluate import plots
from e2ephy.evaluate.report import Section, page

_NAMES = {
    "learned": "Learned",
    "baseline": "64-QAM, best drive, trained decoder",
    "plain": "64-QAM, full drive, nearest point",
}


def verdict(summary: dict[str, Any]) -> list[str]:
    """Return the result in a few lines."""
    learned, baseline = summary["learned"], summary["baseline"]
    doubt = 2 * math.hypot(learned["bler_stderr"], baseline["bler_stderr"])
    if not summary["adopted"]:
        headline = f"The link stayed on 64-QAM: {summary['reason']}."
    elif abs(learned["bler"] - baseline["bler"]) <= doubt:
        headline = "A tie: the learned link and 64-QAM at its best make as many symbol errors."
    else:
        ratio = learned["bler"] / baseline["bler"] if baseline["bler"] else math.inf
        headline = (
            f"{'The' if ratio < 1 else 'A loss: the'} learned link makes {ratio:.2f} times the "
            "symbol errors of 64-QAM at its best."
        )
    return [
        headline,
        f"Symbol errors on fresh frames: {learned['bler']:.2%} "
        f"{'learned' if summary['adopted'] else 'in use'}; {baseline['bler']:.2%} for 64-QAM, "
        f"backed off by {baseline['backoff_db']:.1f} dB, with an equally trained decoder.",
        "Air time: {learning_uses:,} channel uses to learn; {channel_uses:,} with the drive "
        "level, the decoder and the contest.".format(**summary),
        "Meanwhile {bytes:,} bytes arrived {0}, across {swaps} model swap(s); {frames_bad} "
        "frames were bad and {frames_lost} lost.".format(
            "unchanged" if summary["data_intact"] else "CHANGED", **summary
        ),
        "The channel was simulated.",
    ]


def report(result: DemoResult, channel: dict[str, Any]) -> bytes:
    """Return the report's page."""
    summary = result.summary()
    shown = {
        "Learned" if summary["adopted"] else "In use": result.learned,
        "64-QAM at its best": result.baseline,
    }
    rows = [["Design", "Symbol errors", "Bit errors", "MI, bit", "GMI, bit", "Back-off, dB"]]
    for key, name in _NAMES.items():
        each = summary[key]
        errors = f"{each['bler']:.2%} ± {1.96 * each['bler_stderr']:.2%}"
        figures = (
            f"{each['ber']:.2%}",
            f"{each['mi_bits']:.3f}",
            f"{each['gmi_bits']:.3f}",
            f"{each['backoff_db']:.1f}",
        )
        rows.append(
            [name if summary["adopted"] or key != "learned" else "In use", errors, *figures]
        )
    sections = [
        Section(
            "Errors and information",
            f"Each design sent {summary['learned']['symbols']:,} fresh symbols through the "
            "flowgraph, in frames that took turns. Errors are before the outer code, with 95% "
            "intervals.",
            rows,
        ),
        Section(
            "Constellations and decision regions",
            "Above, the points that are sent, with their message numbers. Below, what "
            "arrives and how the decoder divides it.",
            figure=plots.constellations(
                {n: t.model for n, t in shown.items()}, {n: t.pooled()[1] for n, t in shown.items()}
            ),
        ),
    ]
    if rounds := result.learned.model.origin.get("rounds"):
        rounds = [{"channel_uses": 0, "rate_bits": summary["plain"]["mi_bits"]}, *rounds]
        text = (
            "The curve starts at plain 64-QAM, and goes on with the learner's estimates from its "
            "probes. The measured rates come after the drive level was set and the decoder "
            "trained."
        )
        sections.append(
            Section(
                "Learning curve",
                text,
                figure=plots.learning_curves(
                    {"Learned": rounds}, {n: t.score().mi_bits for n, t in shown.items()}
                ),
            )
        )
    sections += [
        Section(
            "64-QAM's drive level",
            "Each level had a decoder of its own, and was scored on fresh frames.",
            [
                ["Back-off, dB", *(f"{db:g}" for db in result.drives)],
                ["Symbol errors", *(f"{e:.2%}" for e in result.drives.values())],
            ],
        ),
        Section(
            "Settings",
            "These are the options of gr-e2e demo. The parts run in real time, so a second "
            "run meets other noise.",
            [
                ["Option", "Value"],
                *([f"--{name.replace('_', '-')}", value] for name, value in channel.items()),
            ],
        ),
    ]
    return page("gr-e2e demo", verdict(summary), sections)
