"""The wall time and memory of the commands and API calls, on small and large inputs.

python benchmarks/commands.py [WORD ...]
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time

import harness

from e2ephy.host.processes import GR_E2E, child

Run = str | tuple[str, str]  # a command's arguments, or a label and Python code

INPUTS = """
import numpy as np
from e2ephy.channels.simulator import ChannelSettings, Simulator
x = np.random.default_rng(0).normal(0, 0.5**0.5, 2 * 10**6).astype(np.float32).view(np.complex64)
y = Simulator(ChannelSettings(saturation=2, am_pm_rad=0.3, esn0_db=20, frequency_offset=0.001))(x)
np.savez("small.npz", sent=x[:10_000], received=y[:10_000])
np.savez("large.npz", sent=x, received=y)
for name, samples in (("sent", x), ("received", y)):
    np.savetxt(f"{name}.csv", samples.view(np.float32).reshape(-1, 2), "%.6f", ",")
with open("4GB.cf32", "wb") as file:
    file.seek(8 * 10**7)
    file.write(y.tobytes())
    file.truncate(2**32)
"""
LINK = """
import signal, sys
from gnuradio import analog, blocks, e2e, gr
graph, data = gr.top_block(), analog.random_uniform_source_b(0, 256, 1)
link = {"endpoint": sys.argv[1], "model": sys.argv[2]}
sender = e2e.transmitter(**link, **({} if link["model"] == "auto" else {"code": "convolutional"}))
air = e2e.channel(esn0_db=24, saturation=1.6, phase_noise_rad=0.05)
graph.connect(data, sender, blocks.throttle(8, 1e6), air, e2e.receiver(**link))
signal.signal(signal.SIGINT, lambda *_: graph.stop())
graph.run()
"""
IMPORTS = "import e2ephy.trainer.offline, e2ephy.recording.diagnosis, e2ephy.recording.pairs"
BLOCK = "from gnuradio import e2e; e2e.{}({!r})"
COLD = "import os; os.environ['NUMBA_CACHE_DIR'] = 'cold{}'; "
MODEL = (
    "import e2ephy, numpy; e2ephy.load('qam{0}').save('m'); m = e2ephy.load('m'); "
    "y = m.encode(numpy.arange({1}) % {0}); m.decode(y); m.llr(y)"
)
ESTIMATE = (
    "import e2ephy, numpy; d = numpy.load('{}.npz'); e2ephy.estimate_mi(d['sent'], d['received'])"
)
LEARN = (
    "import e2ephy; from e2ephy.channels.simulator import ChannelSettings, Simulator; "
    "e2ephy.learn(Simulator(ChannelSettings(esn0_db=20, saturation=1.5)), {}, budget={})"
)
RUNS: list[Run] = [
    "--help",
    "keys",
    "doctor",
    "grc --examples .",
    "grc --compile . simulated_link.grc",
    "export qam16 --out book.csv",
    "export qam4096 --out book.csv",
    "probe --out probe.cf32",
    "probe --out probe.cf32 --frames 200",
    "inspect qam64",
    "inspect 4GB.cf32",
    ("Python's imports for `inspect` and `train`", IMPORTS),
    "inspect --sent small.npz --received small.npz",
    "inspect --sent large.npz --received large.npz",
    "inspect --sent sent.csv --received received.csv",
    "inspect --sent large.npz --received 4GB.cf32",
    "train --recording small.npz --out small.safetensors",
    "train --recording large.npz --out large.safetensors",
    "evaluate qam64 --ebn0-db 6",
    "evaluate qam64 --ebn0-db 0:18",
    "evaluate qam64 --ebn0-db 0:16 --modem",
    "evaluate qam64 --ebn0-db 5:7:0.5 --ldpc gr-fec",
    "evaluate qam64 --channel amplifier --retrain --out report",
    "evaluate auto --esn0-db 15",
    "evaluate auto --esn0-db 0:25:5 --sps 2",
    "study --out one --messages 16",
    "study --out four --messages 16 --seeds 4",
    ("`load`, `save`, `encode`, `decode`, `llr`: 100 words", MODEL.format(64, 100)),
    ("The same: 10 million words", MODEL.format(64, 10**7)),
    ("The same: a million words of 4,096 messages", MODEL.format(4096, 10**6)),
    ("`compare`: two designs", "import e2ephy; e2ephy.compare(['apsk16', 'qam16'])"),
    ("`learn`: 64 messages, 16,384 uses", LEARN.format(64, 16_384)),
    ("`learn`: 64 messages, 163,840 uses", LEARN.format(64, 163_840)),
    ("`learn`: 640 messages, 163,840 uses", LEARN.format(640, 163_840)),
    ("`learn`: 64 messages, for the first time", COLD.format(0) + LEARN.format(64, 16_384)),
    ("`estimate_mi`: 10,000 pairs", ESTIMATE.format("small")),
    ("`estimate_mi`: a million pairs", ESTIMATE.format("large")),
    ("Making a transmitter", BLOCK.format("transmitter", "qam64")),
    ("Making an `auto` transmitter", BLOCK.format("transmitter", "auto")),
    (
        "Making an `auto` transmitter for the first time",
        COLD.format(1) + BLOCK.format("transmitter", "auto"),
    ),
    ("Making a receiver", BLOCK.format("receiver", "qam64")),
    ("Making an `auto` receiver", BLOCK.format("receiver", "auto")),
    ("Making any receiver for the first time", COLD.format(2) + BLOCK.format("receiver", "auto")),
]
LIVE_RUNS = {
    "qam64": [
        "publish qam4096",
        "publish qam64",
        "evaluate qam64 --live",
        "evaluate qam64 --live --esn0-db 18:26",
        "train --once",
        "train --once --messages 256 --budget 430080",
    ],
    "auto": ["train --once"],
}


def is_wanted(label: str) -> bool:
    """Return whether a row's label has all the words that were asked for."""
    return all(word in label for word in sys.argv[1:])


