"""From a template to a page. Every value is escaped, and the page may load nothing."""

import base64
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from nearhit import __version__
from nearhit._cli.figures import plot_bytes
from nearhit._cli.inputs import Data
from nearhit._cli.messages import TRANSCRIPT
from nearhit._utils.text import printable
from nearhit.plot import pair

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd
    from matplotlib.axes import Axes

_SMALLEST_P = 1e-300


class Picture(NamedTuple):
    url: str
    caption: str

    @classmethod
    def of(cls, draw: "Callable[[], Axes]", caption: str) -> "Picture":
        svg = base64.b64encode(plot_bytes(draw, "svg")).decode()
        return cls(f"data:image/svg+xml;base64,{svg}", caption)


def pair_pictures(data: Data, y: "pd.Series | np.ndarray", pairs: "pd.DataFrame") -> list[Picture]:
    pictures = []
    for first, second in zip(pairs["first"], pairs["second"], strict=True):
        both = data.part([first, second])
        draw = partial(
            pair, both.X, y, first, second, task=data.task, categorical_features=both.nominal
        )
        pictures.append(Picture.of(draw, f"{data.target} by {first} and {second}."))
    return pictures


def render(template: str, source: str, data: Data, **values: object) -> str:
    environment = Environment(
        loader=PackageLoader("nearhit._cli.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.filters |= {"p": _as_p, "share": "{:z.1%}".format, "count": "{:,}".format}
    told = {
        kind: list(dict.fromkeys(text for its, text in TRANSCRIPT.messages if its == kind))
        for kind in ("note", "warning")
    }
    return environment.get_template(f"{template}.html").render(
        {"n_rows": len(data.X), **values},
        source=source,
        target=data.target,
        n_features=data.X.shape[1],
        notes=told["note"],
        warnings=told["warning"],
        command=TRANSCRIPT.command,
        version=__version__,
    )


def _as_p(p: float) -> str:
    if p < _SMALLEST_P:
        return f"below {_SMALLEST_P}"
    return f"{p:.0e}".replace("e-0", "e-") if p < 0.001 else f"{p:.3f}"
