"""Run an "auto" link with a trainer beside one without, and watch their goodput and memory.

    python benchmarks/soak.py [MINUTES]

Both run at 1 MS/s, as flowgraphs in this process with a collector each. The Es/N0 and the amplifier
drift, and now and then the air fails. That schedule goes by the count of samples, so both links
meet the same one however the host stalls. The status is 1 if a byte is wrong or missing, if the
trained link delivers under 95% of the other's bytes in any stretch, or if a process's memory grows.
"""

import math
import os
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import harness
import numpy as np
from gnuradio import blocks, e2e, gr

from e2ephy.channels.settings import ChannelSettings
from e2ephy.channels.simulator import Simulator
from e2ephy.host.processes import GR_E2E, child

RATE, SPS = 10**6, 4
STEP, STRETCH = RATE // 10, 120 * RATE  # samples: between changes of the channel; in a row
PERIOD_SECONDS = 600  # so the last two thirds of half an hour meet the same conditions
OUTAGES = (70, 3), (410, 8)  # the start and the length of each in a period, in seconds
LEAST_SHARE = 0.95
SLACK_MB, SLACK_SHARE = 10, 0.02  # the allocator's own wandering: whichever is more
DATA = np.random.default_rng(0).integers(256, size=1_000_003, dtype=np.uint8)


def conditions(seconds: float) -> dict[str, float]:
    """Return the channel's settings at a time."""
    seconds %= PERIOD_SECONDS
    turn = 2 * math.pi * seconds / PERIOD_SECONDS
    is_out = any(0 <= seconds - start < length for start, length in OUTAGES)
    return {
        "esn0_db": -20 if is_out else 21 + 5 * math.sin(turn),
        "saturation": 1.7 + 0.3 * math.cos(2 * turn),
        "am_pm_rad": 0.45 + 0.15 * math.sin(3 * turn),
    }


class Checker(gr.sync_block):
    """Counts the bytes that arrive, and those that are not the next of `DATA`."""

    def __init__(self) -> None:
        super().__init__("checker", [np.uint8], None)
        self.size = self.wrong = 0

    def work(self, inputs: list[np.ndarray], _: object) -> int:
        """Take what has arrived."""
        places = (self.size + np.arange(len(inputs[0]))) % len(DATA)
        self.wrong += int(np.count_nonzero(inputs[0] != DATA[places]))
        self.size += len(places)
        return len(places)


class Air(gr.sync_block):
    """The drifting channel. `totals` has the bytes that had arrived when each stretch began."""

    def __init__(self, checker: Checker, stretch: int) -> None:
        super().__init__("air", [np.complex64], [np.complex64])
        self._simulator = Simulator(ChannelSettings(phase_noise_rad=0.08), SPS)
        self._checker, self._stretch, self.totals = checker, stretch, list[int]()

    def work(self, inputs: list[np.ndarray], outputs: list[np.ndarray]) -> int:
        """Pass samples, up to the next change."""
        done = self.nitems_read(0)
        if not done % STEP:
            self._simulator.change(**conditions(done / RATE))
        if not done % self._stretch:
            self.totals.append(self._checker.size)
        samples = inputs[0][: STEP - done % STEP]
        outputs[0][: len(samples)] = self._simulator(samples)
        return len(samples)


class Link(gr.top_block):
    """One adaptive link."""

    def __init__(self, endpoint: str, stretch: int) -> None:
        super().__init__()
        self.checker = Checker()
        self.air, self.receiver = Air(self.checker, stretch), e2e.receiver("auto", SPS, endpoint)
        throttle = blocks.throttle(8, RATE)
        for block in (throttle, self.air):  # a call to a Python block costs thousands of samples
            block.set_min_output_buffer(2**16)
        self.connect(
            blocks.vector_source_b(DATA.tolist(), True),
            e2e.transmitter("auto", SPS, endpoint=endpoint, sample_rate=RATE),
            throttle,
            self.air,
            e2e.channel(SPS, frequency_offset=0.01, clock_ppm=30),
            self.receiver,
            self.checker,
        )


