import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import (
    PlainLink,
    assert_refused,
    collector_process,
    gr_e2e,
    gr_e2e_json,
    noise,
    wait_for,
)

import e2ephy
from e2ephy.demo.run import in_order
from e2ephy.host.processes import GR_E2E, child
from e2ephy.transport.address import Address
from e2ephy.transport.client import LinkClient


def test_the_demo_doubles_the_goodput_and_halves_the_errors_of_qam(tmp_path):
    pytest.importorskip("gnuradio.gr")
    result = gr_e2e_json("demo", "--out", tmp_path, "--max-error-ratio", 0.5)
    goodput, adaptive = result["goodput"], result["adaptive"]
    assert goodput["fixed"] == pytest.approx(2.72, abs=0.01)
    assert goodput["untrained"] > 5.6 and goodput["learned"] > 5.8 and adaptive["adopted"]
    assert e2ephy.load(adaptive["model"]).origin["measured"]["gain_bits"] > 0
    assert (
        result["learned"]["bler"] <= result["baseline"]["bler"] / 2 <= result["plain"]["bler"] / 2
    )
    assert (result["swaps"], result["frames_lost"], result["data_intact"]) == (1, 0, True)
    assert result["aclr_db"]["learned"] > min(result["aclr_db"]["untrained"], 30) - 0.3
    assert result["bytes"] > 10**5 and result["channel_uses"] > result["learning_uses"] > 0
    assert e2ephy.load(tmp_path / "model.safetensors").origin["measured"]["gain_bits"] > 0.2
    assert (tmp_path / "report.html").read_text().count("data:image/png") == 4


def test_the_demos_check_of_its_data_allows_loss_but_no_change():
    sent = noise(999).tobytes()
    assert in_order(sent[:1000] + sent[3000:5000], sent)
    assert not in_order(sent[:1000] + b"?" + sent[1001:2000], sent)
    assert not in_order(sent[3000:5000] + sent[:1000], sent)


@pytest.mark.parametrize("blow", [signal.SIGINT, signal.SIGKILL])
def test_stopping_the_demo_leaves_no_process_behind(tmp_path, blow):
    pytest.importorskip("gnuradio.gr")
    with child(
        [*GR_E2E, "demo", "--out", tmp_path],
        stderr=subprocess.PIPE,
        env=os.environ | {"TMPDIR": str(tmp_path)},
    ) as demo:
        assert any("measured" in line for line in demo.stderr)
        parts = Path(f"/proc/{demo.pid}/task/{demo.pid}/children").read_text().split()
        demo.send_signal(blow)
        assert "Traceback" not in demo.stderr.read() and demo.wait() != 0
    assert len(parts) >= 5  # two collectors, two flowgraphs, and a trainer or both

    def lives(pid):
        try:
            return bool(Path(f"/proc/{pid}/cmdline").read_bytes())
        except OSError:
            return False

    wait_for(lambda: not any(map(lives, parts)))


def test_a_missing_or_damaged_model_gives_one_line(tmp_path):
    (tmp_path / "cut.safetensors").write_bytes(e2ephy.load("qam16").to_bytes()[:-9])
    assert_refused(gr_e2e("publish", tmp_path / "gone.safetensors"), "no model", "gone")
    assert_refused(gr_e2e("evaluate", tmp_path / "cut.safetensors"), "damaged")


def test_a_port_in_use_gives_one_line_and_ctrl_c_frees_it():
    with collector_process() as first:
        assert_refused(gr_e2e("collect", "--endpoint", first.endpoint), "already in use")
        first.send_signal(signal.SIGINT)
        assert first.wait() == 0
    with collector_process(endpoint=first.endpoint) as second:
        assert second.endpoint == first.endpoint


@pytest.mark.parametrize(
    ("fault", "fix"),
    [
        ("No module named 'gnuradio.gr'", "apt install gnuradio"),
        ("_ARRAY_API not found", "numpy<2"),
    ],
)
def test_a_missing_or_broken_gnu_radio_gives_one_line_with_the_fix(tmp_path, fault, fix):
    (tmp_path / "gnuradio").mkdir()
    (tmp_path / "gnuradio/__init__.py").write_text(f"raise ImportError({fault!r})")
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    assert_refused(gr_e2e("demo", "--out", tmp_path, env=environment), fix)
    doctor = gr_e2e("doctor", env=environment)
    assert doctor.returncode == 1 and fix in doctor.stdout


