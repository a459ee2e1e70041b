"""Hostile values. Every target takes a `random.Random`, which a seed or a fuzzer drives."""

import json
import re

import numpy as np

import e2ephy
from e2ephy.model import file
from e2ephy.model.classical import with_nearest_point_decoder
from e2ephy.model.power import PEAK_CAP, limit
from e2ephy.model.stage import Stage

WHOLE = [0, 1, -1, 2, 255, 2**16, 2**31 - 1, 2**31, 2**32 - 1, 2**32, 2**63 - 1, 2**64, 10**400]
ODD = [*WHOLE, 0.5, 1e-300, 1e300, float("nan"), float("inf"), None, True, "", "0", "\0", "\ud800"]
ODD += ["x" * 70_000, [], [[]], {}, {"": {}}]


def generator(rng):
    return np.random.default_rng(rng.getrandbits(32))


def near(rng, value, spread, modulus=2**32):
    """Return a number that is mostly within `spread` of `value`, and sometimes anything."""
    step = rng.choice([0, rng.randint(-spread, 0), rng.randint(-spread, spread)])
    return (rng.getrandbits(32) if rng.random() < 0.05 else value + step) % modulus


def between(rng, low, high):
    return rng.choice([low, high, 0, rng.uniform(low, high), rng.uniform(0, min(high, 30))])


def damaged(rng, data):
    """Return `data` with a few bytes, binary fields or written numbers changed, or cut short."""
    for _ in range(rng.randint(1, 3)):
        place = rng.randint(0, min(len(data), rng.choice([64, 700, len(data)])))
        stop, kind = place + (size := rng.choice([1, 2, 4, 8])), rng.randrange(6)
        if kind < 2:
            new = (rng.choice(WHOLE) % 256**size).to_bytes(size, rng.choice(["little", "big"]))
        elif kind == 2 and (numbers := list(re.finditer(rb"\d+", data[:2000]))):
            (place, stop), new = rng.choice(numbers).span(), str(rng.choice(ODD[:18])).encode()
        elif kind == 3:
            new, stop = b"", rng.choice([stop, len(data)])
        else:
            new = rng.randbytes(size)
        data = data[:place] + new + data[stop:]
    return data


def spoiled(rng, value):
    """Return a JSON value with one part of it replaced."""
    if not (isinstance(value, dict | list) and value) or rng.random() < 0.1:
        return rng.choice(ODD)
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    value = value.copy()
    value[key] = spoiled(rng, value[key])
    return value


def spoiled_json(rng, text):
    return json.dumps(spoiled(rng, json.loads(text))).encode()


def spoiled_tensors(rng, tensors):
    """Return `tensors` with the values or the shape of some changed."""
    tensors, numbers = dict(tensors), generator(rng)
    for name in rng.choices(sorted(tensors), k=rng.randint(0, 2)):
        tensor, kind = tensors[name].copy(), rng.randrange(5)
        scale = rng.choice([0, 1e-30, 1, -1, 64, 9e3, 3e38, np.nan])
        if kind == 0:
            shape = rng.choices([0, 1, 2, 3, 129], k=rng.randint(0, 3))
            tensor = np.ones(shape[:2] + [2] * (len(shape) > 2))
        elif kind == 1 and tensor.size:
            tensor.flat[rng.randrange(tensor.size)] = scale
        else:
            tensor = scale * (
                numbers.uniform(-1, 1, tensor.shape) if kind == 2 else tensor.clip(-1, 1)
            )
        tensors[name] = np.array(tensor, np.float32)
    return tensors


def stage_tensors(rng, sps):
    """Return a stage, as often as not one that is valid and far too loud."""
    tensors = Stage.backoff(rng.choice([-79, -20, 0, 6]), sps).tensors()
    sizes = {"filter": (rng.choice([1, 129]), 2), "pulses": (sps, rng.choice([1, 3, 129]))}
    for name in rng.sample(sorted(sizes), rng.randint(0, 2)):
        values = generator(rng).uniform(-1, 1, sizes[name]) * rng.choice([0.01, 1, 9e3])
        tensors[f"stage.{name}"] = values.astype(np.float32)
    tensors["stage.limit"][:] = rng.choice([0, 40])
    return spoiled_tensors(rng, tensors)


def symbols(rng, shape, power=1.0):
    """Return words at or just past the limits: noise, a constant, or a few at the peak cap."""
    x, kind = generator(rng).normal(size=(*shape, 2)).view(complex)[..., 0], rng.randrange(4)
    if kind == 1:
        x[:] = rng.choice([0, 1e-30, 9])
    elif kind == 2:
        x *= PEAK_CAP**0.5 / abs(x)
        x.ravel()[max(int(x.size * power / PEAK_CAP), 1) :] = 0
        return x
    return limit(x, "average") * power**0.5 * rng.choice([1, 1, 1, 1.1])


def model_file(rng, sps=2):
    """Return a model file whose checksum is right, whatever else is not."""
    shape = rng.choice([(2, 1), (2, 8), (5, 1), (16, 1), (16, 7), (64, 1)])
    plain = limit(generator(rng).normal(size=(*shape, 2)).view(complex)[..., 0], "average")
    tensors, words = with_nearest_point_decoder(plain, {})._tensors(), symbols(rng, shape)
    if rng.random() < 0.5:
        tensors["codebook"] = np.stack([words.real, words.imag], -1).astype(np.float32)
    tensors = spoiled_tensors(rng, tensors)
    tensors |= stage_tensors(rng, sps) if rng.random() < 0.4 else {}
    origin = {"name": "a", "method": rng.choice(["classical", "mine"]), "code_gap": 0.09}
    origin |= {"dither": 0.1, "equaliser": [[1, 0]] * 5}
    facts = {"constraint": "average", "n0": rng.choice([None, 0.1]), "origin": origin}
    key = rng.choice(["n0", "origin", "origin", "origin", "constraint", None, None])
    return file.pack(tensors, facts | ({key: spoiled(rng, facts[key])} if key else {}))


def model(rng, sps=2):
    """Return the worst of models that still load."""
    try:
        return e2ephy.Model.from_bytes(model_file(rng, sps))
    except e2ephy.E2EError:
        return e2ephy.load(rng.choice(["bpsk", "psk8", "hamming84", "qam4096"]))
