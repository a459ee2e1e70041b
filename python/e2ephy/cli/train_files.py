"""`gr-e2e train` on recordings."""

import logging
from pathlib import Path
from typing import Any

import click

from e2ephy.cli.output import print_json, save_keeping_old
from e2ephy.learner.settings import Design
from e2ephy.loading import load
from e2ephy.model.model import Model
from e2ephy.recording.pairs import read_capture

_log = logging.getLogger("e2ephy")


def train_from_files(
    files: list[tuple[str, str]], choices: dict[str, Any], values: dict[str, Any], out: Path
) -> Model:
    """Learn from sent and received `files`, given fields of `Design` and the other options."""
    start = load(values["start"]) if values["start"] else None
    size = {"messages": start.messages, "length": start.length} if start else {}
    design, snr_db = Design(**size | choices), values["design_snr_db"]
    captures = [read_capture(sent, received) for sent, received in files]
    for capture in captures:
        pairs = capture.pairs
        drawn = f", drawn from all over {pairs.drawn_from} samples" if pairs.drawn_from else ""
        counts = len(pairs.x), drawn, pairs.dropped
        _log.info("%s: %d pairs%s; %d dropped as not finite.", capture.name, *counts)

    from e2ephy.trainer.offline import learn_offline, prepare  # PyTorch, once the files are good

    data = prepare(captures, values["holdout"], snr_db, design.seed)
    origin = {"recordings": [capture.name for capture in captures], "design_snr_db": snr_db}
    model = learn_offline(data, design, origin, start)
    save_keeping_old(out, model.to_bytes())
    return model


def report(model: Model, out: Path, as_json: bool) -> None:
    """Print the held-out figures of a model from `train_from_files`."""
    facts = {key: model.origin.get(key) for key in ("held_out", "predicted", "backoff_db", "note")}
    findings = model.origin.get("findings", [])
    if as_json:
        print_json({"model": str(out), "messages": model.messages, **facts, "findings": findings})
        return
    figures = model.origin["held_out"] | (facts["predicted"] or {})
    caveat = " ({caveat})" if figures["caveat"] else ""
    lines = [
        "Held-out MI of the recorded signal: {mi_bits:.3f} ± {mi_stderr:.3f} bit, on "
        "{pairs:,} pairs" + f"{caveat}."
    ]
    if facts["predicted"]:
        lines.append("Predicted rate of the model: {rate_bits:.3f} ± {rate_stderr:.3f} bit.")
    else:
        lines += ["{note}", "Held-out symbol errors: {errors} of {pairs:,} ({bler:.2g})."]
    if "against" in figures:
        lines.append(
            "Predicted gain over {against} at its best drive: {gain_bits:+.3f} ± "
            "{gain_stderr:.3f} bit. It is not measured until the model has been on the link."
        )
    for finding in findings:
        click.echo(finding)
    click.echo("\n".join(lines).format(note=facts["note"], **figures))
    click.echo(f"Saved {model.messages} messages to {out}.")