def test_publishing_to_nobody_gives_one_line():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        result = gr_e2e(f"publish qam4 --endpoint 127.0.0.1:{unused.getsockname()[1]} --timeout .5")
    assert_refused(result, "gr-e2e collect")


def test_options_come_from_yaml_and_numbers_are_numbers(address, tmp_path):
    config, log = tmp_path / "link.yaml", tmp_path / "log.jsonl"
    config.write_text(
        f"Endpoint: {address}\ntrain:\n  budget: 1e4\n  watch-seconds: 5e-1\n  once: yes\n  "
        f"log: {log}\n"
    )
    with PlainLink(address) as plain:
        assert gr_e2e_json("publish", "psk8", "--config", config)["id"] == plain.sender.end.model.id
        assert "nothing to learn" in gr_e2e_json("train", "--config", config)["reason"]
    assert '"frames_lost": 0' in log.read_text()
    config.write_text("budgett: 1\n")
    assert_refused(gr_e2e("train", "--config", config), "budgett")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("train --sent a.csv", "pairs"),
        ("train --sent a.csv --received b.csv", "--out"),
        ("train --sent a.csv --received b.csv --out m.safetensors", "no file 'a.csv'"),
        ("train --recording a --budget 999", "--budget is only for learning on a live link"),
        ("train --messages 1e9", "4096"),
        ("train --design-snr-db 18,5", "not a number"),
        ("collect --endpoint 0.0.0.0:5750", "keys"),
        ("evaluate qam4 --ebn0-db 0:1e9", "1000 steps"),
        ("evaluate qam4 --endpoint 127.0.0.1:9", "--live"),
        ("evaluate qam4 --sent a --received b --out report", "--out does not apply"),
        ("inspect qam4 --design-snr-db 9", "needs --sent"),
        ("study --out s --messages 16 --messages 5000", "4096"),
        ("export qam4 --out x.doc", ".doc"),
        ("nonsense", "No such command"),
    ],
)
def test_bad_arguments_give_one_line(tmp_path, arguments, cause):
    assert_refused(gr_e2e(arguments, cwd=tmp_path), cause)


def test_a_full_disk_while_recording_ends_the_collector_and_keeps_the_pairs(tmp_path):
    resource = pytest.importorskip("resource")
    with collector_process("--record", tmp_path / "pairs", stderr=subprocess.PIPE) as collector:
        resource.prlimit(collector.pid, resource.RLIMIT_FSIZE, (200_000, 200_000))
        address = Address.parse(collector.endpoint)
        with PlainLink(address), LinkClient(address, "trainer", 60) as link:
            link.exchange([noise(5040, power=0.5)] * 2)
            link._patience = 2
            with pytest.raises(e2ephy.E2EError):
                link.exchange([noise(5040, power=0.5)])
            assert collector.wait() == 1
        assert "first 10080 pairs are kept" in collector.stderr.read()
    assert (tmp_path / "pairs.sigmf-data").stat().st_size == 10_080 * 16


def test_a_model_is_described():
    facts = gr_e2e_json("inspect", "qam16")
    assert (facts["papr_db"], facts["min_distance"]) == pytest.approx((2.553, 0.632), abs=1e-3)
    assert (len(facts["codebook"]), facts["origin"]["method"]) == (16, "classical")


def test_huge_input_is_refused_in_little_memory(tmp_path):
    for name in ("model.safetensors", "points.csv", "settings.yaml"):
        with (tmp_path / name).open("wb") as file:
            file.truncate(2**36)
    capped = ["prlimit", "--data=1000000000", "--cpu=60", sys.executable, "-m", "e2ephy"]
    for arguments in (
        ["publish", "model.safetensors"],
        ["publish", "points.csv"],
        ["collect", "--config", "settings.yaml"],
    ):
        assert_refused(
            subprocess.run(capped + arguments, cwd=tmp_path, capture_output=True, text=True),
            "limit",
        )
