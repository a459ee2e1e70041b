"""`gr-e2e probe`."""

from pathlib import Path
from typing import Any

import click

from e2ephy.cli import options
from e2ephy.cli.options import COUNT, FILE
from e2ephy.cli.output import prepare_output, save_keeping_old
from e2ephy.errors import E2EError

_MAX_FRAMES = 200
_WAV_RATE, _MAX_WAV_RATE = 48_000, 2**29  # its header holds the bytes a second in 32 bits


@click.command()
@click.option(
    "--out",
    type=FILE,
    required=True,
    help="The waveform to write: .cf32, .ci16, .wav or .sigmf-data.",
)
@click.option("--model", help="The last round's model. Without one, the probes go everywhere.")
@options.constraint_option
@click.option("--frames", type=COUNT, default=16, help="Frames of 5,040 probes.")
@click.option("--sps", type=COUNT, default=4, help="Samples a symbol.")
@click.option(
    "--sample-rate", type=COUNT, help="Samples a second, to state in a WAV (else 48000) or SigMF."
)
@options.seed_option
@options.config_option
def probe(
    out: Path,
    model: str | None,
    constraint: Any,
    frames: int,
    sps: int,
    sample_rate: int | None,
    seed: int,
) -> None:
    """Write a waveform to play through any transmitter.

    Play it once or in a loop, record what arrives at the same sample rate, and give both files to
    'gr-e2e train --sent ... --received ...'.
    """
    import numpy as np

    from e2ephy.learner.probing import probes_for_a_file
    from e2ephy.loading import load
    from e2ephy.phy.frame import VERSION_1
    from e2ephy.recording import sigmf_files
    from e2ephy.recording.probes import probe_waveform
    from e2ephy.recording.readers.wav import wav_bytes

    suffix = out.suffix.lower()
    if suffix not in (".cf32", ".ci16", ".wav", ".sigmf-data", ".sigmf-meta"):
        raise E2EError(f"--out is {out}; its name must end in .cf32, .ci16, .wav or .sigmf-data")
    if not 1 <= frames <= _MAX_FRAMES:
        raise E2EError(f"--frames is {frames}; expected 1 to {_MAX_FRAMES}")
    if suffix in (".cf32", ".ci16"):
        options.refuse(["sample_rate"], f"cannot be stated in a {suffix} file")
    if sample_rate == 0 or (suffix == ".wav" and (sample_rate or 0) > _MAX_WAV_RATE):
        raise E2EError(f"--sample-rate is {sample_rate}; expected 1 to {_MAX_WAV_RATE}")
    if model:
        options.refuse(["constraint"], "is for a first round; a model has its own")
    around, rng = load(model) if model else None, np.random.default_rng(seed)
    symbols = probes_for_a_file(frames, VERSION_1.payload, around, constraint, rng)
    rails = probe_waveform(symbols, sps).view(np.float32)
    prepare_output(out)
    if suffix.startswith(".sigmf"):
        meta, out = sigmf_files.sigmf_paths(out)
        rate = {"core:sample_rate": sample_rate} if sample_rate else {}
        save_keeping_old(
            meta, sigmf_files.metadata(f"gr-e2e probes at {sps} samples a symbol", **rate)
        )
    integers = np.rint(rails * 32768).clip(-32768, 32767).astype("<i2")
    if suffix == ".wav":
        save_keeping_old(out, wav_bytes(integers.reshape(-1, 2), sample_rate or _WAV_RATE))
    else:
        save_keeping_old(out, (integers if suffix == ".ci16" else rails.astype("<f4")).tobytes())
    click.echo(f"Wrote {len(rails) // 2:,} samples to {out}.")
