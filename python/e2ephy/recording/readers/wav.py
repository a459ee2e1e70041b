"""WAV files of I and Q or of sound, in any sample type that libsndfile reads."""

import io
from pathlib import Path

import numpy as np

from e2ephy.errors import E2EError
from e2ephy.recording.columns import Column, Contents
from e2ephy.recording.readers.binary import Extents, SampleType, channel_columns

_RAILS = {"PCM_U8": "u1", "PCM_16": "<i2", "PCM_32": "<i4", "FLOAT": "<f4", "DOUBLE": "<f8"}
_WIDTHS = {"PCM_24": 3} | {name: np.dtype(rail).itemsize for name, rail in _RAILS.items()}
_PADDING_BYTES = 4096


def read_wav(path: Path) -> Contents:
    """Return two channels as I and Q, and any other number as real series. Full scale is 1."""
    import soundfile

    with path.open("rb") as file:
        try:
            with soundfile.SoundFile(file) as sound:
                start, count, channels = file.tell(), sound.frames, sound.channels
                subtype, rate, is_wav = sound.subtype, sound.samplerate, sound.format[:3] == "WAV"
                comment = sound.comment
        except soundfile.LibsndfileError as error:
            raise E2EError(f"it is cut short, or not a WAV file ({error.error_string})") from None
    paired, facts = channels == 2, {"sample_type": subtype, "sample_rate": float(rate)}
    facts |= {"comment": comment} if comment else {}
    names = ["iq"] if paired else [str(index) for index in range(channels)]
    # A recorder that was killed, or that went past 4 GiB, leaves too small a length in the header.
    if (
        is_wav
        and subtype in _WIDTHS
        and _goes_on(path, start + count * channels * _WIDTHS[subtype])
    ):
        if subtype not in _RAILS:
            raise E2EError(f"it was not closed properly: it goes on after its {count} samples")
        data = Extents(path, [(start, path.stat().st_size - start)])
        kind = SampleType(np.dtype(_RAILS[subtype]), paired)
        return Contents(_with_rails(channel_columns(data, kind, names)), facts=facts)

    def column(index: int) -> Column:
        def read(start: int, stop: int) -> np.ndarray:
            rows, _ = soundfile.read(path, start=start, stop=stop, dtype="float32", always_2d=True)
            return np.ascontiguousarray((rows.view(np.complex64) if paired else rows)[:, index])

        return Column(names[index], count, paired, read)

    return Contents(_with_rails([column(index) for index in range(len(names))]), facts=facts)


def _with_rails(columns: list[Column]) -> list[Column]:
    """Offer a pair's channels by number too, so that ":1,0" exchanges them."""
    both = columns[0]
    if not both.is_complex:
        return columns
    left = Column("0", both.size, False, lambda a, b: both.read(a, b).real)
    right = Column("1", both.size, False, lambda a, b: both.read(a, b).imag)
    return [left, right, both]


def _goes_on(path: Path, end: int) -> bool:
    """Return whether what follows byte `end` is neither padding nor another chunk."""
    whole = Extents(path)
    if whole.size - end <= _PADDING_BYTES:
        return False
    chunk = whole.read(end + end % 2, end + end % 2 + 8).tobytes()
    fits = end + int.from_bytes(chunk[4:], "little") <= whole.size
    return not (chunk[:4].rstrip().replace(b"_", b"").isalnum() and fits)


def wav_bytes(rails: np.ndarray, sample_rate: int, comment: str = "") -> bytes:
    """Return a WAV file of int16 `rails`: (N, 2) with I on the left, or (N, 1) for sound."""
    import soundfile

    layout = sample_rate, rails.shape[1], "PCM_16"
    with soundfile.SoundFile(buffer := io.BytesIO(), "w", *layout, format="WAV") as file:
        if comment:
            file.comment = comment
        file.write(rails)
    return buffer.getvalue()
