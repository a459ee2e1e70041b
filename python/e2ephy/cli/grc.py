"""`gr-e2e grc`."""

from pathlib import Path

import click

from e2ephy.cli.options import FILE, FOLDER
from e2ephy.errors import E2EError
from e2ephy.host import companion


@click.command()
@click.argument("flowgraphs", nargs=-1, type=FILE)
@click.option("--examples", type=FOLDER, help="Copy the example flowgraphs into this folder.")
@click.option("--compile", "into", type=FOLDER, help="Compile FLOWGRAPHS into this folder.")
def grc(flowgraphs: tuple[Path, ...], examples: Path | None, into: Path | None) -> None:
    """Open Companion with the gr-e2e blocks, or compile flowgraphs."""
    if missing := [path for path in flowgraphs if not path.is_file()]:
        raise E2EError(
            f"there is no flowgraph {missing[0]}; 'gr-e2e grc --examples DIR' gives some"
        )
    if examples:
        click.echo("\n".join(map(str, companion.copy_examples(examples))))
    if into:
        if not flowgraphs:
            raise E2EError("--compile needs at least one flowgraph")
        for flowgraph in flowgraphs:
            click.echo(companion.compile_flowgraph(flowgraph, into))
    elif not examples:
        companion.open_companion(*flowgraphs)
