"""The wall time and memory of the commands and API calls, on small and large inputs."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import harness
import numpy as np

from e2ephy.channels.settings import ChannelSettings
from e2ephy.channels.simulator import Simulator
from e2ephy.cli.processes import GR_E2E

IMPORTS = "import torch, e2ephy.train.offline, e2ephy.recording.diagnosis, e2ephy.recording.pairs"
BLOCKS = "from gnuradio import e2e; e2e.transmitter(); e2e.receiver()"
MODEL = (
    "import e2ephy, numpy; m = e2ephy.load('qam64'); y = m.encode(numpy.arange({}) % 64); "
    "m.decode(y); m.llr(y)"
)
ESTIMATE = (
    "import e2ephy, numpy; d = numpy.load('{}.npz'); e2ephy.estimate_mi(d['sent'], d['received'])"
)
LEARN = (
    "import e2ephy; from e2ephy.channels.simulator import ChannelSettings, Simulator; "
    "e2ephy.learn(Simulator(ChannelSettings(esn0_db=20, saturation=1.5)), {}, budget={})"
)
RUNS = [
    "--help",
    "keys",
    "doctor",
    "grc --examples .",
    "grc --compile . simulated_link.grc",
    "export qam4096 --out book.csv",
    "probe --out probe.cf32",
    "inspect qam64",
    ("Python's imports for inspect and train", IMPORTS),
    "inspect --sent small.npz --received small.npz",
    "inspect --sent large.npz --received large.npz",
    "inspect --sent sent.csv --received received.csv",
    "inspect --sent large.npz --received 4GB.cf32",
    "train --recording small.npz --out small.safetensors",
    "train --recording large.npz --out large.safetensors",
    "evaluate qam64 --ebn0-db 6",
    "evaluate qam64 --ebn0-db 0:18",
    "evaluate small.safetensors --channel amplifier --retrain --out report",
    "study --out study --messages 16",
    ("encode, decode and llr: 100 words", MODEL.format(100)),
    ("encode, decode and llr: 10 million words", MODEL.format(10**7)),
    ("learn: 64 messages, 16,384 uses", LEARN.format(64, 16_384)),
    ("learn: 64 messages, 163,840 uses", LEARN.format(64, 163_840)),
    ("learn: 640 messages, 163,840 uses", LEARN.format(640, 163_840)),
    ("estimate_mi: 10,000 pairs", ESTIMATE.format("small")),
    ("estimate_mi: a million pairs", ESTIMATE.format("large")),
    ("Making the modem's blocks", BLOCKS),
    (
        "The same, compiling for the first time",
        f"import os; os.environ['NUMBA_CACHE_DIR'] = 'cold'; {BLOCKS}",
    ),
]


def write_inputs(folder: Path) -> None:
    """Write pairs from an amplifier: 10,000 and a million, the latter also as CSV and in 4 GB."""
    x = (np.random.default_rng(0).standard_normal((10**6, 2)).view(complex)[:, 0] / 2**0.5).astype(
        np.complex64
    )
    y = Simulator(ChannelSettings(saturation=2, am_pm_rad=0.3, esn0_db=20, frequency_offset=0.001))(
        x
    )
    np.savez(folder / "small.npz", sent=x[:10_000], received=y[:10_000])
    np.savez(folder / "large.npz", sent=x, received=y)
    for name, samples in (("sent", x), ("received", y)):
        np.savetxt(folder / f"{name}.csv", samples.view(np.float32).reshape(-1, 2), "%.6f", ",")
    with (folder / "4GB.cf32").open("wb") as file:
        file.seek(8 * 10**7)
        file.write(y.tobytes())
        file.truncate(2**32)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        # In another process, because a child's peak memory starts from its parent's.
        subprocess.run(
            [sys.executable, "-c", f"from commands import *; write_inputs(Path({name!r}))"],
            cwd=Path(__file__).parent,
            check=True,
        )
        harness.header(["Call", "Seconds", "Memory, MB"])
        for run in RUNS:
            label, command = (
                (f"`{run}`", [*GR_E2E, *run.split()])
                if isinstance(run, str)
                else (run[0], [sys.executable, "-c", run[1]])
            )
            if all(word in label for word in sys.argv[1:]):
                started = time.perf_counter()
                process = subprocess.Popen(
                    command, cwd=name, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
                )
                _, status, usage = os.wait4(process.pid, 0)
                harness.row(
                    label,
                    "failed" if status else f"{time.perf_counter() - started:.2f}",
                    usage.ru_maxrss // 1000,
                )
