"""From a template to a page. Every value is escaped, and the page may load nothing."""

import base64
import io
import warnings
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, cast

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from nearhit._data.schema import find_features
from nearhit._data.table import Table
from nearhit._results.text import NOT_TESTED, as_p
from nearhit._stats.outcome import Outcome
from nearhit._utils.messages import warn
from nearhit._utils.text import printable
from nearhit._utils.version import __version__
from nearhit.plot._canvas import label, pyplot
from nearhit.plot._pairs import draw_grid, grid_of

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


def pair_pictures(
    table: Table, outcome: Outcome, target: str, pairs: pd.DataFrame
) -> list[Picture]:
    pictures = []
    for both in pairs[["first", "second"]].to_numpy().tolist():
        features = find_features(both, table.names, table.n_features, "The plot").tolist()
        draw = partial(draw_grid, grid_of(table, features, outcome, label(target, 30)))
        pictures.append(Picture.of(draw, f"{target} by {' and '.join(both)}."))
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
