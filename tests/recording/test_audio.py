import numpy as np
import pytest
import soundfile
from helpers import noise
from scipy.signal import resample_poly

from e2ephy import E2EError
from e2ephy.recording.audio import AudioBand
from e2ephy.recording.opening import open_recording
from e2ephy.recording.pairs import read_capture
from e2ephy.trainer.probe_file import write_probes


def probes(folder, *band):
    path, *_ = write_probes(folder / "probes.wav", frames=2, band=AudioBand(*band))
    return path, soundfile.read(path)[0]


@pytest.mark.parametrize(("band", "rate"), [((), 48_000), ((), 44_100), ((6000, 9000.5), 96_000)])
def test_a_recording_at_any_rate_and_on_either_channel_gives_the_pairs(tmp_path, band, rate):
    sent, sound = probes(tmp_path, *band)
    heard = np.pad(resample_poly(sound, rate, 48_000, window=("kaiser", 9)), 12_345)
    hiss = noise(len(heard), power=1e-6).real
    soundfile.write(tmp_path / "heard.wav", np.stack([hiss, heard], 1), rate)
    pairs = read_capture(sent, tmp_path / "heard.wav").pairs
    assert len(pairs.x) == 2 * 5040 and np.mean(abs(pairs.y - pairs.x) ** 2) < 1e-4
    with pytest.raises(E2EError, match="no frames"):
        read_capture(sent, f"{tmp_path / 'heard.wav'}:0")


def test_sound_reads_the_same_in_stretches_as_whole(tmp_path):
    soundfile.write(tmp_path / "heard.wav", noise(30_000, power=0.01).real, 44_100)
    signal = open_recording(tmp_path / "heard.wav", band=AudioBand()).signal
    stretches = [signal.read(at, min(at + 999, signal.size)) for at in range(0, signal.size, 999)]
    np.testing.assert_allclose(np.concatenate(stretches), signal.head(signal.size), atol=1e-6)


def test_a_recording_that_cannot_hold_the_sound_is_refused(tmp_path):
    sent, sound = probes(tmp_path)
    soundfile.write(tmp_path / "slow.wav", sound[::6], 8000)
    noise(1000).tofile(tmp_path / "iq.cf32")
    for name, cause in ("slow.wav", "48000"), ("iq.cf32", "sound too"), ("slow.wav:1", "with :0"):
        with pytest.raises(E2EError, match=cause):
            read_capture(sent, tmp_path / name)


@pytest.mark.parametrize(("band", "cause"), [((2500,), "divisor"), ((6000,), "from 5100 to 18900")])
def test_a_band_that_does_not_fit_is_refused(band, cause):
    with pytest.raises(E2EError, match=cause):
        AudioBand(*band)
