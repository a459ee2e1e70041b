"""`gr-e2e publish`."""

from pathlib import Path

import click

from e2ephy.cli.options import NUMBER, config_option, json_option, link_options
from e2ephy.cli.output import print_json


@click.command()
@click.argument("model")
@link_options
@click.option("--timeout", type=NUMBER, default=10, help="Seconds to wait for the link.")
@json_option
@config_option
def publish(model: str, endpoint: str, keys: Path | None, timeout: float, as_json: bool) -> None:
    """Put MODEL, a file or a name such as qam16, on a running link.

    It returns once the receiver holds the model and the transmitter has switched to it. An
    adaptive link takes it as one more mode, and forgets all such models when MODEL is auto.
    """
    from e2ephy.link.auto import load_for_link
    from e2ephy.transport.address import Address
    from e2ephy.transport.client import LinkClient

    loaded = load_for_link(model)
    with LinkClient(Address.parse(endpoint, keys), "observer", timeout) as link:
        link.publish(loaded)
    if as_json:
        print_json({"model": loaded.name, "id": loaded.id})
    else:
        click.echo(f"The link now uses model {loaded.name}.")