def show(label: str, command: list[str]) -> None:
    """Run `command` and print its row, if that is wanted."""
    if is_wanted(label):
        started = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = "failed" if status else f"{time.perf_counter() - started:.2f}"
        harness.row(label, seconds, usage.ru_maxrss // 1000)


def interrupt(label: str, process: subprocess.Popen[str]) -> None:
    """Print how long `process` takes to end after Ctrl-C."""
    started, memory = time.perf_counter(), harness.megabytes(process.pid)
    process.send_signal(signal.SIGINT)
    seconds = "failed" if process.wait(60) else f"{time.perf_counter() - started:.2f}"
    harness.row(label, seconds, memory)


def live(model: str, runs: list[str]) -> None:
    """Time the collector's start, the `runs` on a link with `model`, and the link's end."""
    labels = {run: f"`{run}`" + " on an `auto` link" * (model == "auto") for run in runs}
    if not any(map(is_wanted, labels.values())):
        return
    started = time.perf_counter()
    collect = [*GR_E2E, "collect", "--json", "--endpoint", "127.0.0.1:0", "--record", model]
    with child(collect, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as collector:
        endpoint = json.loads(collector.stdout.readline())["endpoint"]
        seconds, memory = time.perf_counter() - started, harness.megabytes(collector.pid)
        if model != "auto":
            harness.row("`collect --record pairs`, until it listens", f"{seconds:.2f}", memory)
        with child([sys.executable, "-c", LINK, endpoint, model]) as flowgraph:
            ready = [*GR_E2E, "publish", model, "--endpoint", endpoint, "--timeout", "90"]
            subprocess.run(ready, check=True, capture_output=True)
            for run, label in labels.items():
                show(label, [*GR_E2E, *run.split(), "--endpoint", endpoint])
            if model != "auto":
                interrupt("Ctrl-C to the collector", collector)
                interrupt("Ctrl-C to a flowgraph whose collector has gone", flowgraph)


if __name__ == "__main__":
    # A child's peak memory starts from this process's, so it imports and holds nothing large.
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        subprocess.run([sys.executable, "-c", INPUTS], check=True)
        harness.header(["Call", "Seconds", "Memory, MB"])
        for run in RUNS:
            if isinstance(run, str):
                show(f"`{run}`", [*GR_E2E, *run.split()])
            else:
                show(run[0], [sys.executable, "-c", run[1]])
        for model, runs in LIVE_RUNS.items():
            live(model, runs)
