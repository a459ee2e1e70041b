"""The waveform for one round of learning by file."""

from pathlib import Path

import numpy as np

from e2ephy.atomic import save_keeping_old
from e2ephy.errors import E2EError
from e2ephy.learner.probing import probes_for_a_file
from e2ephy.loading import ModelSource, load
from e2ephy.model.power import Constraint
from e2ephy.phy.frame import VERSION_1
from e2ephy.recording import sigmf_files
from e2ephy.recording.audio import AUDIO_RATE, AUDIO_SPS, AudioBand
from e2ephy.recording.probe_symbols import symbols_file, symbols_path
from e2ephy.recording.probes import new_run, probe_waveform
from e2ephy.recording.readers.wav import wav_bytes

_MAX_FRAMES, _USUAL_SPS = 200, 4
_WAV_RATE, _MAX_WAV_RATE = 48_000, 2**29  # its header holds the bytes a second in 32 bits


def _int16(values: np.ndarray) -> np.ndarray:
    return np.rint(values * 32768).clip(-32768, 32767).astype("<i2")


def write_probes(
    out: Path,
    model: ModelSource | None = None,
    constraint: Constraint = "average",
    frames: int = 16,
    sps: int | None = None,
    sample_rate: int | None = None,
    seed: int = 0,
    band: AudioBand | None = None,
) -> tuple[Path, int, Path | None]:
    """Write frames of probes, to be played through any transmitter.

    Args:
        out: A .cf32, .ci16, .wav or .sigmf-data file. A different one that is there is kept aside.
        model: The last round's model, to probe around. With none, the probes go everywhere.
            They go through its stage, if it has one.
        constraint: The power that is held to 1, if there is no model.
        frames: How many, from 1 to 200.
        sps: Samples a symbol, from 2 to 8. By default, those of the model's stage, or else 4.
        sample_rate: Samples a second, to state in a WAV or SigMF file.
        seed: Of the probes.
        band: Write sound in this band, as a mono WAV file. It overrides `sps` and `sample_rate`.

    Returns:
        The file that holds the samples, their count and, if they went through a stage, the file
        of their symbols, which training needs too.

    Raises:
        E2EError: If a setting is out of range, or the model or the file cannot be opened.
    """
    suffix = out.suffix.lower()
    if suffix not in (".cf32", ".ci16", ".wav", ".sigmf-data", ".sigmf-meta"):
        raise E2EError(f"--out is {out}; its name must end in .cf32, .ci16, .wav or .sigmf-data")
    if band and suffix != ".wav":
        raise E2EError(f"--out is {out}; with --audio, its name must end in .wav")
    if not 1 <= frames <= _MAX_FRAMES:
        raise E2EError(f"--frames is {frames}; expected 1 to {_MAX_FRAMES}")
    if sample_rate == 0 or (suffix == ".wav" and (sample_rate or 0) > _MAX_WAV_RATE):
        raise E2EError(f"--sample-rate is {sample_rate}; expected 1 to {_MAX_WAV_RATE}")
    around, rng = load(model) if model else None, np.random.default_rng(seed)
    symbols = probes_for_a_file(frames, VERSION_1.payload, around, constraint, rng)
    stage = around.stage if around else None
    if band or sps is None:
        sps = AUDIO_SPS if band else stage.sps if stage else _USUAL_SPS
    if stage:
        try:
            stage.check_fits(sps)
        except E2EError as error:
            raise E2EError(f"cannot probe around the model: {error}") from None
    samples, beside = probe_waveform(symbols, sps, stage, run := new_run(stage)), None
    if stage:
        save_keeping_old(beside := symbols_path(out, run), symbols_file(symbols, stage))
    if band:
        sound = band.to_sound(samples)
        save_keeping_old(out, wav_bytes(_int16(sound)[:, None], AUDIO_RATE, str(band)))
        return out, len(sound), beside
    rails = samples.view(np.float32)
    if suffix.startswith(".sigmf"):
        meta, out = sigmf_files.sigmf_paths(out)
        rate = {"core:sample_rate": sample_rate} if sample_rate else {}
        save_keeping_old(
            meta, sigmf_files.metadata(f"gr-e2e probes at {sps} samples a symbol", **rate)
        )
    integers = _int16(rails)
    if suffix == ".wav":
        save_keeping_old(out, wav_bytes(integers.reshape(-1, 2), sample_rate or _WAV_RATE))
    else:
        save_keeping_old(out, (integers if suffix == ".ci16" else rails.astype("<f4")).tobytes())
    return out, len(samples), beside
