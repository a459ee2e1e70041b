"""What the demo says: a few lines of verdict, and its report."""

import math
from collections.abc import Iterator
from typing import Any

from e2ephy.demo.result import DemoResult
from e2ephy.report import plots
from e2ephy.report.constellations import constellations
from e2ephy.report.page import Section, page

_NAMES = {
    "learned": "Learned",
    "baseline": "64-QAM, best drive, trained decoder",
    "plain": "64-QAM, full drive, nearest point",
}
_LINKS = {
    "fixed": "Fixed 64-QAM",
    "untrained": "Adaptive, untrained",
    "learned": "Adaptive, trained",
}
_TIE = 0.015  # of the goodput; about what two counts of one link differ by


def _goodput_lines(summary: dict[str, Any]) -> list[str]:
    goodput, adaptive = summary["goodput"], summary["adaptive"]
    gain = goodput["learned"] / goodput["untrained"] - 1 if goodput["untrained"] else math.inf
    if not adaptive["adopted"]:
        change = f"The adaptive link stayed on its classical modes: {adaptive['reason']}."
    elif abs(gain) <= _TIE:
        change = "A tie: learning leaves the adaptive link's goodput as it was."
    elif gain < 0:
        change = f"A loss: the adaptive link delivers {-gain:.1%} less after learning."
    else:
        change = f"Learning adds {gain:.1%} to the adaptive link."
    headline = (
        "Goodput, in bits a symbol: {fixed:.2f} on fixed 64-QAM, {untrained:.2f} adaptive but "
        "untrained, {learned:.2f} after learning."
    )
    leakage = (
        "Leakage into the next channel (ACLR), in dB below the signal: {fixed:.1f}, "
        "{untrained:.1f} and {learned:.1f}."
    )
    return [headline.format(**goodput), leakage.format(**summary["aclr_db"]), change]


def verdict(summary: dict[str, Any]) -> list[str]:
    """Return the result in a few lines."""
    learned, baseline = summary["learned"], summary["baseline"]
    doubt = 2 * math.hypot(learned["bler_stderr"], baseline["bler_stderr"])
    if not summary["adopted"]:
        headline = f"The fixed link stayed on 64-QAM: {summary['reason']}."
    elif abs(learned["bler"] - baseline["bler"]) <= doubt:
        headline = "A tie on the fixed link: 64 learned points err as often as 64-QAM at its best."
    else:
        ratio = learned["bler"] / baseline["bler"] if baseline["bler"] else math.inf
        headline = (
            f"{'On' if ratio < 1 else 'A loss: on'} the fixed link, 64 learned points make "
            f"{ratio:.2f} times the symbol errors of 64-QAM at its best."
        )
    return [
        *_goodput_lines(summary),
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


def _goodput(summary: dict[str, Any]) -> Section:
    rows = [["Link", "Goodput, bit a symbol", "Last mode"]]
    rows += [
        [name, f"{summary['goodput'][k]:.2f}", summary["modes"][k]] for k, name in _LINKS.items()
    ]
    text = (
        "Goodput is the bytes that left the receiver once the link had settled, in bits for each "
        "symbol period. Framing, code and retransmissions count against it. The untrained link "
        "chooses among shaped QAM of up to 4,096 points, and fits its demapper to the distortion."
    )
    return Section("Goodput", text, rows)


def _spectrum(result: DemoResult) -> Section:
    links = result.adaptive.links
    emitted = {_LINKS[key]: links[key]["emitted"] for key in ("untrained", "learned")}
    text = (
        "The adaptive link's last mode before and after learning, through the simulated amplifier. "
        "The trainer sees only the receiver's noisy samples. It adopts nothing that leaks more "
        "than the untrained link, unless that keeps an adjacent-channel leakage ratio (ACLR) of "
        "30 dB."
    )
    return Section("Spectrum", text, figure=plots.spectra(emitted))


def _adaptive_points(result: DemoResult) -> Iterator[Section]:
    if trial := result.adaptive.trial:
        name = f"{trial.model.messages} learned points"
        figure = constellations({name: trial.model}, {name: trial.pooled()[1]})
        text = (
            f"The trainer chose the size, and spent {result.adaptive.training['channel_uses']:,} "
            f"channel uses. The points' GMI is {trial.rates('gmi').mean():.2f} bit a symbol."
        )
        yield Section("What the adaptive link learned", text, figure=figure)


def _errors(summary: dict[str, Any]) -> Section:
    rows = [
        ["Design", "Symbol errors", "Bit errors", "MI, bit", "GMI, bit", "Back-off, dB", "ACLR, dB"]
    ]
    for key, name in (_NAMES | ({} if summary["adopted"] else {"learned": "In use"})).items():
        each = summary[key]
        errors = f"{each['bler']:.2%} ± {1.96 * each['bler_stderr']:.2%}"
        cells = (
            "{ber:.2%}",
            "{mi_bits:.3f}",
            "{gmi_bits:.3f}",
            "{backoff_db:.1f}",
            "{aclr_db:.1f}",
        )
        rows.append([name, errors, *(cell.format(**each) for cell in cells)])
    text = (
        f"Each design sent {summary['learned']['symbols']:,} fresh symbols through the flowgraph, "
        "in frames that took turns. Errors are before the outer code, with 95% intervals."
    )
    return Section("The fixed link: errors and information", text, rows)


def _pictures(result: DemoResult) -> Iterator[Section]:
    first = "Learned" if result.training["adopted"] else "In use"
    shown = {first: result.learned, "64-QAM at its best": result.baseline}
    models = {name: trial.model for name, trial in shown.items()}
    figure = constellations(models, {name: trial.pooled()[1] for name, trial in shown.items()})
    text = (
        "Above, the points that are sent, with their message numbers. Below, what arrives and how "
        "the decoder divides it."
    )
    yield Section("Constellations and decision regions", text, figure=figure)
    if rounds := result.learned.model.origin.get("rounds"):
        steps = [{"channel_uses": 0, "rate_bits": result.plain.tally.mi.mean}, *rounds]
        measured = {name: trial.tally.mi.mean for name, trial in shown.items()}
        text = (
            "The curve starts at plain 64-QAM, and goes on with the learner's estimates from its "
            "probes. The measured rates come after the drive level was set and the decoder trained."
        )
        figure = plots.learning_curves({"Learned": steps}, measured)
        yield Section("Learning curve", text, figure=figure)


def report(result: DemoResult, channel: dict[str, Any]) -> bytes:
    """Return the report's page."""
    drives = Section(
        "64-QAM's drive level",
        "Each level had a decoder of its own, and was scored on fresh frames.",
        [
            ["Back-off, dB", *(f"{db:g}" for db in result.drives)],
            ["Symbol errors", *(f"{bler:.2%}" for bler in result.drives.values())],
        ],
    )
    settings = Section(
        "Settings",
        "These are the options of gr-e2e demo. The parts run in real time, so a second run meets "
        "other noise.",
        [["Option", "Value"], *([f"--{k.replace('_', '-')}", v] for k, v in channel.items())],
    )
    summary = result.summary()
    sections = [_goodput(summary), _spectrum(result), *_adaptive_points(result)]
    sections += [_errors(summary), *_pictures(result), drives, settings]
    return page("gr-e2e demo", verdict(summary), sections)
