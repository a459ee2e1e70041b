"""The error of `estimate_mi` from 50,000 pairs, and the time and memory of large designs."""

import resource
import time

import harness
import numpy as np
from known_channels import KnownChannel, exact_rate

import e2ephy

PAIRS = 50_000

if __name__ == "__main__":
    rng = np.random.default_rng(0)
    harness.header(["Input", *(f"{db} dB" for db in range(0, 26, 5))])
    for name in ("qam16", "qam64"):
        model, errors = e2ephy.load(name), []
        for snr_db in range(0, 26, 5):
            channel = KnownChannel(snr_db)
            x = model.encode(rng.integers(model.messages, size=PAIRS))
            estimate = e2ephy.estimate_mi(x, channel.black_box(snr_db)(x))
            errors.append(estimate.bits - exact_rate(channel, model.codebook, words=2**20))
        harness.row(name, *(f"{error:+.3f}" for error in errors))
    print("Gaussian input, at 1 to 6 bits:", end="")
    for bits in range(1, 7):
        x = (rng.standard_normal((PAIRS, 2)).view(complex) / 2**0.5).astype(np.complex64)
        y = KnownChannel(10 * np.log10(2**bits - 1)).black_box(bits)(x)
        print(f" {e2ephy.estimate_mi(x, y).bits - bits:+.3f}", end="", flush=True)
    print()
    for messages, length, snr_db, budget in ((256, 4, 8, 524_288), (4096, 1, 32, 65_536)):
        started, channel = time.process_time(), KnownChannel(snr_db)
        model = e2ephy.learn(channel.black_box(0), messages, length, budget)
        seconds = time.process_time() - started
        memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        qam = e2ephy.load("qam4096" if length == 1 else "qam4^4")
        ours, theirs = (exact_rate(channel, each.codebook, words=2**16) for each in (model, qam))
        print(f"M = {messages}, n = {length}: {seconds:.0f} s, {memory:.2f} GB, ", end="")
        print(f"{ours - theirs:+.3f} bit over QAM")
