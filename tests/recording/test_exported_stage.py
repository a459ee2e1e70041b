"""A model's stage is kept where a format can hold it, and is never dropped with no word."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from stages import typical_stage

import e2ephy
from e2ephy.cli.export import export
from e2ephy.cli.inspect import inspect


@pytest.fixture
def stage(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    stage = replace(typical_stage(), aclr_db=40)
    replace(e2ephy.load("qam16"), stage=stage).save("m.safetensors")
    return stage


def exporting(name):
    return CliRunner().invoke(export, f"m.safetensors --out {name}", catch_exceptions=False).output


@pytest.mark.parametrize("name", ["out.json", "out.safetensors"])
def test_it_loads_again_whole(stage, name):
    assert "lacks" not in exporting(name)
    assert e2ephy.load(name).stage.to_bytes() == stage.to_bytes()


def test_a_c_header_holds_every_value(stage, tmp_path):
    assert "lacks" not in exporting("out.h")
    text = (tmp_path / "out.h").read_text()
    for name, values in stage.tensors().items():
        body = re.search(rf"e2e_{name.replace('.', '_')}[\[\d\]]+ =([^;]*);", text)[1]
        nested = json.loads(body.translate(str.maketrans("{}", "[]", "f")))
        assert np.array_equal(np.float32(nested), values)


@pytest.mark.parametrize("name", ["out.py", "out.csv", "out.npy", "out.mat"])
def test_other_formats_say_that_they_lack_it(stage, name):
    assert re.search(f"{name} lacks the model's stage.*40 dB", exporting(name))


def test_a_damaged_stage_in_json_is_refused(stage, tmp_path):
    exporting("out.json")
    facts = json.loads((tmp_path / "out.json").read_text())
    for change in ({"table": None}, {"filter": [[1, 0], [1]]}, {"pulses": [[1e99]]}):
        (tmp_path / "bad.json").write_text(json.dumps(facts | {"stage": facts["stage"] | change}))
        with pytest.raises(e2ephy.E2EError, match="stage"):
            e2ephy.load("bad.json")


def test_inspect_describes_it(stage):
    facts = json.loads(CliRunner().invoke(inspect, "m.safetensors --json").output)["stage"]
    expected = {"sps": 4, "aclr_limit_db": 40, "parameters": stage.size, "peaks": "cancelled"}
    assert expected.items() <= facts.items() and facts["predistorts"]
