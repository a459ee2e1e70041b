import re
import sys

import numpy as np
import pytest
import torch
from click.testing import CliRunner
from helpers import ROOT, awgn_rate, channel, noise
from torch import nn

import e2ephy
from e2ephy.cli.train import train
from e2ephy.learner.parts import load_part

PARTS, EXAMPLE = re.findall(r"```python\n(.*?)```", (ROOT / "docs/parts.md").read_text(), re.S)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The current folder, with the manual's `parts.py` in it."""
    (tmp_path / "parts.py").write_text(PARTS)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    yield tmp_path
    sys.modules.pop("parts", None)


def papr_db(model):
    power = abs(model.codebook) ** 2
    return 10 * np.log10(power.max() / power.mean())


class Scores(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.weight, self.function = nn.Parameter(torch.ones(())), function

    def forward(self, *inputs):
        return self.function(self.weight, *inputs)


def test_the_manuals_example_learns_within_its_papr_limit(folder):
    exec(EXAMPLE, names := {})
    model = e2ephy.Model.from_bytes(names["model"].to_bytes())
    assert papr_db(model) < 1.6
    assert awgn_rate(model.codebook, 13.5) > 3.65  # 16-PSK, within the limit too, has 3.2
    assert model.origin["settings"]["critic"] == "own:Critic"


def test_a_users_encoder_is_made_once_and_its_own_output_is_the_codebook():
    made = []
    model = e2ephy.learn(
        channel(esn0_db=13),
        16,
        budget=4096,
        encoder=lambda *sizes: made.append(nn.Embedding(*sizes)) or made[0],
    )
    (words,) = (each.weight.detach().numpy().view(np.complex64) for each in made)
    assert np.allclose(model.codebook, words / np.mean(abs(words) ** 2) ** 0.5, atol=0.02)
    assert awgn_rate(model.codebook, 13) > awgn_rate(e2ephy.load("qam16").codebook, 13)


def test_a_users_bound_is_what_trains_the_critic():
    def upside_down(t):
        return t.logsumexp(0) - t.diagonal()

    x = noise(1000)
    y = x + noise(1000, 1, 0.1)
    assert e2ephy.estimate_mi(x, y, bound=lambda t: -upside_down(t)).bits > 3
    assert e2ephy.estimate_mi(x, y, bound=upside_down).bits < 2


@pytest.mark.parametrize(
    ("part", "cause"),
    [
        ({"critic": lambda _: Scores(lambda w, x, y: w * x * y)}, r"shaped \(7, 2\); expected"),
        ({"critic": lambda _: Scores(lambda w, x, y: (x * y).sum(-1))}, "gradient in its param"),
        ({"critic": lambda _: Scores(lambda w, x, y: w * (x.detach() * y).sum(-1))}, "in x"),
        ({"critic": lambda _: Scores(lambda w, x, y: w * (x * y).sum(-1).log())}, "NaN"),
        ({"critic": lambda _: nn.Bilinear(3, 3, 1)}, "critic, given .* raised RuntimeError"),
        ({"critic": nn.Bilinear(2, 2, 1)}, "pass its class"),
        ({"critic": lambda: None}, r"make\(2\) raised TypeError"),
        ({"critic": lambda _: None}, "not a torch module"),
        ({"encoder": lambda m, _: nn.Embedding(m, 3)}, r"expected a real tensor shaped \(64, 2\)"),
        ({"encoder": lambda *size: nn.Embedding(*size).requires_grad_(False)}, "no gradient"),
        ({"encoder": lambda *size: Scores(lambda w, m: w.expand(size))}, "the same word"),
        ({"bound": lambda t: t.mean().item()}, "returned float"),
        ({"bound": lambda t: t.mean().detach()}, "no gradient"),
        ({"penalty": lambda c: c.mean()}, "complex64"),
        ({"penalty": lambda c: (0 * c.real).sum().sqrt()}, "gradient in the codebook holds NaN"),
    ],
)
def test_a_bad_part_is_named_before_any_air_time_is_spent(part, cause):
    with pytest.raises(e2ephy.E2EError, match=cause):
        e2ephy.learn(lambda _: pytest.fail("it sent probes"), **part)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("absent.py:f", "no Python file absent.py"),
        ("parts.py", "expected file.py:name"),
        ("parts.py:absent", "no function or class named 'absent'"),
        ("broken.py:f", "broken.py raised SyntaxError"),
    ],
)
def test_a_part_that_cannot_be_loaded_names_its_cause(folder, source, cause):
    (folder / "broken.py").write_text("def f(:")
    with pytest.raises(e2ephy.E2EError, match=cause):
        load_part(source)


def test_train_takes_parts_from_a_file(folder):
    x = noise(8000)
    np.save("x.npy", x)
    np.save("y.npy", x + noise(8000, 1, 0.05))
    options = "--sent x.npy --received y.npy --out m.safetensors --messages 16 --bound InfoNCE"
    own = " --encoder parts.py:encoder --penalty parts.py:papr"
    CliRunner().invoke(train, options + own, catch_exceptions=False)
    model = e2ephy.load("m.safetensors")
    assert (papr_db(model) < 1.6, model.origin["settings"]["encoder"]) == (True, "own:encoder")
