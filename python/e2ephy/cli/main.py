"""The `gr-e2e` command. Subcommands import their heavy parts only when they run."""

import atexit
import gc
import logging
import os
import signal
import sys
from importlib import import_module

import click

from e2ephy.errors import E2EError

_SUBCOMMANDS = (
    "demo",
    "collect",
    "train",
    "publish",
    "inspect",
    "evaluate",
    "study",
    "probe",
    "export",
    "grc",
    "doctor",
    "keys",
)


class _Stderr(logging.Handler):
    """Writes to whatever `sys.stderr` is now, so that lines appear above a live panel."""

    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr, flush=True)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_SUBCOMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _SUBCOMMANDS:
            return None
        return getattr(import_module(f"e2ephy.cli.{cmd_name}"), cmd_name)


@click.group(
    cls=_Commands,
    context_settings={
        "help_option_names": ["-h", "--help"],
        "show_default": True,
        "max_content_width": 100,
    },
)
@click.version_option(package_name="gr-e2e")
def commands() -> None:
    """A radio link that learns its own modulation. Start with 'gr-e2e demo'."""


def main() -> None:
    """Run the command. Anything that the user can mend ends in one line and a non-zero status."""
    # The parts of a link share few cores, and their matrices are small.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # PyTorch and Numba load a million objects, none of them garbage, for the collector to walk.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    log = logging.getLogger("e2ephy")
    log.addHandler(_Stderr())
    log.setLevel(logging.INFO)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    status = 1
    try:
        sys.exit(commands.main(sys.argv[1:] or ["--help"], "gr-e2e", standalone_mode=False))
    except click.Abort:
        sys.exit(130)
    except click.ClickException as error:
        problem, status = error.format_message(), error.exit_code
    except E2EError as error:
        problem = str(error)
    except ModuleNotFoundError as error:
        problem = f"this needs {error.name}, which is not installed here; see 'gr-e2e doctor'"
    except OSError as error:
        problem = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    print("gr-e2e:", " ".join(problem.split()), file=sys.stderr)
    sys.exit(status)
