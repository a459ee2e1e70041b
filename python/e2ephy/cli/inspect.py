"""`gr-e2e inspect`."""

from pathlib import Path
from typing import Any

import click

from e2ephy.cli import options
from e2ephy.cli.options import COUNT, FILE, NUMBER, print_json, save_keeping_old
from e2ephy.errors import E2EError

_WORTHWHILE_BITS = 0.03


@click.command()
@click.argument("file", required=False)
@click.option("--sent", metavar="FILE", help="What was sent.")
@click.option("--received", metavar="FILE", help="What arrived.")
@click.option(
    "--messages", type=COUNT, default=64, help="The size of the QAM to compare learning with."
)
@click.option("--design-snr-db", type=NUMBER, help="Forecast the gain with this much noise added.")
@click.option("--plot", type=FILE, help="Draw the findings into this .png, .pdf or .svg file.")
@options.json_option
@options.config_option
def inspect(
    file: str | None,
    sent: str | None,
    received: str | None,
    messages: int,
    design_snr_db: float | None,
    plot: Path | None,
    as_json: bool,
) -> None:
    """Say what a link does to a signal, or what is in one FILE: a model or a recording.

    Recordings may be SigMF, .cf32, .ci16, .ci8, .cu8, .npy, .npz, .mat or .csv, and need not be
    aligned. After a colon, name a file's variable, column, I and Q columns or sample type, as in
    capture.mat:rx, both.csv:2,3 or capture.bin:ci16.
    """
    if (sent is None) != (received is None) or (file is None) == (sent is None):
        raise E2EError("give either one FILE, or both --sent and --received")
    if plot:
        from e2ephy.evaluate.figures import check_format

        check_format(plot)
        options.prepare_output(plot)
    if sent and received:
        facts = _link(sent, received, messages, design_snr_db, plot)
    else:
        facts = _one_file(str(file), plot)
    if as_json:
        print_json(facts)
        return
    findings = facts.pop("findings", [])
    for name, value in facts.items():
        if name == "codebook":
            click.echo(
                "\n".join(
                    f"{m:6}  " + " ".join(f"{v:+.4f}" for v in row) for m, row in enumerate(value)
                )
            )
        elif value is not None:
            click.echo(f"{name:22}{format(value, '.4g') if isinstance(value, float) else value}")
    click.echo("".join(f"\n- {finding}" for finding in findings))


def _link(
    sent: str, received: str, messages: int, design_snr_db: float | None, plot: Path | None
) -> dict[str, Any]:
    from e2ephy.recording.diagnosis import diagnose
    from e2ephy.recording.equalising import Equaliser
    from e2ephy.recording.pairs import read_capture

    capture = read_capture(sent, received, demodulate=False)
    pairs = capture.pairs
    equalised = Equaliser.fit(pairs)(pairs) if capture.kind == "waveform" else pairs.y
    diagnosis = diagnose(pairs, equalised)
    facts: dict[str, Any] = {"pairs": len(pairs.x), **diagnosis.figures}
    if capture.sample_rate:
        facts["frequency_offset_hz"] = pairs.frequency_offset * capture.sample_rate
    if plot:
        from e2ephy.evaluate import figures, plots

        drawn = plots.link(pairs.x, pairs.y, equalised, diagnosis.curve)
        save_keeping_old(plot, figures.render(drawn, plot.suffix))
    learning, advice = _prospects(pairs.x, equalised, messages, design_snr_db)
    return facts | learning | {"findings": [*diagnosis.findings, advice]}


def _prospects(
    x: Any, y: Any, messages: int, design_snr_db: float | None
) -> tuple[dict[str, Any], str]:
    """Return the MI and the likely gain from learning, and what they mean for the user."""
    from e2ephy.train.offline import fixed_points, forecast
    from e2ephy.train.settings import Design

    information, gain = forecast(x, y, Design(messages=messages), design_snr_db)
    facts = {
        "mi_bits": information.bits,
        "mi_stderr": information.stderr,
        "mi_caveat": information.caveat,
    }
    if (points := fixed_points(x)) is not None:
        return (
            facts,
            f"Learning: only {len(points)} points were sent, which can train a decoder but "
            "not move them; record 'gr-e2e probe' for that.",
        )
    if not gain:
        return facts, f"Learning: {len(x)} pairs are too few to tell."
    if "against" not in gain:
        return (
            facts,
            f"Learning: {messages} messages would carry about {gain['rate_bits']:.2f} bit.",
        )
    facts |= {"likely_gain_bits": gain["gain_bits"], "likely_gain_stderr": gain["gain_stderr"]}
    if gain["gain_bits"] > max(_WORTHWHILE_BITS, 2 * gain["gain_stderr"]):
        return (
            facts,
            "Learning: worth it; about {gain_bits:.2f} bit over {against} is predicted.".format(
                **gain
            ),
        )
    return facts, (
        "Learning: little to gain over {against} at this noise ({gain_bits:+.2f} bit predicted); "
        "if the link will be noisier than this bench, say so with --design-snr-db.".format(**gain)
    )


def _one_file(file: str, plot: Path | None) -> dict[str, Any]:
    from e2ephy.evaluate.geometry import describe
    from e2ephy.loading import load
    from e2ephy.model.model import MAX_MESSAGES
    from e2ephy.recording.opening import open_contents, reading, split_choice

    try:
        path, choice = split_choice(file)
    except E2EError:
        path = None
    if path and path.suffix.lower() not in (".safetensors", ".json"):
        with reading(path):
            contents, _ = open_contents(path, choice)
        if max(c.size for c in contents.columns) > MAX_MESSAGES or contents.facts:
            if plot:
                raise E2EError("--plot needs a model, or both --sent and --received")
            series = [
                f"{c.name}: {c.size} {'complex' if c.is_complex else 'real'} values"
                for c in contents.columns
            ]
            return {
                "series": series,
                "iq_signals": [s.name for s in contents.signals()],
                **contents.facts,
            }
    model = load(file)
    if plot:
        from e2ephy.evaluate import figures, plots

        save_keeping_old(
            plot, figures.render(plots.constellations({model.name: model}), plot.suffix)
        )
    return describe(model)
