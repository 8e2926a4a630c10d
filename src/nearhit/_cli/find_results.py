"""What `nearhit find` found, as a table, CSV or JSON."""

import json
from collections import defaultdict
from typing import TYPE_CHECKING

from nearhit._cli.inputs import Data
from nearhit._cli.outputs import as_csv, as_text_cell
from nearhit._utils.text import printable, shorten

if TYPE_CHECKING:
    import pandas as pd

    from nearhit import SelectRelevant

_SMALLEST_P = 1e-300
_MOST_PAIRS_ON_A_TERMINAL = 10
_NUMBERS = ("chr", "position", "fwer p", "q", "explains")


def render(fitted: "SelectRelevant", data: Data, top: int | None, format: str) -> str:
    features = _features(fitted, data, top)
    if format == "table":
        tables = [_feature_rows(fitted, features), _pair_rows(fitted.pairs_)]
        return "\n".join("\n".join(_aligned(rows)) + "\n" for rows in tables if len(rows) > 1)
    features = features.astype(object).where(features.notna(), None)
    if format == "json":
        result = {"task": data.task, "target": data.target, "rows": len(data.X)}
        result |= {"alpha": fitted.alpha, "control": fitted.control}
        result |= {
            "features": features.to_dict("records"),
            "pairs": fitted.pairs_.to_dict("records"),
        }
        return json.dumps(result, indent=2) + "\n"
    for lists in ("partners", "interacts_with"):
        features[lists] = features[lists].map("; ".join)
    for text in features.columns.intersection(["name", "chromosome", "partners", "interacts_with"]):
        features[text] = features[text].map(as_text_cell)
    return as_csv(features.to_dict("records"))


def show(fitted: "SelectRelevant", data: Data, top: int) -> None:
    """For a terminal: lines that fit, and the features that do not pass in grey."""
    from rich.console import Console
    from rich.text import Text

    console, features = Console(highlight=False), _features(fitted, data, top)

    def show_rows(rows: list[list[str]], styles: list[str]) -> None:
        lines = _aligned(
            [[shorten(cell, console.width // 3) for cell in row[:-1]] + row[-1:] for row in rows]
        )
        for line, style in zip(lines, ["bold", *styles], strict=True):
            console.print(Text(line, style), no_wrap=True, overflow="ellipsis")

    styles = ["" if passes else "dim" for passes in features["selected"]]
    show_rows(_feature_rows(fitted, features), styles)
    if len(pairs := fitted.pairs_.head(_MOST_PAIRS_ON_A_TERMINAL)):
        console.print()
        show_rows(_pair_rows(pairs), [""] * len(pairs))
        if n_more := len(fitted.pairs_) - len(pairs):
            console.print(f"and {n_more:,} more pairs, which --output gives", style="dim")


def _features(fitted: "SelectRelevant", data: Data, top: int | None) -> "pd.DataFrame":
    features, others = fitted.results_[:top].copy(), defaultdict(list)
    for first, second in zip(fitted.pairs_["first"], fitted.pairs_["second"], strict=True):
        others[first].append(second)
        others[second].append(first)
    features["interacts_with"] = [tuple(others.get(name, ())) for name in features["name"]]
    for place, key in enumerate(("chromosome", "position") * data.is_genome, start=1):
        features.insert(place, key, data.X.variants[key].to_numpy()[features.index])
    return features


def _feature_rows(fitted: "SelectRelevant", features: "pd.DataFrame") -> list[list[str]]:
    """A star marks a significant feature."""
    key = "q" if fitted.control == "fdr" else "fwer_p"
    places = ["chromosome", "position"] * ("position" in features)
    titles = ["feature", *["chr", "position"][: len(places)], key.replace("_", " "), ""]
    return [[*titles, "explains", "search", "how"]] + [
        [
            printable(row["name"]),
            *(printable(str(row[each])) for each in places),
            _as_p(row[key]),
            "*" * row["selected"],
            f"{row['effect']:.1%}",
            row["search"] if row["direction"] else "",
            printable(row["direction"]),
        ]
        for row in features.to_dict("records")
    ]


def _pair_rows(pairs: "pd.DataFrame") -> list[list[str]]:
    return [["feature", "interacts with", "fwer p", "explains"]] + [
        [printable(pair.first), printable(pair.second), _as_p(pair.fwer_p), f"{pair.effect:.1%}"]
        for pair in pairs.itertuples()
    ]


def _as_p(p: float) -> str:
    return f"<{_SMALLEST_P}" if p < _SMALLEST_P else f"{p:.1e}" if p < 0.001 else f"{p:.3f}"


def _aligned(rows: list[list[str]]) -> list[str]:
    from rich.cells import cell_len

    columns = []
    for cells in zip(*rows, strict=True):
        width, is_number = max(map(cell_len, cells)), cells[0] in _NUMBERS
        gaps = [" " * (width - cell_len(cell)) for cell in cells]
        columns.append([g + c if is_number else c + g for c, g in zip(cells, gaps, strict=True)])
    return ["  ".join(cells).rstrip() for cells in zip(*columns, strict=True)]
