"""Seeded hostile input to each parser and each end, under a cap on memory and time."""

import pytest
from helpers import capped
from hostile import files
from hostile.targets import SEEDS

EVERY_TARGET = """
import random
from hostile.targets import SEEDS

for target, seeds in SEEDS.items():
    for seed in range(seeds):
        print(target.__name__, seed, flush=True)
        target(random.Random(seed))
"""


@pytest.mark.timeout(900)
def test_every_target_holds():
    result = capped(EVERY_TARGET, seconds=300)  # with time to compile the kernels
    tried = result.stdout.splitlines()
    assert result.returncode == 0, (tried[-1:], result.stderr[-3000:])
    assert len(tried) == sum(SEEDS.values())


@pytest.mark.parametrize("name", files.NAMES)
def test_each_file_that_the_readers_target_damages_is_read_when_whole(tmp_path, name):
    assert files.sample(name, tmp_path, bytes, str.encode) is not None
