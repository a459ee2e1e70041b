"""Sionna's side of ldpc.py, for an environment of its own. It prints one JSON value."""

import json
import sys
import time

import torch
from sionna.phy.fec.ldpc import LDPC5GDecoder, LDPC5GEncoder

torch.set_num_threads(1)
torch.manual_seed(0)
k, n, snr = int(sys.argv[1]), int(sys.argv[2]), 10 ** (float(sys.argv[3]) / 10)
encoder = LDPC5GEncoder(k, n)
bits = torch.randint(2, (32, k)).float()
llr = 2 * snr * (2 * encoder(bits) - 1) + 2 * snr**0.5 * torch.randn(32, n)

# It cannot stop early, so it gets the fewest iterations that decode every block.
iterations = next(
    i for i in range(5, 50) if (LDPC5GDecoder(encoder, num_iter=i)(llr) == bits).all()
)
decoder, best = LDPC5GDecoder(encoder, num_iter=iterations), 0.0
for batch in (1, 8, 32):
    started = time.process_time()
    for part in llr.split(batch):
        decoder(part)
    best = max(best, bits.numel() / (time.process_time() - started) / 1e6)
print(json.dumps([best, iterations]))