def watch(links: list[Link], pids: dict[str, int], stretch: int, rows: int) -> list[str]:
    """Print a row for each stretch, and return what went wrong."""
    titles = ["Minute", "Pace", "Trained, bit", "Untrained", "Ratio", "Swaps"]
    harness.header([*titles, *(f"{name}, MB" for name in pids)])
    faults, memory, started = [], {name: list[int]() for name in pids}, time.monotonic()
    for row in range(1, rows + 1):
        deadline = time.monotonic() + 10 * stretch / RATE
        while any(len(link.air.totals) <= row for link in links):
            time.sleep(1)
            for name, pid in pids.items():
                memory[name].append(harness.megabytes(pid))
                if not memory[name][-1]:
                    return [*faults, f"{name} stopped"]
            if time.monotonic() > deadline:
                return [*faults, "a link hangs"]
        trained, untrained = (
            8 * (link.air.totals[row] - link.air.totals[row - 1]) * SPS / stretch for link in links
        )
        seconds, ratio = row * stretch / RATE, trained / untrained if untrained else math.nan
        figures = seconds / (time.monotonic() - started), trained, untrained, ratio
        swaps, sizes = links[0].receiver.status()["swaps"], (each[-1] for each in memory.values())
        harness.row(f"{seconds / 60:.0f}", *(f"{each:.3f}" for each in figures), swaps, *sizes)
        if not ratio >= LEAST_SHARE:
            faults.append(f"the ratio was {ratio:.3f} in the stretch to minute {seconds / 60:.0f}")
    print()
    return faults + [f"{name} grew" for name, sizes in memory.items() if has_grown(name, sizes)]


def has_grown(name: str, sizes: list[int]) -> bool:
    """Compare the median memory in the last third of the run with that in the middle third."""
    first, middle, last = (statistics.median(part) for part in np.array_split(sizes, 3))
    print(f"{name}: {first:.0f}, {middle:.0f} and {last:.0f} MB in each third; most {max(sizes)}")
    return last - middle > max(SLACK_MB, SLACK_SHARE * middle)


def main(minutes: float) -> list[str]:
    """Run both links for so many `minutes`, and return what went wrong."""
    rows = max(round(60 * minutes * RATE / STRETCH), 1)
    stretch = max(round(60 * minutes * RATE / rows / STEP), 30) * STEP
    with ExitStack() as stack:
        endpoints = [stack.enter_context(harness.collector()) for _ in range(2)]
        collectors = Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()
        links = [Link(endpoint, stretch) for endpoint in endpoints]
        harness.RESULTS.mkdir(exist_ok=True)
        log = stack.enter_context((harness.RESULTS / "soak-trainer.log").open("w"))
        train = [*GR_E2E, "train", "--endpoint", endpoints[0]]
        trainer = stack.enter_context(child(train, stdout=log, stderr=subprocess.STDOUT))
        for link in links:
            link.start()
            stack.callback(link.wait)
            stack.callback(link.stop)
        pids = {"Flowgraphs": os.getpid(), "Collector": int(collectors[0]), "Trainer": trainer.pid}
        faults = watch(links, pids | {"Other collector": int(collectors[1])}, stretch, rows)
    for name, link in zip(("trained", "untrained"), links, strict=True):
        size, wrong, gaps = link.checker.size, link.checker.wrong, link.receiver.status()["gaps"]
        print(f"The {name} link delivered {size:,} bytes: {wrong:,} wrong, with {gaps} gaps")
        faults += [f"the {name} link's bytes are not those that were sent"] * bool(wrong or gaps)
    return faults


if __name__ == "__main__":
    sys.exit("; ".join(main(float(sys.argv[1]) if sys.argv[1:] else 30)) or None)
