"""From a template to a page. Every value is escaped, and the page may load nothing."""

import base64
import io
import warnings
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from nearhit._io.loading.dataset import Dataset
from nearhit._results.text import NOT_TESTED, as_p
from nearhit._utils.messages import warn
from nearhit._utils.text import printable
from nearhit._utils.version import __version__
from nearhit.plot import pair
from nearhit.plot._canvas import pyplot

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class Picture(NamedTuple):
    url: str
    caption: str

    @classmethod
    def of(cls, draw: "Callable[[], Axes]", caption: str) -> "Picture":
        svg = base64.b64encode(plot_bytes(draw, "svg")).decode()
        return cls(f"data:image/svg+xml;base64,{svg}", caption)


def plot_bytes(draw: "Callable[[], Axes]", format: str) -> bytes:
    with pyplot().ioff(), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        figure, image = cast("Figure", draw().figure), io.BytesIO()
        try:
            figure.savefig(image, format=format, dpi=150)
        finally:
            pyplot().close(figure)
    lacks_letters = "The plot's font lacks some letters. Set font.family in your matplotlibrc."
    messages = (str(warning.message) for warning in caught)
    for message in dict.fromkeys(lacks_letters if "Glyph" in m else m for m in messages):
        warn(message)
    return image.getvalue()


def pair_pictures(data: Dataset, pairs: pd.DataFrame) -> list[Picture]:
    pictures = []
    for first, second in zip(pairs["first"], pairs["second"], strict=True):
        both = data.part([first, second])
        kinds: dict[str, Any] = {"task": data.task, "categorical_features": both.nominal}
        draw = partial(pair, both.X, data.outcome, first, second, **kinds)
        pictures.append(Picture.of(draw, f"{data.target} by {first} and {second}."))
    return pictures


def render(template: str, **values: object) -> str:
    environment = Environment(
        loader=PackageLoader("nearhit._results"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if hasattr(value, "__html__") else printable(str(value)),
    )
    environment.filters |= {"p": as_p, "share": "{:z.1%}".format, "count": "{:,}".format}
    page = environment.get_template(f"{template}.html")
    return page.render(values, version=__version__, not_tested=NOT_TESTED)
