"""`gr-e2e train`."""

import logging
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from e2ephy.cli import options
from e2ephy.cli.options import COUNT, FILE, NUMBER, choice, print_json, save_keeping_old
from e2ephy.errors import E2EError

if TYPE_CHECKING:
    from e2ephy.model.model import Model

_LIVE_ONLY = ("endpoint", "keys", "budget", "once", "watch_seconds", "checkpoint", "log", "timeout")
_FILES_ONLY = ("holdout", "start")
_log = logging.getLogger("e2ephy")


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
@click.option("--constraint", type=choice("average", "codeword", "peak"), default="average")
@click.option("--design-snr-db", type=NUMBER, help="Add noise this far below the received power.")
@click.option(
    "--bound", type=choice("dv", "nwj", "infonce", "smile"), default="dv", help="The MI bound."
)
@click.option("--critic", type=choice("mixture", "paper"), default="mixture")
@click.option("--encoder", type=choice("table", "dense"), default="table")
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
    "--budget", type=COUNT, default=43_008, help="Live: the most channel uses to learn from."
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
@click.pass_context
def train(
    ctx: click.Context,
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
    from e2ephy.train.settings import Design

    if len(sent) != len(received):
        raise E2EError(
            f"--sent is given {len(sent)} time(s) and --received {len(received)}; they come "
            "in pairs"
        )
    files = [*zip(sent, received, strict=True), *zip(recording, recording, strict=True)]
    for name in _LIVE_ONLY if files else _FILES_ONLY:
        if ctx.get_parameter_source(name) == click.core.ParameterSource.COMMANDLINE:
            raise E2EError(
                f"--{name.replace('_', '-')} is only for learning "
                f"{'on a live link' if files else 'from files'}"
            )
    choices = {name: values[name] for name in Design.model_fields if values.get(name) is not None}
    Design(**choices)
    if files and not out:
        raise E2EError("learning from files needs --out, such as --out model.safetensors")
    if out:
        if out.suffix.lower() != ".safetensors":
            raise E2EError(
                f"--out is {out}; a model's name ends in .safetensors ('gr-e2e export' writes "
                "other formats)"
            )
        options.prepare_output(out)
    if files and out:
        _report(_from_files(files, choices, values, out), out, as_json)
    else:
        with suppress(*() if values["once"] else (KeyboardInterrupt,)):
            _live(choices, values, out, as_json)


def _from_files(
    files: list[tuple[str, str]], choices: dict[str, Any], values: dict[str, Any], out: Path
) -> "Model":
    from e2ephy.loading import load
    from e2ephy.recording.pairs import read_capture

    start = load(values["start"]) if values["start"] else None
    captures = [read_capture(sent, received) for sent, received in files]
    for capture in captures:
        _log.info(
            "%s: %d pairs; %d dropped as not finite.",
            capture.name,
            len(capture.pairs.x),
            capture.pairs.dropped,
        )

    from e2ephy.train.offline import learn_offline, prepare
    from e2ephy.train.settings import Design

    design = Design(
        **({"messages": start.messages, "length": start.length} if start else {}) | choices
    )
    data = prepare(captures, values["holdout"], values["design_snr_db"], design.seed)
    origin = {
        "recordings": [capture.name for capture in captures],
        "design_snr_db": values["design_snr_db"],
    }
    model = learn_offline(data, design, origin, start)
    save_keeping_old(out, model.to_bytes())
    return model


def _report(model: "Model", out: Path, as_json: bool) -> None:
    facts = {key: model.origin.get(key) for key in ("held_out", "predicted", "backoff_db", "note")}
    if as_json:
        print_json({"model": str(out), "messages": model.messages, **facts})
        return
    held, predicted = model.origin["held_out"], facts["predicted"]
    caveat = f" ({held['caveat']})" if held["caveat"] else ""
    click.echo(
        "Held-out MI of the recorded signal: {mi_bits:.3f} ± {mi_stderr:.3f} bit, on "
        "{pairs:,} pairs".format(**held)
        + f"{caveat}."
    )
    if predicted:
        click.echo(
            "Predicted rate of the model: {rate_bits:.3f} ± {rate_stderr:.3f} bit.".format(
                **predicted
            )
        )
        if "against" in predicted:
            click.echo(
                "Predicted gain over {against} at its best drive: {gain_bits:+.3f} ± "
                "{gain_stderr:.3f} bit. It is not measured until the model has been on the "
                "link.".format(**predicted)
            )
    else:
        click.echo(
            f"{facts['note']}\nHeld-out symbol errors: {held['errors']} of {held['pairs']:,} "
            f"({held['bler']:.2g})."
        )
    click.echo(f"Saved {model.messages} messages to {out}.")


def _live(choices: dict[str, Any], values: dict[str, Any], out: Path | None, as_json: bool) -> None:
    from e2ephy.cli.watching import watching
    from e2ephy.transport.address import Address
    from e2ephy.transport.client import LinkClient

    address = Address.parse(values["endpoint"], values["keys"])

    from e2ephy.train.live import LiveSettings, LiveTrainer, Outcome

    settings = LiveSettings(**{name: values[name] for name in LiveSettings.model_fields})

    def report(outcome: Outcome) -> None:
        if out:
            save_keeping_old(out, outcome.model.to_bytes())
        if as_json:
            facts = {
                "adopted": outcome.adopted,
                "model": outcome.model.name,
                "reason": outcome.reason,
            }
            print_json(facts | {"channel_uses": link.channel_uses})
        _log.info(
            "%s model %s: %s.",
            "Published" if outcome.adopted else "Kept",
            outcome.model.name,
            outcome.reason,
        )

    with (
        LinkClient(address, "trainer", values["timeout"] or float("inf")) as link,
        watching(link, values["log"]),
    ):
        trainer = LiveTrainer(link, choices, settings)
        if values["once"]:
            report(trainer.improve())
        else:
            trainer.run(report)
