"""Three rounds by file through the demo's channel, beside the demo's own live learning."""

import subprocess
import tempfile
from pathlib import Path

import harness
import numpy as np

import e2ephy
from e2ephy.channels.settings import ChannelSettings
from e2ephy.channels.simulator import Simulator
from e2ephy.host.processes import GR_E2E

DEMO = {
    "saturation": 1.6,
    "am_pm_rad": 0.5,
    "phase_noise_rad": 0.08,
    "frequency_offset": 0.01,
    "clock_ppm": 30,
    "delay_samples": 137.4,
}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        folder, files = Path(name), ""

        def run(words: str) -> None:
            """Run a command in the folder."""
            subprocess.run([*GR_E2E, *words.split()], cwd=folder, check=True, capture_output=True)

        for n in range(3):
            run(f"probe --out probe{n}.cf32 --seed {n}" + " --model files.safetensors" * bool(n))
            air = Simulator(ChannelSettings(esn0_db=24, seed=n, **DEMO), 4)
            played = np.fromfile(folder / f"probe{n}.cf32", np.complex64)
            air(played).tofile(folder / f"capture{n}.cf32")
            files += f" --sent probe{n}.cf32 --received capture{n}.cf32"
            run(f"train {files} --out files.safetensors" + " --start files.safetensors" * bool(n))
        run("demo --out .")
        harness.header(["Learned", "MI through the modem, bit", "Symbol errors"])
        for label, file in (("by file", "files.safetensors"), ("live", "model.safetensors")):
            result = e2ephy.compare(folder / file, DEMO, esn0_db=24, modem=True, errors=10_000)
            (point,) = result.entries[0].points
            harness.row(label, f"{point['mi_bits']:.3f}", f"{point['bler']:.2%}")
