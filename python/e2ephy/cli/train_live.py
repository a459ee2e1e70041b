"""`gr-e2e train` on a live link."""

import logging
import math
from pathlib import Path
from typing import Any

from e2ephy.atomic import save_keeping_old
from e2ephy.cli.output import print_json
from e2ephy.cli.watching import watching
from e2ephy.transport.address import Address
from e2ephy.transport.client import LinkClient

_log = logging.getLogger("e2ephy")


def train_live(
    choices: dict[str, Any], values: dict[str, Any], out: Path | None, as_json: bool
) -> None:
    """Improve the link, given fields of `Design` and the other options."""
    address = Address.parse(values["endpoint"], values["keys"])

    from e2ephy.trainer.live import LiveSettings, LiveTrainer, Outcome  # PyTorch

    settings = LiveSettings(**{name: values[name] for name in LiveSettings.model_fields})

    def report(outcome: Outcome) -> None:
        name, adopted, reason = outcome.model.name, outcome.adopted, outcome.reason
        if out:
            save_keeping_old(out, (outcome.withheld or outcome.model).to_bytes())
        if as_json:
            facts = {"adopted": adopted, "model": name, "reason": reason}
            facts["withheld"] = outcome.withheld and outcome.withheld.name
            print_json(facts | {"channel_uses": link.channel_uses})
        _log.info("%s model %s: %s.", "Published" if adopted else "Kept", name, reason)
        if out and outcome.withheld:
            _log.info("The candidate, %s, is saved in %s.", outcome.withheld.name, out)

    patience = values["timeout"] or math.inf
    with LinkClient(address, "trainer", patience) as link, watching(link, values["log"]):
        trainer = LiveTrainer(link, choices, settings)
        if values["once"]:
            report(trainer.improve())
        else:
            trainer.run(report)
