"""The LDPC codec's speed, its loss to floating point, the GMI that it needs, and its error floor.

    python benchmarks/ldpc.py speed [PYTHON] | loss | gmi | floor

PYTHON is the interpreter of an environment that has sionna-no-rt.
"""

import json
import subprocess
import sys
import time
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import harness

# isort: split
import belief_propagation
import numpy as np

from e2ephy.fec.ldpc import Decoded, Ldpc

QPSK, QAM256 = 1, 4  # bits on each rail
POOL_LLRS = 2**20
FLOOR_BLOCKS = 300_000


@lru_cache(64)
def pool(bits: int, esn0_db: float, seed: int = 0) -> np.ndarray:
    """Return exact LLRs of Gray QAM on white noise, positive where right, in rows of 8."""
    rng, index = np.random.default_rng(seed), np.arange(2**bits)
    levels, labels = 2.0 * index - index[-1], (index ^ index >> 1)[:, None] >> np.arange(bits) & 1
    variance = np.mean(levels**2) / 10 ** (esn0_db / 10)
    sent = rng.integers(2**bits, size=POOL_LLRS // bits)
    noise = rng.standard_normal(len(sent))
    received = levels[sent] + variance**0.5 * (noise - noise.mean()) / noise.std()
    weights = np.exp((received[:, None] - levels) ** 2 / (-2 * variance)) + 1e-300
    llr = np.log((weights @ labels) / (weights @ (1 - labels)))
    return (llr * (2 * labels[sent] - 1)).astype(np.float32).reshape(-1, 8)


def gmi(bits: int, esn0_db: float) -> float:
    """Return the generalised mutual information for each coded bit."""
    return 1 - np.logaddexp(0, -pool(bits, esn0_db)).mean(dtype=float) / np.log(2)


def draw(code: Ldpc, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return one block's margins from a pool."""
    return rows.take(rng.integers(len(rows), size=-(-code.n // 8)), 0).ravel()[: code.n]


def send(code: Ldpc, margins: np.ndarray, rng: np.random.Generator) -> tuple[bool, Decoded]:
    """Decode a random codeword that arrives with `margins`. Return first whether it is right."""
    message = np.unpackbits(np.frombuffer(rng.bytes(code.k // 8 + 1), np.uint8))[: code.k]
    decoded = code.decode(margins * (2 * code.encode(message).view(np.int8) - 1))
    return decoded.valid and np.array_equal(decoded.bits, message), decoded


def limit_db(bits: int, rate: float) -> float:
    """Return the Es/N0 at which the GMI equals `rate`."""
    level = 10.0
    for step in 10 / 2 ** np.arange(11):
        level += step if gmi(bits, level) < rate else -step
    return level


def staircase(
    code: Ldpc, bits: int, bler: float, blocks: int, start_db: float, floating: bool = False
) -> tuple[float, float, float]:
    """Return the Es/N0 for a block error rate, the GMI there, and the mean iterations.

    The level rises on each failure and falls on each success, in the ratio that settles there.
    """
    noise, messages = np.random.default_rng(1), np.random.default_rng(2)
    level, levels, iterations = start_db, [], []
    for _ in range(blocks):
        margins = draw(code, pool(bits, round(level * 50) / 50), noise)
        right, decoded = send(code, margins, messages)
        right = belief_propagation.succeeds(code, margins) if floating else right
        level += 0.04 * (1 - right - bler)
        levels.append(level)
        iterations.append(decoded.iterations)
    level = float(np.mean(levels[blocks // 4 :]))
    return level, gmi(bits, level), float(np.mean(iterations[blocks // 4 :]))


def threshold_db(code: Ldpc, bits: int = QPSK, floating: bool = False) -> float:
    """Return the Es/N0 for 10% of block errors."""
    return staircase(code, bits, 0.1, 800, limit_db(bits, code.k / code.n) + 0.5, floating)[0]


def megabits(work: Callable[[np.ndarray], object], inputs: list[np.ndarray], k: int) -> float:
    """Return Mbit/s of information for each CPU-second, at the best of five passes."""
    times = []
    for _ in range(5):
        started = time.process_time()
        for each in inputs:
            work(each)
        times.append(time.process_time() - started)
    return len(inputs) * k / min(times) / 1e6


def gr_fec_megabits(esn0_db: float) -> float:
    """Return the speed of gr-fec's belief propagation on its longest code, (1800, 902)."""
    from gnuradio import blocks, fec, gr

    path = str(Path(gr.prefix(), "share/gnuradio/fec/ldpc/n_1800_k_0902_gap_28.alist"))
    sigma = 10 ** (-esn0_db / 20)
    received = sigma * np.random.default_rng(0).standard_normal(20 * 1800) - 1
    graph, sink = gr.top_block(), blocks.vector_sink_b()
    # Given the noise's true sigma it does not converge, and below its default of 0.5 it is faster.
    decoder = fec.decoder(fec.ldpc_decoder.make(path, 0.4, 50), gr.sizeof_float, gr.sizeof_char)
    graph.connect(blocks.vector_source_f(received), decoder, sink)
    started = time.process_time()
    graph.run()
    assert sink.data() and not any(sink.data())
    return len(sink.data()) / (time.process_time() - started) / 1e6


def speed(*pythons: str) -> None:
    """Time the public calls 1 dB above threshold, beside other decoders."""
    harness.header(["k", "n", "Es/N0", "Iterations", "Encoder", "Decoder, Mbit/s", "Beside it"])
    rng = np.random.default_rng(0)
    for k, n in ((902, 1800), (6150, 15000), (8448, 11264), (45000, 60000), (81000, 90000)):
        code = Ldpc(k, n)
        level = round(threshold_db(code) + 1, 2)
        messages = list(rng.integers(0, 2, (200, k), np.uint8))
        llrs = [
            draw(code, pool(QPSK, level), rng) * (2 * code.encode(m) - np.float32(1))
            for m in messages
        ]
        decoder, peers = megabits(code.decode, llrs, k), []
        if n == 1800:
            peers.append(("gr-fec", gr_fec_megabits(level)))
        for python in pythons if k == 8448 else ():
            command = [python, Path(__file__).with_name("ldpc_peer.py"), *map(str, (k, n, level))]
            theirs, count = json.loads(subprocess.check_output(command).splitlines()[-1])
            peers.append((f"Sionna, {count} iterations", theirs))
        harness.row(
            k,
            n,
            level,
            f"{np.mean([code.decode(llr).iterations for llr in llrs]):.1f}",
            f"{megabits(code.encode, messages, k):.0f}",
            f"{decoder:.0f}",
            "; ".join(f"{name}: {rate:.3f} ({decoder / rate:.0f} times)" for name, rate in peers),
        )


def loss() -> None:
    """Compare thresholds: with floating point on the same noise, and with the standard's blocks."""
    harness.header(["Rate", "Limit", "15,000", "Floating point", "Tuned", "60,000", "In pieces"])
    for rate in (0.2, 0.3, 0.41, 0.6, 0.75, 0.9):
        code, long = (Ldpc(round(rate * n), n) for n in (15000, 60000))
        levels = [limit_db(QPSK, rate), threshold_db(code), threshold_db(code, floating=True)]
        levels += map(threshold_db, (Ldpc(code.k, code.n, tuned=True), long))
        count = -(-long.k // (8448 if long.graph == 1 else 3840))
        piece = Ldpc(long.k // count, long.n // count)
        levels.append(staircase(piece, QPSK, 1 - 0.9 ** (1 / count), 4000, levels[1] + 0.1)[0])
        harness.row(rate, *(f"{level:.2f}" for level in levels))


def needed_gmi() -> None:
    """Print the GMI less the rate, and the mean iterations, at 10% and 1% of block errors."""
    cases = [(QPSK, 15000, False), (QPSK, 15000, True), (QAM256, 60000, True)]
    harness.header(["Rate", "QPSK", "QPSK, tuned", "256-QAM, tuned"])
    for rate in (0.2, 0.25, 0.3, 0.35, 0.41, 0.5, 0.6, 0.7, 0.75, 0.8, 0.85, 0.9, 0.92):
        cells = []
        for bits, n, tuned in cases:
            code = Ldpc(round(rate * n), n, tuned=tuned)
            often = staircase(code, bits, 0.1, 600, limit_db(bits, rate) + 0.4 + 0.1 * bits)
            seldom = staircase(code, bits, 0.01, 2000, often[0] + 0.08)
            cells.append(", ".join(f"{g - rate:.4f} ({i:.0f})" for _, g, i in (often, seldom)))
        harness.row(rate, *cells)


def floor() -> None:
    """Count failures 0.5 dB above threshold. The pool is renewed, for the sake of its tails."""
    harness.header(["k", "n", "Bits a rail", "Tuned", "Es/N0", "Blocks", "Failed", "Undetected"])
    rng = np.random.default_rng(3)
    for k, n, bits, tuned in (
        (6150, 15000, QPSK, False),
        (11250, 15000, QPSK, False),
        (27000, 30000, QAM256, False),
        (6150, 15000, QPSK, True),
        (24000, 30000, QAM256, True),
    ):
        code = Ldpc(k, n, tuned=tuned)
        level, failed, undetected = round(threshold_db(code, bits) + 0.5, 2), 0, 0
        for block in range(FLOOR_BLOCKS):
            margins = draw(code, pool(bits, level, block // 3000), rng)
            right, decoded = send(code, margins, rng)
            failed, undetected = failed + (not right), undetected + (decoded.valid and not right)
        harness.row(k, n, bits, tuned, level, FLOOR_BLOCKS, failed, undetected)


if __name__ == "__main__":
    parts: dict[str, Callable[..., None]] = {
        "speed": speed,
        "loss": loss,
        "gmi": needed_gmi,
        "floor": floor,
    }
    parts[sys.argv[1]](*sys.argv[2:])
