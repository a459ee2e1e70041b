"""`gr-e2e grc`."""

import os
import shutil
from pathlib import Path

import click

from e2ephy.cli.options import FILE, FOLDER
from e2ephy.cli.output import save_keeping_old
from e2ephy.errors import E2EError


@click.command()
@click.argument("flowgraphs", nargs=-1, type=FILE)
@click.option("--examples", type=FOLDER, help="Copy the example flowgraphs into this folder.")
@click.option("--compile", "into", type=FOLDER, help="Compile FLOWGRAPHS into this folder.")
def grc(flowgraphs: tuple[Path, ...], examples: Path | None, into: Path | None) -> None:
    """Open Companion with the gr-e2e blocks, or compile flowgraphs."""
    from e2ephy.demo import processes

    if missing := [path for path in flowgraphs if not path.is_file()]:
        raise E2EError(
            f"there is no flowgraph {missing[0]}; 'gr-e2e grc --examples DIR' gives some"
        )
    if examples:
        examples.mkdir(parents=True, exist_ok=True)
        for source in sorted(processes.examples_folder().glob("*.grc")):
            save_keeping_old(examples / source.name, source.read_bytes())
            click.echo(examples / source.name)
    if into:
        if not flowgraphs:
            raise E2EError("--compile needs at least one flowgraph")
        for flowgraph in flowgraphs:
            click.echo(processes.compile_flowgraph(flowgraph, into))
    elif not examples:
        processes.gnuradio_version()
        if not (program := shutil.which("gnuradio-companion")):
            raise E2EError("gnuradio-companion is not on the PATH; 'gr-e2e doctor' names the fix")
        command = [*processes.COMPANION, "open", program, *map(str, flowgraphs)]
        os.execv(command[0], command)
