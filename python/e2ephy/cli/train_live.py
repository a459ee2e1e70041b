"""`gr-e2e train` on a live link."""

import logging
import math
from pathlib import Path
from typing import Any

from e2ephy.atomic import save_keeping_old
from e2ephy.cli.output import print_json
from e2ephy.transport.address import Address
from e2ephy.transport.client import LinkClient

_log = logging.getLogger("e2ephy")


def train_live(
    choices: dict[str, Any], values: dict[str, Any], out: Path | None, as_json: bool
) -> None:
    """Improve the link, given fields of `Design` and the other options."""
    address = Address.parse(values["endpoint"], values["keys"])

    from e2ephy.cli.watching import watching  # PyTorch
    from e2ephy.trainer.events import Event, Outcome
    from e2ephy.trainer.live import LiveSettings, LiveTrainer

    settings = LiveSettings(**{name: values[name] for name in LiveSettings.model_fields})

    def report(event: Event) -> None:
        if not isinstance(event, Outcome):
            return show(event)
        if out:
            save_keeping_old(out, (event.withheld or event.model).to_bytes())
        if as_json:
            facts = {"adopted": event.adopted, "model": event.model.name, "reason": event.reason}
            facts["withheld"] = event.withheld and event.withheld.name
            if found := event.leakage:
                facts["aclr_db"], facts["aclr_stderr_db"] = found.aclr_db, found.stderr_db
                facts["aclr_source"] = "measured" if found.is_measured else "predicted"
            print_json(facts | {"channel_uses": link.channel_uses})
        show(event)
        if out and event.withheld:
            _log.info("The candidate, %s, is saved in %s.", event.withheld.name, out)

    patience = values["timeout"] or math.inf
    with LinkClient(address, "trainer", patience) as link, watching(link, values["log"]) as show:
        trainer = LiveTrainer(link, choices, settings, report)
        (trainer.improve if values["once"] else trainer.run)()
