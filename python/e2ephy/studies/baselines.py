"""Classical designs at their best: the same power limit, their own drive and a trained decoder."""

import base64
from collections.abc import Callable

import numpy as np

from e2ephy.learner.probing import balanced_messages, first_probes
from e2ephy.model.classical import DESIGNS
from e2ephy.model.decoder import Decoder
from e2ephy.model.labels import has_bits
from e2ephy.model.model import Model
from e2ephy.model.power import Constraint, backoff_db, held_power, limit
from e2ephy.model.scoring import score
from e2ephy.studies.rig import Rig

PREDISTORTED = "+dpd"
_PROBES = 16_384  # what the learner gets by default
_SCORED_ERRORS, _MOST_BACKOFF_DB = 2000, 15

Shape = Callable[[float], np.ndarray]  # from a back-off in dB to a codebook


def suitable(model: Model) -> list[str]:
    """Return the names of the classical designs with the same M and n as `model`."""
    messages, length = model.messages, model.length
    names = [f"qam{messages}", f"apsk{messages}"] + [f"psk{messages}"] * (4 < messages <= 16)
    if length > 1:
        root = round(messages ** (1 / length))
        hamming = {(16, 4): "hamming84", (16, 7): "hamming74"}.get((messages, length), "")
        names = [f"qam{messages}x{length}", hamming]
        names += [f"qam{root}^{length}"] * (root**length == messages)
    found = [name for name in names if name in DESIGNS]
    return found + ([found[0] + PREDISTORTED] if found and length == 1 and messages > 4 else [])


def _at_full_drive(codebook: np.ndarray, constraint: Constraint) -> np.ndarray:
    return limit(codebook / np.sqrt(held_power(codebook, constraint).max()), constraint)


def scaled(codebook: np.ndarray, constraint: Constraint) -> Shape:
    """Return the shape that only scales `codebook`."""
    return lambda db: _at_full_drive(codebook, constraint) * np.float32(10 ** (-db / 20))


def predistorted(
    codebook: np.ndarray, constraint: Constraint, rig: Rig, esn0_db: float | None
) -> Shape:
    """Return the shape that inverts a polynomial fitted to the learner's own kind of probes."""
    x = first_probes(_PROBES, 1, constraint, np.random.default_rng(rig.method.seed))
    y = rig.exchange(x, esn0_db, "predistorter")
    x, y = x[np.isfinite(y)], y[np.isfinite(y)]
    radii, orders = np.linspace(0, abs(x).max(), 512), np.arange(0, 8, 2)
    terms = x[:, None].astype(complex) * abs(x[:, None]) ** orders
    gains = radii[:, None] ** orders @ np.linalg.lstsq(terms, y, rcond=None)[0]
    outputs = np.maximum.accumulate(abs(gains) * radii)

    def inverted(size: float) -> np.ndarray:
        amplitudes = np.interp(size * abs(codebook), outputs, radii)
        turns = np.interp(amplitudes, radii, np.unwrap(np.angle(gains / gains[0])))
        return amplitudes * np.exp(1j * (np.angle(codebook) - turns))

    sizes = outputs[-1] / abs(codebook).max() * np.geomspace(0.02, 1.2, 400)
    powers = np.array([held_power(inverted(size), constraint).max() for size in sizes])
    return lambda db: limit(
        inverted(max(sizes[powers <= 10 ** (-db / 10)], default=sizes[0])), constraint
    )


class Tuner:
    """Trains decoders and chooses drive levels on one rig, at one noise level."""

    def __init__(self, rig: Rig, constraint: Constraint, esn0_db: float | None) -> None:
        self._rig, self._constraint, self._esn0_db = rig, constraint, esn0_db

    def _words(
        self, codebook: np.ndarray, count: int, purpose: str
    ) -> tuple[np.ndarray, np.ndarray]:
        rng = np.random.default_rng(self._rig.seed_for(purpose))
        messages = balanced_messages(len(codebook), count, rng)
        y = self._rig.exchange(codebook[messages], self._esn0_db, purpose)
        good = np.isfinite(y).all(1)
        return messages[good], y[good]

    def _model(self, codebook: np.ndarray, decoder: Decoder) -> Model:
        origin = {"method": "baseline", "backoff_db": backoff_db(codebook, self._constraint)}
        return Model(codebook, decoder, self._constraint, origin)

    def trained(self, codebook: np.ndarray) -> Model:
        """Return `codebook` with a decoder trained as the live trainer trains its own."""
        from e2ephy.learner.decoding import decoder_words, train_decoder

        messages, y = self._words(codebook, decoder_words(len(codebook)), "train")
        decoder = train_decoder(codebook, codebook[messages], y, self._rig.method.seed)
        return self._model(codebook, decoder)

    def nearest_point(self, codebook: np.ndarray) -> Model:
        """Return `codebook` with decisions by distance, after one gain and phase."""
        messages, y = self._words(codebook, _PROBES * 4, "train")
        gain = np.vdot(codebook[messages], y) / np.vdot(codebook[messages], codebook[messages])
        n0 = float(np.mean(abs(y - gain * codebook[messages]) ** 2)) + 1e-9
        return self._model(codebook, Decoder.nearest_point(gain * codebook, n0))

    def _merit(self, model: Model) -> float:
        method, most = self._rig.method, 2**21 if self._rig.is_quick else 2**16
        count = min(int(_SCORED_ERRORS / method.target_bler), most)
        result = score(model, *self._words(model.codebook, count, "choose a drive"))
        return result.gmi_bits if method.ldpc and has_bits(model.messages) else -result.bler

    def best(self, name: str, shape: Shape) -> Model:
        """Return `shape` at its best back-off, to half a decibel, with a trained decoder."""

        def search() -> str:
            tried: dict[float, tuple[float, Model]] = {}

            def merit(db: float) -> float:
                if db not in tried:
                    model = self.trained(shape(db))
                    tried[db] = self._merit(model), model
                return tried[db][0]

            db = 0.0
            while db < _MOST_BACKOFF_DB and merit(db + 1) > merit(db):
                db += 1
            db = max((db, abs(db - 0.5), db + 0.5), key=merit)
            return base64.b64encode(tried[db][1].to_bytes()).decode()

        key = ["baseline", name, self._constraint, self._esn0_db]
        return Model.from_bytes(base64.b64decode(self._rig.store.get(key, search)))
