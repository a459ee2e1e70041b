"""A report as one HTML page that needs no network. Users' text stays text."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from jinja2 import Environment, PackageLoader
from matplotlib.figure import Figure

from e2ephy.report.figures import render


@dataclass(frozen=True)
class Section:
    """A heading and a paragraph, then any table (its first row is the header) and any figure."""

    title: str
    text: str
    table: Sequence[Sequence[Any]] = ()
    figure: Figure | None = None

    @cached_property
    def png(self) -> bytes:
        """The figure, drawn once for both the page and its own file."""
        assert self.figure
        return render(self.figure)


def page(title: str, verdict: Sequence[str], sections: Sequence[Section]) -> bytes:
    """Return the page. The lines of the `verdict` come first."""
    environment = Environment(loader=PackageLoader("e2ephy.report", "."), autoescape=True)
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    template = environment.get_template("page.html")
    return template.render(title=title, verdict=verdict, sections=sections).encode()
