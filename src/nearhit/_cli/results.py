"""A ranking as a table, CSV or JSON."""

import json
from collections.abc import Sequence
from typing import Any

from nearhit._cli.inputs import Data
from nearhit._io.writers.files import as_csv, as_text_cell
from nearhit._utils.text import printable, shorten

Feature = dict[str, Any]

_LONGEST_BAR = 40


class Ranking(Sequence[Feature]):
    """The features, best first. There may be a million, so each is described on demand."""

    def __init__(self, fitted: Any, data: Data, top: int | None = None) -> None:
        self._order = fitted.top_features_[:top]
        self._before = {
            "name": data.X.columns.tolist(),
            "kind": ["nominal" if each else "numeric" for each in fitted.is_categorical_],
            "missing": data.count_missing(),
            "score": fitted.feature_importances_.tolist(),
        }
        after = {}
        if data.is_genome:
            after = {key: data.X.variants[key] for key in ("chromosome", "position")}
        if hasattr(fitted, "pvalues_"):
            after |= {
                "pvalue": fitted.pvalues_,
                "fwer_pvalue": fitted.fwer_pvalues_,
                "qvalue": fitted.qvalues_,
                "significant": fitted.get_support(),
            }
        self._after = {key: values.tolist() for key, values in after.items()}

    def __len__(self) -> int:
        return len(self._order)

    def __getitem__(self, place: Any) -> Any:
        feature = int(self._order[place])
        before, after = (
            {key: values[feature] for key, values in part.items()}
            for part in (self._before, self._after)
        )
        return before | {"rank": place + 1} | after


def render(result: dict[str, Any], format: str) -> str:
    features = result["features"]
    if format == "json":
        return json.dumps(result | {"features": list(features)}, indent=2) + "\n"
    if format == "csv":
        texts = {"name", "chromosome"} & features[0].keys()
        return as_csv(f | {key: as_text_cell(f[key]) for key in texts} for f in features)
    place_title, *places = _neighbor_weights(features)
    titles = f"{_test_title(features)}{place_title}name"
    lines = [f"{'rank':>4}  {'score':>7}  {'kind':7}  {'missing':>7}  {titles}"]
    lines += [
        f"{f['rank']:>4}  {f['score']:>7.4f}  {f['kind']:7}  {f['missing']:>7}  "
        + _test_cell(f)
        + place
        + printable(f["name"])
        for f, place in zip(features, places, strict=True)
    ]
    return "\n".join(lines) + "\n"


def _neighbor_weights(features: Sequence[Feature]) -> list[str]:
    """The title, and each feature's chromosome and position, all of one width."""
    if "chromosome" not in features[0]:
        return [""] * (len(features) + 1)
    cells = [("chr", "position"), *((printable(f["chromosome"]), f["position"]) for f in features)]
    left, right = (max(len(str(cell)) for cell in column) for column in zip(*cells, strict=True))
    return [f"{chromosome:>{left}}  {position:>{right}}  " for chromosome, position in cells]


def _test_title(features: Sequence[Feature]) -> str:
    return f"{'p':>6} {'fwer p':>6} {'q':>6}    " if "pvalue" in features[0] else ""


def _test_cell(feature: Feature) -> str:
    """A star marks a significant feature."""
    if "pvalue" not in feature:
        return ""
    values = (f"{feature[key]:6.4f}" for key in ("pvalue", "fwer_pvalue", "qvalue"))
    return " ".join(values) + (" *  " if feature["significant"] else "    ")


def show(features: Sequence[Feature]) -> None:
    """The table for a terminal, with bars that start at 0."""
    from rich import box
    from rich.bar import Bar
    from rich.cells import cell_len
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    console = Console(highlight=False)
    has_missing = any(feature["missing"] for feature in features)
    test_title = _test_title(features)
    place_title, *places = _neighbor_weights(features)
    room = max(console.width - 29 - 9 * has_missing - len(test_title) - len(place_title), 16)
    names = [shorten(printable(feature["name"]), room * 2 // 3) for feature in features]
    width = min(max(room - max(7, *map(cell_len, names)), 4), _LONGEST_BAR)
    scores = [feature["score"] for feature in features]
    low, high = min(0, *scores), max(0, *scores)
    unit = (width - 1) / ((high - low) or 1)
    zero = -(low * unit // 1)  # on a cell's edge, or the bars would start raggedly

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for title in (
        "rank",
        "feature",
        *[place_title.rstrip()] * bool(place_title),
        "score",
        "",
        *[test_title] * bool(test_title),
        "kind",
        *["missing"] * has_missing,
    ):
        is_number = title in ("rank", "score", "missing")
        table.add_column(title, justify="right" if is_number else "left", no_wrap=True)
    for feature, name, place, score in zip(features, names, places, scores, strict=True):
        begin, end = sorted([zero, zero + score * unit])
        color = "blue" if feature.get("significant", score > 0) else "bright_black"
        bar = Bar(width, begin, end, width=width, color=color)
        plain_bar = " " * round(begin) + "#" * round(end - begin)
        table.add_row(
            str(feature["rank"]),
            Text(name),
            *[Text(place.rstrip())] * bool(place),
            f"{score:.4f}",
            plain_bar if console.options.ascii_only else bar,
            *[_test_cell(feature)] * bool(test_title),
            Text(feature["kind"], "dim"),
            *[f"{feature['missing']:,}" if feature["missing"] else ""] * has_missing,
        )
    console.print(table)
