"""Fuzz the wire, the air, the codes and the files. It needs atheris, and is not part of CI.

    python benchmarks/fuzz.py -max_total_time=120

The targets are those of tests/hostile, which the tests run from seeds. Here the fuzzer makes their
random choices, guided by the branches of Python that each input reaches.
"""

import logging
import random
import sys
import warnings

import atheris
import harness

# Numba compiles a function from its bytecode, so no module that has a kernel can be instrumented.
COMPILED = [
    ".".join(path.relative_to(harness.ROOT / "python").with_suffix("").parts)
    for path in (harness.ROOT / "python").rglob("*.py")
    if "kernels" in f"{path.parent.name} {path.read_text()}"
]
sys.path.insert(0, str(harness.ROOT / "tests"))
with atheris.instrument_imports(include=["e2ephy"], exclude=COMPILED):
    from hostile.targets import SEEDS

# A seed costs each target about as much as the inverse of its count, so they share the time evenly.
TARGETS = [target for target, seeds in SEEDS.items() for _ in range(max(seeds // 40, 1))]


class Choices(random.Random):
    """Draws from the fuzzer's bytes, and when those run out, from a generator that they seed."""

    def __init__(self, raw: bytes) -> None:
        super().__init__(raw[:8])
        self._raw = raw

    def getrandbits(self, bits: int) -> int:
        """Return the next `bits` bits."""
        size = -(-bits // 8)
        if size > min(len(self._raw), 8):
            return super().getrandbits(bits)
        taken, self._raw = self._raw[:size], self._raw[size:]
        return int.from_bytes(taken, "little") % 2**bits

    def random(self) -> float:
        """Return the next number from 0 to 1."""
        return self.getrandbits(16) / 2**16


def one_input(raw: bytes) -> None:
    """Try one input on one of the targets."""
    choices = Choices(raw)
    choices.choice(TARGETS)(choices)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore", RuntimeWarning)
    for target in SEEDS:  # the kernels are compiled before the fuzzer's clock starts
        target(random.Random(0))
    harness.RESULTS.mkdir(exist_ok=True)
    options = ["-max_len=256", "-len_control=0", "-timeout=60", "-rss_limit_mb=2000"]
    options += [f"-artifact_prefix={harness.RESULTS}/"]
    atheris.Setup([sys.argv[0], *options, *sys.argv[1:]], one_input)
    atheris.Fuzz()
