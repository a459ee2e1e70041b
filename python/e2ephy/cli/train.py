"""`gr-e2e train`."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from e2ephy.atomic import prepare_output, save_keeping_old
from e2ephy.cli import options
from e2ephy.cli.options import COUNT, FILE, NUMBER, choice
from e2ephy.cli.output import print_json
from e2ephy.errors import E2EError

if TYPE_CHECKING:
    from e2ephy.model.model import Model

_LIVE_ONLY = (
    "endpoint",
    "keys",
    "budget",
    "once",
    "watch_seconds",
    "checkpoint",
    "log",
    "timeout",
)
_FILES_ONLY = ("holdout", "start")


@click.command()
@click.option(
    "--sent", multiple=True, metavar="FILE", help="What was sent. Repeat it for each round."
)
@click.option("--received", multiple=True, metavar="FILE", help="What arrived. Repeat it likewise.")
@click.option("--recording", multiple=True, metavar="FILE", help="Pairs from 'collect --record'.")
@click.option("--out", type=FILE, help="Save the model here. A file that is there is kept aside.")
@click.option("--messages", type=COUNT, help="M. By default, the link's own; from files, 64.")
@click.option(
    "--length",
    type=COUNT,
    help="n, the channel uses of one message. By default, the link's own, or 1.",
)
@click.option(
    "--objective",
    type=choice("mi", "gmi"),
    help="Information in words or in bits. By default mi, but gmi on a live link that needs a "
    "code.",
)
@options.constraint_option
@click.option("--design-snr-db", type=NUMBER, help="Add noise this far below the received power.")
@click.option(
    "--method",
    type=choice("mine", "density"),
    default="mine",
    help="Learn by a neural estimate of MI, or by fitting a density, which needs less air time.",
)
@click.option("--bound", default="infonce", help="infonce, dv, nwj, smile, or file.py:name.")
@click.option("--critic", default="mixture", help="mixture, paper, or file.py:name.")
@click.option("--encoder", default="table", help="table, dense, or file.py:name.")
@click.option("--penalty", help="file.py:name of a function whose bits are taken off the rate.")
@click.option("--device", default="cpu", help="cpu or cuda.")
@options.seed_option
@click.option(
    "--holdout",
    type=NUMBER,
    default=0.4,
    help="Files: the share at the end that is only for testing.",
)
@click.option("--start", metavar="MODEL", help="Files: the model of the round before.")
@options.link_options
@click.option(
    "--aclr-db",
    type=NUMBER,
    help="A hard limit on leakage into the next channel. Without it, a design leaks no more than "
    "the starting model, or from files than QAM, unless it keeps 30 dB.",
)
@click.option(
    "--budget",
    type=COUNT,
    help="Live: the most channel uses to learn from. By default 43,008, or 336 for each message.",
)
@click.option(
    "--once", is_flag=True, help="Live: stop after one attempt, instead of watching for drift."
)
@click.option("--watch-seconds", type=NUMBER, default=2, help="Live: how often to check for drift.")
@click.option("--checkpoint", type=FILE, help="Live: keep the pairs here, and resume from them.")
@click.option("--log", type=FILE, help="Live: append each event to this JSON Lines file.")
@click.option(
    "--timeout", type=NUMBER, help="Live: give up after waiting this many seconds for the link."
)
@options.json_option
@options.config_option
def train(
    sent: tuple[str, ...],
    received: tuple[str, ...],
    recording: tuple[str, ...],
    out: Path | None,
    as_json: bool,
    **values: Any,
) -> None:
    """Learn a model, on a live link or from files.

    On a live link it publishes each model that beats the one in use, and runs until Ctrl-C. For
    files, see 'gr-e2e inspect --help'.
    """
    if len(sent) != len(received):
        raise E2EError(
            f"--sent is given {len(sent)} time(s) and --received {len(received)}; they come "
            "in pairs"
        )
    files = [*zip(sent, received, strict=True), *zip(recording, recording, strict=True)]
    if files:
        options.refuse(_LIVE_ONLY, "is only for learning on a live link")
    else:
        options.refuse(_FILES_ONLY, "is only for learning from files")
    choices = _choices(values)
    if out:
        if out.suffix.lower() != ".safetensors":
            raise E2EError(
                f"--out is {out}; a model's name ends in .safetensors ('gr-e2e export' writes "
                "other formats)"
            )
        prepare_output(out)
    if not files:
        from e2ephy.cli.train_live import train_live

        with suppress(*() if values["once"] else (KeyboardInterrupt,)):
            train_live(choices, values, out, as_json)
    elif out:
        from e2ephy.trainer.files import train_from_files

        settings = {name: values[name] for name in (*_FILES_ONLY, "design_snr_db", "aclr_db")}
        model = train_from_files(files, **choices | settings)
        save_keeping_old(out, model.to_bytes())
        _report(model, out, as_json)
    else:
        raise E2EError("learning from files needs --out, such as --out model.safetensors")


def _choices(values: dict[str, Any]) -> dict[str, Any]:
    """Return the fields of `Design` that were given, with a user's parts loaded and tried."""
    from e2ephy.learner.settings import BUILT_IN, Design

    choices = {name: values[name] for name in Design.model_fields if values.get(name) is not None}
    own = [name for name in BUILT_IN if ":" in choices[name]] + ["penalty"] * ("penalty" in choices)
    choices |= {name: choices[name].lower() for name in BUILT_IN if name not in own}
    if own:
        from e2ephy.learner.parts import check_parts, load_part  # PyTorch

        choices |= {name: load_part(choices[name]) for name in own}
        check_parts(Design(**choices))
    Design(**choices)
    return choices


def _report(model: "Model", out: Path, as_json: bool) -> None:
    """Print the held-out figures in the origin of a model that was learned from files."""
    from e2ephy.measure.leakage import Leakage

    origin, messages = model.origin, model.messages
    facts = {
        key: origin.get(key) for key in ("held_out", "predicted", "backoff_db", "note", "leakage")
    }
    findings = origin.get("findings", [])
    if as_json:
        print_json({"model": str(out), "messages": messages, **facts, "findings": findings})
        return
    figures = origin["held_out"] | (facts["predicted"] or {})
    caveat = " ({caveat})" if figures["caveat"] else ""
    lines = [
        "Held-out MI of the recorded signal: {mi_bits:.3f} ± {mi_stderr:.3f} bit, on "
        "{pairs:,} pairs" + f"{caveat}."
    ]
    if facts["predicted"]:
        lines.append("Predicted rate of the model: {rate_bits:.3f} ± {rate_stderr:.3f} bit.")
    else:
        lines.append("{note}")
    if "errors" in figures:
        lines.append("Held-out symbol errors: {errors} of {pairs:,} ({bler:.2g}).")
    if "against" in figures:
        lines.append(
            "Predicted gain over {against} at its best drive: {gain_bits:+.3f} ± "
            "{gain_stderr:.3f} bit. It is not measured until the model has been on the link."
        )
    for name, found in (facts["leakage"] or {}).items():
        lines.append(f"The {name}: {Leakage(**found)}.")
    if not facts["leakage"]:
        lines.append(
            "Leakage is not checked: the pairs are not known to be from the modem's pulse."
        )
    for finding in findings:
        click.echo(finding)
    click.echo("\n".join(lines).format(note=facts["note"], **figures))
    click.echo(f"Saved {messages} messages{' and a stage' if model.stage else ''} to {out}.")
