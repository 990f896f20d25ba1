"""One look for every figure, sized to stay legible on a phone."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from imgattr_dist.report.thumbnails import data_url

BLUE, ORANGE, GREY = "#1f5fa8", "#c2560c", "#8a8f98"
_STYLE = {
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "imgattr",
    # Column names are users' text: a `$` in one is no formula.
    "text.parse_math": False,
}


@dataclass
class Drawing:
    axes: Any = field(repr=False)
    svg: bytes = b""

    @property
    def url(self) -> str:
        return data_url(self.svg, "image/svg+xml")


@contextmanager
def drawing(width: float = 4.8, height: float = 3.6) -> Iterator[Drawing]:
    """Draw on `axes` within the block; `svg` and `url` hold the result after it."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    # The browser draws the text, so glyphs that matplotlib's font lacks are no loss.
    with rc_context(_STYLE), warnings.catch_warnings(action="ignore", category=UserWarning):
        figure = Figure((width, height), layout="constrained")
        file = io.BytesIO()
        result = Drawing(figure.subplots())
        yield result
        figure.savefig(file, format="svg", dpi=150, metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
        result.svg = file.getvalue()
