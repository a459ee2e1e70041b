"""Every target, with how many seeds the tests give it. `benchmarks/fuzz.py` fuzzes the same."""

from hostile import air, files, wire

SEEDS = {
    wire.hub: 400,
    wire.transmitter: 100,
    air.header: 2000,
    air.receiver: 40,
    air.chunks: 200,
    air.arq: 300,
    air.ldpc: 500,
    air.shaping: 300,
    files.model_file: 1000,
    files.readers: 1500,
}
