"""Sionna's side of coded.py, for an environment of its own. It prints one JSON value."""

import json
import math
import sys
import time

import numpy as np
import torch
from sionna.phy import config, mapping
from sionna.phy.channel import AWGN
from sionna.phy.fec.ldpc import LDPC5GDecoder, LDPC5GEncoder

torch.set_num_threads(1)
config.seed = 0


def speed(soft: bool) -> float:
    """Return million symbols for each CPU-second, at the best of three batch sizes."""
    source, channel, best = mapping.QAMSource(6, return_indices=True, return_bits=soft), AWGN(), 0.0
    decide, soften = (
        mapping.SymbolDemapper("qam", 6, hard_out=True),
        mapping.Demapper("app", "qam", 6),
    )
    for batch in (2**10, 2**13, 2**16):
        started, errors = time.process_time(), 0
        for n0 in 10 ** -(np.array([14, 17, 20, 23]) / 10):
            for _ in range(2**18 // batch):
                x, sent, *bits = source([batch])
                y = channel(x, n0)
                errors += int(
                    (
                        (soften(y, n0) > 0) != bits[0].flatten() if soft else decide(y, n0) != sent
                    ).sum()
                )
        best = max(best, 2**20 / (time.process_time() - started) / 1e6)
    return best


def coded(path: str) -> tuple[float, float]:
    """Return the Eb/N0 for 1% block errors behind the 5G code of length 1,500, and its error."""
    constellation = mapping.Constellation("custom", 6, points=torch.tensor(np.load(path)))
    mapper, demapper = (
        mapping.Mapper(constellation=constellation),
        mapping.Demapper("app", constellation=constellation),
    )
    encoder = LDPC5GEncoder(750, 1500, 6)
    decoder, source, channel = LDPC5GDecoder(encoder, hard_out=True), mapping.BinarySource(), AWGN()

    def count(ebn0_db: float, wanted: int) -> tuple[float, int]:
        n0, errors, blocks = 10 ** (-ebn0_db / 10) / 3, 0, 0
        while errors < wanted and blocks < 400 * wanted:
            bits = source([50, 750])
            decoded = decoder(demapper(channel(mapper(encoder(bits)), n0), n0))
            errors, blocks = errors + int((decoded != bits).any(1).sum()), blocks + 50
        return max(errors, 1) / blocks, errors

    level = 5.8
    while count(level + 0.2, 20)[0] > 0.01:
        level += 0.2
    (low, _), (high, counted) = count(level, 100), count(level + 0.2, 100)
    share, slope = math.log(low / 0.01) / math.log(low / high), 0.2 / math.log(low / high)
    return level + 0.2 * share, slope * math.hypot((1 - share) / 10, share / counted**0.5)


with torch.no_grad():
    print(json.dumps(speed(sys.argv[2] == "1") if sys.argv[1] == "speed" else coded(sys.argv[2])))
