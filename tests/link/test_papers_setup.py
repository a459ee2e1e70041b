import pytest
from click.testing import CliRunner
from lab import SeededLink

import e2ephy
from e2ephy.cli.train import train
from e2ephy.trainer.live import LiveSettings, LiveTrainer


def test_the_papers_own_set_up_improves_a_live_link_by_options_alone(monkeypatch):
    link = SeededLink("qam16", esn0_db=22, phase_noise_rad=0.2)
    monkeypatch.setattr("e2ephy.cli.train_live.LinkClient", lambda *_: link)
    options = "--once --critic paper --encoder dense --bound dv"
    CliRunner().invoke(train, options, catch_exceptions=False)
    origin = link.current_model().origin
    choices = [origin["settings"][key] for key in ("critic", "critic_width", "encoder", "bound")]
    assert (origin["method"], choices) == ("mine", ["paper", 20, "dense", "dv"])
    assert origin["measured"]["gain_bits"] > 0.05


def test_a_live_trainer_refuses_a_bad_part_before_it_touches_the_link():
    with pytest.raises(e2ephy.E2EError, match="the penalty"):
        LiveTrainer(None, {"penalty": lambda codebook: 0.0}, LiveSettings())
