"""What `nearhit find` found, as tables, CSV or JSON."""

import json
from collections import defaultdict
from typing import TYPE_CHECKING, Any

from nearhit._cli.finding import Found
from nearhit._io.writers.files import as_csv, as_text_cell
from nearhit._utils.text import printable, shorten

if TYPE_CHECKING:
    import pandas as pd

Rows = list[list[str]]

_SMALLEST_P = 1e-300
_MOST_PAIRS_ON_A_TERMINAL, _MOST_CELL_TABLES_ON_A_TERMINAL = 10, 2
_NUMBERS = ("chr", "position", "freq", "beta", "se", "fwer p", "q", "explains", "clump")
_LISTS = ["partners", "interacts_with", "members"]
_TEXTS = ["name", "chromosome", "allele1", "allele2", "clump", *_LISTS]


def one_for_each_signal(found: Found) -> "pd.DataFrame":
    """The features, less the variants that a stronger one of their clump stands for."""
    rows = found.features
    return (
        rows if found.genome is None else rows[rows["r2"].isna() | (rows["clump"] == rows["name"])]
    )


def render(found: Found, top: int | None, format: str) -> str:
    if format == "table":
        tables = [_feature_rows(found, top), _pair_rows(found.pairs), *_cell_tables(found, None)]
        return "\n".join("\n".join(_aligned(rows)) + "\n" for rows in tables if len(rows) > 1)
    features = _with_interactions(found, top)
    features = features.astype(object).where(features.notna(), None)
    if format == "json":
        return json.dumps(_as_json(found, features), indent=2) + "\n"
    for lists in features.columns.intersection(_LISTS):
        features[lists] = features[lists].map("; ".join)
    for text in features.columns.intersection(_TEXTS):
        features[text] = features[text].map(as_text_cell)
    return as_csv(features.to_dict("records"))


def _as_json(found: Found, features: "pd.DataFrame") -> dict[str, Any]:
    data, fitted, genome = found.data, found.selector, found.genome
    n_rows = len(data.X if genome is None else genome.people)
    result = {"task": data.task, "target": data.target, "rows": n_rows}
    result |= {"alpha": fitted.alpha, "control": fitted.control}
    if genome is not None:
        result["inflation"] = genome.inflation if genome.inflation < float("inf") else None
        result["means_title"] = genome.means_title
        result["relatives"] = genome.relatives.to_dict("records")
    result["notes"] = [text for _, text in found.notes]
    return result | {
        "features": features.to_dict("records"),
        "pairs": found.pairs.to_dict("records"),
    }


