"""`gr-e2e doctor`."""

import click

from e2ephy.cli.options import json_option
from e2ephy.cli.output import print_json
from e2ephy.host.checks import check_installation


@click.command()
@click.option(
    "--devices", is_flag=True, help="Also search for radios. This broadcasts on your network."
)
@json_option
def doctor(devices: bool, as_json: bool) -> int:
    """Check the installation, and name the fix for each fault."""
    results = check_installation(devices)
    if as_json:
        print_json({"checks": results})
    else:
        click.echo("\n".join("{status:7}{check}: {detail}".format(**each) for each in results))
    return int(any(result["status"] == "FAIL" for result in results))
