"""`gr-e2e probe`."""

from pathlib import Path
from typing import Any

import click

from e2ephy.cli import options
from e2ephy.cli.options import COUNT, FILE, NUMBER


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
@click.option(
    "--sps", type=COUNT, help="Samples a symbol. By default 4, or those of the model's stage."
)
@click.option(
    "--sample-rate", type=COUNT, help="Samples a second, to state in a WAV (else 48000) or SigMF."
)
@click.option("--audio", is_flag=True, help="Write sound, as a mono WAV, for a sound card.")
@click.option("--symbol-rate", type=COUNT, help="Audio: symbols a second. By default 2000.")
@click.option("--carrier-hz", type=NUMBER, help="Audio: the band's centre. By default 5000.")
@options.seed_option
@options.config_option
def probe(out: Path, model: str | None, audio: bool, **settings: Any) -> None:
    """Write a waveform to play through any transmitter.

    Play it once or in a loop, record what arrives at the same sample rate, and give both files to
    'gr-e2e train --sent ... --received ...'.
    """
    from e2ephy.recording.audio import AudioBand
    from e2ephy.trainer.probe_file import write_probes

    band = {name: settings.pop(name) for name in ("symbol_rate", "carrier_hz")}
    if audio:
        options.refuse(["sps", "sample_rate"], "is not for --audio; see --symbol-rate")
        settings["band"] = AudioBand(**{k: v for k, v in band.items() if v is not None})
    else:
        options.refuse(band, "needs --audio")
    if (suffix := out.suffix.lower()) in (".cf32", ".ci16"):
        options.refuse(["sample_rate"], f"cannot be stated in a {suffix} file")
    if model:
        options.refuse(["constraint"], "is for a first round; a model has its own")
    written, samples, symbols = write_probes(out, model, **settings)
    click.echo(f"Wrote {samples:,} samples to {written}.")
    if symbols:
        click.echo(f"They went through the model's stage. Keep {symbols} beside them, for train.")
