"""Matplotlib figures in the reports' style, as SVG."""

import io
import warnings
from collections.abc import Callable

import matplotlib.rcsetup
import matplotlib.style
from matplotlib.figure import Figure

from salfast.report.colours import BLUE, GREY, ORANGE, PALETTE

__all__ = ["BLUE", "GREY", "ORANGE", "PALETTE", "label", "svg"]

_STYLE = {
    "font.size": 8.5,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": matplotlib.rcsetup.cycler(color=list(PALETTE)),
    "legend.frameon": False,
    "svg.fonttype": "none",  # text stays text, in any script
    "svg.hashsalt": "salfast",  # the same figure gives the same bytes
    "text.parse_math": False,  # users' titles may hold dollar signs
}


def svg(draw: Callable[[Figure], None], height: float, width: float = 10.5) -> bytes:
    """What `draw` puts on a figure of this size in inches."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure = Figure((width, height), layout="constrained")
        draw(figure)
        content = io.BytesIO()
        figure.savefig(content, format="svg", dpi=150, metadata={"Date": None})
    return content.getvalue()


def label(text: str, most: int) -> str:
    """A user's text on one line, with its middle left out if it is longer than `most`."""
    text = "".join(char if char.isprintable() else " " for char in text)
    return text if len(text) <= most else f"{text[: most // 2 - 1]}…{text[-(most // 2) :]}"
