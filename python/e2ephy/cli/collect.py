"""`gr-e2e collect`."""

import logging
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import click

from e2ephy.cli.options import FILE, config_option, json_option, link_options
from e2ephy.cli.output import print_json


@click.command()
@link_options
@click.option("--record", type=FILE, help="Also write the pairs to this new SigMF recording.")
@json_option
@config_option
def collect(endpoint: str, keys: Path | None, record: Path | None, as_json: bool) -> None:
    """Pair a link's probes and relay its models.

    This is the only part that listens; the blocks and the other commands connect to it. Port 0
    takes any free port. It runs until Ctrl-C.
    """
    import numpy as np

    from e2ephy.collector.service import Collector
    from e2ephy.recording.recorder import PairRecorder
    from e2ephy.transport.address import Address
    from e2ephy.transport.messages import Probe

    def keep(pair: Probe) -> None:
        if recorder:
            sent, received = np.split(pair.symbols, 2)
            recorder.add(sent, received, pair.waveforms, pair.sps, pair.stage_bytes, pair.noise_db)

    with suppress(KeyboardInterrupt), ExitStack() as stack:
        collector = stack.enter_context(closing(Collector(Address.parse(endpoint, keys))))
        recorder = stack.enter_context(closing(PairRecorder(record))) if record else None
        logging.getLogger("e2ephy").info("Collecting on %s.", collector.endpoint)
        if as_json:
            print_json({"endpoint": collector.endpoint})
        collector.run(keep)