def show(found: Found, top: int) -> None:
    """For a terminal: lines that fit, and the features that do not pass in grey."""
    from rich.console import Console
    from rich.text import Text

    console = Console(highlight=False)

    def show_rows(rows: Rows, styles: list[str]) -> None:
        lines = _aligned(
            [[shorten(cell, console.width // 3) for cell in row[:-1]] + row[-1:] for row in rows]
        )
        for line, style in zip(lines, ["bold", *styles], strict=True):
            console.print(Text(line, style), no_wrap=True, overflow="ellipsis")

    styles = ["" if passes else "dim" for passes in one_for_each_signal(found)["selected"][:top]]
    show_rows(_feature_rows(found, top), styles)
    if len(pairs := found.pairs.head(_MOST_PAIRS_ON_A_TERMINAL)):
        console.print()
        show_rows(_pair_rows(pairs), [""] * len(pairs))
        if n_more := len(found.pairs) - len(pairs):
            console.print(f"and {n_more:,} more pairs, which --output gives", style="dim")
    for rows in _cell_tables(found, _MOST_CELL_TABLES_ON_A_TERMINAL):
        console.print()
        show_rows(rows, [""] * 3)


def _with_interactions(found: Found, top: int | None) -> "pd.DataFrame":
    """A genome's linked pairs are no interactions."""
    features, others = found.features[:top].copy(), defaultdict(list)
    for lead in found.pairs.to_dict("records"):
        pairs = [(lead["first"], lead["second"]), *lead.get("members", ())]
        for first, second in () if lead.get("linked") else pairs:
            others[first].append(second)
            others[second].append(first)
    features["interacts_with"] = [tuple(others.get(name, ())) for name in features["name"]]
    return features


def _feature_rows(found: Found, top: int | None) -> Rows:
    """A star marks a significant feature."""
    key = "q" if found.selector.control == "fdr" else "fwer_p"
    table = []
    for row in one_for_each_signal(found)[:top].to_dict("records"):
        cells = {"feature": row["name"]} if found.genome is None else _about_variant(row)
        cells |= {key.replace("_", " "): _as_p(row[key]), "": "*" * row["selected"]}
        if found.genome is None:
            cells["explains"] = f"{row['effect']:.1%}"
            cells["search"] = row["search"] if row["direction"] else ""
        else:
            cells["clump"] = f"{1 + len(row['members']):,}" if row["clump"] else ""
        cells["how"] = row["direction"]
        table.append([*map(printable, cells.values())])
    return [list(cells), *table]


def _about_variant(row: dict[str, Any]) -> dict[str, str]:
    has_effect = row["beta"] == row["beta"]
    return {
        "variant": row["name"],
        "chr": str(row["chromosome"]),
        "position": str(row["position"]),
        "a1/a2": f"{shorten(row['allele1'], 8)}/{shorten(row['allele2'], 8)}",
        "freq": f"{row['frequency']:.3f}" if row["n"] else "",
        "beta": f"{row['beta']:+#.3g}" * has_effect,
        "se": f"{row['se']:#.2g}" * has_effect,
    }


def _pair_rows(pairs: "pd.DataFrame") -> Rows:
    is_genome = "linked" in pairs
    rows = [["feature", "interacts with", "fwer p", "explains"]]
    if is_genome:
        rows = [["variant", *rows[0][1:], "clump", ""]]
    for pair in pairs.itertuples():
        names = printable(pair.first), printable(pair.second)
        rows.append([*names, _as_p(pair.fwer_p), f"{pair.effect:.1%}"])
        if is_genome:
            rows[-1] += [f"{1 + len(pair.members):,}", "linked: may tag a third" * pair.linked]
    return rows


def _cell_tables(found: Found, most: int | None) -> list[Rows]:
    """For each of a genome's pairs, the mean target and the people in its nine genotypes."""
    if found.genome is None:
        return []

    def genotypes(name: str) -> list[str]:
        a, b = (
            shorten(each, 8) for each in found.data.X.variants.loc[name, ["allele1", "allele2"]]
        )
        return [printable(f"{name} {calls}") for calls in (f"{b}/{b}", f"{a}/{b}", f"{a}/{a}")]

    def cell(mean: float | None, count: int) -> str:
        return f"({count:,})" if mean is None else f"{mean:#.3g} ({count:,})"

    corner = printable(f"{found.genome.means_title} (people)".lstrip())
    return [
        [[corner, *genotypes(pair.second)]]
        + [
            [title, *map(cell, means, counts)]
            for title, means, counts in zip(
                genotypes(pair.first), pair.means, pair.counts, strict=True
            )
        ]
        for pair in found.pairs[:most].itertuples()
    ]


def _as_p(p: float) -> str:
    return f"<{_SMALLEST_P}" if p < _SMALLEST_P else f"{p:.1e}" if p < 0.001 else f"{p:.3f}"


def _aligned(rows: Rows) -> list[str]:
    from rich.cells import cell_len

    columns = []
    for cells in zip(*rows, strict=True):
        width, is_number = max(map(cell_len, cells)), cells[0] in _NUMBERS
        gaps = [" " * (width - cell_len(cell)) for cell in cells]
        columns.append([g + c if is_number else c + g for c, g in zip(cells, gaps, strict=True)])
    return ["  ".join(cells).rstrip() for cells in zip(*columns, strict=True)]
