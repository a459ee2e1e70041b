"""The demo: a fixed link of 64 points and an adaptive one, side by side on equal channels."""

import logging
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from e2ephy.atomic import prepare_output, save_keeping_old
from e2ephy.channels.settings import ChannelSettings
from e2ephy.demo.parts import Parts
from e2ephy.errors import E2EError
from e2ephy.host import companion
from e2ephy.measure.emissions import drawn_payloads, emissions, emissions_of, frames_of
from e2ephy.measure.link import MOST_SPELLS, SETTLE_SYMBOLS, failed_frames
from e2ephy.transport.address import Address

if TYPE_CHECKING:
    from e2ephy.demo.result import DemoResult

_SPS = 4  # the flowgraph's
_MARK = 16  # bytes that place a stretch of the received data
# In 160 frames, one that fails moves the count by 0.6%. The fixed link seldom loses any.
_ADAPTIVE_SYMBOLS, _FIXED_SYMBOLS = 2_500_000, 750_000
_log = logging.getLogger("e2ephy")


def in_order(received: bytes, sent: bytes) -> bool:
    """Return whether `received` is `sent`, less any stretches that were lost."""
    place = done = 0
    while done < len(received):
        place = sent.find(received[done : done + _MARK], place)
        if place < 0:
            return False
        size = min(len(received) - done, len(sent) - place)
        came = np.frombuffer(received, np.uint8, size, done)
        differs = came != np.frombuffer(sent, np.uint8, size, place)
        same = int(differs.argmax()) if differs.any() else size
        done, place = done + same, place + same
    return True


def _delivery(parts: Parts, symbols: int, channel: ChannelSettings) -> dict[str, Any]:
    """Let the link settle. Return the `goodput` of so many `symbols`, and the last `mode`, with
    what that has `emitted` through the amplifier of `channel`."""
    first: Any = parts.heard()
    for _ in range(MOST_SPELLS):
        failed, first = failed_frames(first), parts.heard(first.figures["symbols"] + SETTLE_SYMBOLS)
        if failed_frames(first) == failed:
            break
    last: Any = parts.heard(first.figures["symbols"] + symbols)
    size, elapsed = (last.figures[key] - first.figures[key] for key in ("bytes", "symbols"))
    words, stage = parts.signal()
    emitted = emissions_of(frames_of(drawn_payloads(words), _SPS, stage), channel, _SPS)
    return {"goodput": 8 * size / elapsed, "mode": last.mode, "emitted": emitted}


def _run_links(
    folder: Path, endpoint: str, channel: dict[str, Any], settings: ChannelSettings
) -> "DemoResult":
    source, seed = companion.examples_folder() / "simulated_link.grc", channel["seed"]
    program = companion.compile_flowgraph(source, folder)
    with Parts(folder / "adaptive") as adaptive, Parts(folder / "fixed") as fixed:
        adaptive.start_link(program, endpoint, channel | {"model": "auto"})
        fixed.start_link(program, "tcp://127.0.0.1:0", channel | {"model": "qam64"})
        _log.info("Counting what two links deliver: one on fixed 64-QAM, and one adaptive.")

        from e2ephy.demo.result import Adaptive, DemoResult, measure, sample  # PyTorch

        links = {"fixed": _delivery(fixed, _FIXED_SYMBOLS, settings)}
        fixed.start_trainer("Fixed link", objective="mi", seed=seed)
        links["untrained"] = _delivery(adaptive, _ADAPTIVE_SYMBOLS, settings)
        adaptive.start_trainer("Adaptive link", seed=seed)
        training = fixed.training()
        with fixed.prober() as link:
            (learned, baseline, plain), drives = measure(link, seed)
        receiver = fixed.heard().figures
        intact = in_order(*fixed.finish())
        coaching = adaptive.training()
        _log.info("Counting what the adaptive link delivers now.")
        links["learned"] = _delivery(adaptive, _ADAPTIVE_SYMBOLS, settings)
        with adaptive.prober() as link:
            trial = sample(link, seed)
        received, sent = adaptive.finish()
    intact &= received[: len(sent)] == sent[: len(received)]  # that link may lose nothing
    outcome = Adaptive(links, coaching, trial)
    aclrs_db = [
        emissions(each.model, settings, _SPS).aclr_db for each in (learned, baseline, plain)
    ]
    return DemoResult(
        learned, baseline, plain, aclrs_db, drives, training, receiver, intact, outcome
    )


def run_demo(out: Path, endpoint: str, channel: dict[str, Any]) -> dict[str, Any]:
    """Run both links, let a trainer improve each, measure the results, and save them.

    Args:
        out: The folder for report.html and the models: model.safetensors is the fixed link's, and
            adaptive.safetensors the adaptive link's, if it took one.
        endpoint: The adaptive link's collector's. Port 0 is any free one.
        channel: The flowgraph's options, as `gr-e2e demo --help` lists them, with underscores.

    Returns:
        `DemoResult.summary`, with the paths of the `model` and the `report`.

    Raises:
        E2EError: If a setting is bad, GNU Radio is missing, or one of the processes stops.
    """
    settings = ChannelSettings(**channel | {"saturation": channel["saturation"] or None})
    if channel["seed"] >= 2**31:
        raise E2EError(f"--seed is {channel['seed']}; expected less than 2^31")
    Address.parse(endpoint)
    companion.gnuradio_version()
    model, page = out / "model.safetensors", out / "report.html"
    prepare_output(page)
    with tempfile.TemporaryDirectory(prefix="gr-e2e-") as folder:
        result = _run_links(Path(folder), endpoint, channel, settings)

    from e2ephy.demo.report import report  # Matplotlib

    summary: dict[str, Any] = result.summary() | {"model": str(model), "report": str(page)}
    save_keeping_old(model, result.learned.model.to_bytes())
    if trial := result.adaptive.trial:
        save_keeping_old(path := out / "adaptive.safetensors", trial.model.to_bytes())
        summary["adaptive"]["model"] = str(path)
    save_keeping_old(page, report(result, channel))
    return summary


def passes(summary: dict[str, Any], max_error_ratio: float | None = None) -> bool:
    """Return whether the 64 learned points make at most this share of the baseline's symbol errors.

    Raises `E2EError` if the data that either link carried meanwhile was changed.
    """
    if not summary["data_intact"]:
        raise E2EError("the bytes that arrived are not the bytes that were sent")
    learned, baseline = summary["learned"]["bler"], summary["baseline"]["bler"]
    return max_error_ratio is None or learned <= max_error_ratio * baseline
