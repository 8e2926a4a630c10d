"""Saving plots."""

import io
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, cast

from nearhit._cli.messages import tell
from nearhit._io.writers.files import whole_file
from nearhit._utils.extras import require

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_FORMATS = ("png", "svg", "pdf", "jpg", "jpeg")


def check_plot(path: Path, flag: str = "--plot") -> None:
    if path.suffix[1:].lower() not in _FORMATS:
        raise ValueError(f"{flag} {path} names no image. End it in .png, .svg, .pdf or .jpg.")
    start_plotting()


def start_plotting() -> None:
    require("matplotlib", extra="plot", purpose="Plotting").use("agg")


def save_plot(draw: "Callable[[], Axes]", path: Path) -> None:
    image = plot_bytes(draw, path.suffix[1:].lower())
    with whole_file(path) as file:
        file.write(image)


def plot_bytes(draw: "Callable[[], Axes]", format: str) -> bytes:
    from nearhit.plot._canvas import pyplot

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        figure, image = cast("Figure", draw().figure), io.BytesIO()
        try:
            figure.savefig(image, format=format, dpi=150)
        finally:
            pyplot().close(figure)
    lacks_letters = "The plot's font lacks some letters. Set font.family in your matplotlibrc."
    messages = (str(warning.message) for warning in caught)
    for message in dict.fromkeys(lacks_letters if "Glyph" in m else m for m in messages):
        tell(message, "warning")
    return image.getvalue()
