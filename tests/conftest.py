import os
import random

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import pytest
from helpers import channel, collector_thread

import e2ephy


def pytest_addoption(parser):
    parser.addoption(
        "--usrp", metavar="ARGS", help="run the loopback test on this real USRP, such as type=b200"
    )
    parser.addoption("--faults", type=int, default=8, help="how many times the fault test strikes")


@pytest.fixture(autouse=True)
def seeded_runs(monkeypatch):
    """A transmitter's run sets its headers and its whitening, and so which frames fail."""
    monkeypatch.setattr("secrets.randbits", random.Random(0).getrandbits)


@pytest.fixture(scope="session")
def learned():
    """A trained model whose decoder has several mixture components."""
    return e2ephy.learn(
        channel(esn0_db=22, interferer_db=-14, interferer_frequency=0.5), 16, budget=4096
    )


@pytest.fixture
def address():
    """The address of a running collector."""
    with collector_thread() as running:
        yield running
