import pytest
from click.testing import CliRunner
from helpers import PlainLink

import e2ephy
from e2ephy.cli.train import train
from e2ephy.trainer.live import LiveSettings, LiveTrainer


def test_the_papers_own_set_up_improves_a_live_link_by_options_alone(address):
    options = f"--once --endpoint {address} --budget 10752 --timeout 60"
    with PlainLink(address, esn0_db=20, phase_noise_rad=0.14) as plain:
        papers = " --critic paper --encoder dense --bound dv"
        CliRunner().invoke(train, options + papers, catch_exceptions=False)
        origin = plain.sender.end.model.origin
    choices = [origin["settings"][key] for key in ("critic", "critic_width", "encoder", "bound")]
    assert (origin["method"], choices) == ("mine", ["paper", 20, "dense", "dv"])
    assert origin["measured"]["gain_bits"] > 0.05


def test_a_live_trainer_refuses_a_bad_part_before_it_touches_the_link():
    with pytest.raises(e2ephy.E2EError, match="the penalty"):
        LiveTrainer(None, {"penalty": lambda codebook: 0.0}, LiveSettings())
