"""A ranking as a table, CSV or JSON."""

import json
from typing import Any

from nearhit._cli.inputs import Data
from nearhit._cli.outputs import as_csv, as_text_cell
from nearhit._text import printable, shorten

Feature = dict[str, Any]

_LONGEST_BAR = 40


def ranking(fitted: Any, data: Data, top: int | None = None) -> list[Feature]:
    names, missing = data.X.columns.tolist(), data.count_missing()
    tested, located = {}, {}
    if hasattr(data.X, "variants"):
        located = {key: data.X.variants[key].tolist() for key in ("chromosome", "position")}
    if hasattr(fitted, "pvalues_"):
        tested = {
            "pvalue": fitted.pvalues_,
            "fwer_pvalue": fitted.fwer_pvalues_,
            "qvalue": fitted.qvalues_,
            "significant": fitted.get_support(),
        }
    return [
        {
            "name": names[feature],
            "kind": "nominal" if fitted.is_categorical_[feature] else "numeric",
            "missing": missing[feature],
            "score": float(fitted.feature_importances_[feature]),
            "rank": rank,
        }
        | {key: values[feature] for key, values in located.items()}
        | {key: values[feature].item() for key, values in tested.items()}
        for rank, feature in enumerate(fitted.top_features_[:top], start=1)
    ]


def render(result: dict[str, Any], format: str) -> str:
    features = result["features"]
    if format == "json":
        return json.dumps(result, indent=2) + "\n"
    if format == "csv":
        texts = {"name", "chromosome"} & features[0].keys()
        return as_csv([f | {key: as_text_cell(f[key]) for key in texts} for f in features])
    place_title, *places = _places(features)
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


def _places(features: list[Feature]) -> list[str]:
    """The title, and each feature's chromosome and position, all of one width."""
    if "chromosome" not in features[0]:
        return [""] * (len(features) + 1)
    cells = [("chr", "position"), *((printable(f["chromosome"]), f["position"]) for f in features)]
    left, right = (max(len(str(cell)) for cell in column) for column in zip(*cells, strict=True))
    return [f"{chromosome:>{left}}  {position:>{right}}  " for chromosome, position in cells]


def _test_title(features: list[Feature]) -> str:
    return f"{'p':>6} {'fwer p':>6} {'q':>6}    " if "pvalue" in features[0] else ""


def _test_cell(feature: Feature) -> str:
    """A star marks a significant feature."""
    if "pvalue" not in feature:
        return ""
    values = (f"{feature[key]:6.4f}" for key in ("pvalue", "fwer_pvalue", "qvalue"))
    return " ".join(values) + (" *  " if feature["significant"] else "    ")


def show(features: list[Feature]) -> None:
    """The table for a terminal, with bars that start at 0."""
    from rich import box
    from rich.bar import Bar
    from rich.cells import cell_len
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    console = Console(highlight=False)
    has_gaps = any(feature["missing"] for feature in features)
    test_title = _test_title(features)
    place_title, *places = _places(features)
    room = max(console.width - 29 - 9 * has_gaps - len(test_title) - len(place_title), 16)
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
        *["missing"] * has_gaps,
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
            *[f"{feature['missing']:,}" if feature["missing"] else ""] * has_gaps,
        )
    console.print(table)
