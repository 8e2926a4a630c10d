"""The report's HTML. All text goes through `_text`, and the page may load nothing."""

import base64
import html
from collections.abc import Iterable
from typing import Any, NamedTuple

from nearhit import __version__
from nearhit._cli.messages import Transcript
from nearhit._cli.results import Feature
from nearhit._utils.text import printable

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1d2730; background: white;
       max-width: 54rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.7rem; margin-bottom: 0 } h2 { font-size: 1.2rem; margin-top: 2.2rem }
.quiet, figcaption, tr.chance { color: #5c6b76 }
.box { padding: .6rem 1rem; margin: 1rem 0; border-left: 4px solid #2b6c9e; background: #eef4f9 }
.warning { border-color: #c8501e; background: #fdf2ec }
.wide { overflow-x: auto } table { border-collapse: collapse; width: 100% }
th, td { text-align: left; padding: .2rem .6rem; border-bottom: 1px solid #e2e7eb;
         white-space: nowrap }
td.name { white-space: normal; min-width: 7rem }
.number { text-align: right; font-variant-numeric: tabular-nums }
td.bars { width: 22%; min-width: 4rem } .bar { height: .75rem; background: #2b6c9e }
tr.chance .bar { background: #b8c2c9 }
figure { margin: 1.5rem 0 } img { max-width: 100% }
pre { white-space: pre-wrap; background: #f3f5f7; padding: .7rem 1rem }
"""


class Picture(NamedTuple):
    svg: bytes
    caption: str


class Page(NamedTuple):
    source: str
    target: str
    method: str
    n_rows: int
    n_features: int
    verdict: str
    control: str
    alpha: float
    features: list[Feature]
    overview: list[Picture]
    pairs: list[Any]
    pair_scope: str | None
    pictures: list[Picture]
    transcript: Transcript


def render(page: Page) -> str:
    title, said = _text(f"What matters for {page.target}"), page.transcript.messages
    real = [feature["name"] for feature in page.features if feature["significant"]]
    named = ", ".join(f"<b>{_text(name)}</b>" for name in real[:10]) + (", …" * (len(real) > 10))
    answer = (
        f"These stand out from chance: {named}." if real else "No feature stands out from chance."
    )
    warnings = dict.fromkeys(text for kind, text in said if kind == "warning")
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>{_STYLE}</style>
<h1>{title}</h1>
<p class="quiet">{_text(page.source)}: {page.n_rows:,} rows and {page.n_features:,} features,
scored by {_text(page.method)}</p>
<p class="box">{answer}<br><span class="quiet">{_text(page.verdict)}.</span></p>
{"".join(f'<p class="box warning"><b>Warning.</b> {_text(text)}</p>' for text in warnings)}
{_ranking(page)}
{_pairs(page)}
<h2>What was read and assumed</h2>
<ul>{"".join(f"<li>{_text(text)}</li>" for kind, text in said if kind == "note")}</ul>
<h2>To make this page again</h2>
<pre>{_text(page.transcript.command)}</pre>
<p class="quiet">nearhit {__version__}</p>
</html>
"""


def _ranking(page: Page) -> str:
    key, name = ("qvalue", "q-value") if page.control == "fdr" else ("fwer_pvalue", "Adjusted p")
    is_genome = "chromosome" in page.features[0]  # whose variants are all of one kind
    title, place = ("Position", "{chromosome}:{position}") if is_genome else ("Kind", "{kind}")
    highest = max(page.features[0]["score"], 1e-12)
    rows = (
        f'<tr class="{"real" if f["significant"] else "chance"}"><td class="number">{f["rank"]}'
        f'<td class="name">{_text(f["name"])}<td class="number">{f["score"]:.4f}<td class="bars">'
        f'<div class="bar" style="width: {max(f["score"], 0) / highest:.1%}"></div>'
        f'<td class="number">{f[key]:.3g}<td>{"yes" if f["significant"] else "no"}'
        f'<td>{_text(place.format_map(f))}<td class="number">{f["missing"]:,}'
        for f in page.features
    )
    head = ["#Rank", "Feature", "#Score", "", f"#{name}", "Significant", title, "#Missing values"]
    rest = page.n_features - len(page.features)
    return f"""<h2>Ranking</h2>
<p>A feature scores high if it tells apart similar rows with different outcomes, alone or together
with others. A small score above 0 is no evidence: the test shuffles the rows to see what chance
gives, and allows for the number of features. It assumes that the rows are independent: no
relatives, repeated measurements or time series. A score shows association, not cause.</p>
{_figures(page.overview)}{_table("ranking", head, rows)}
{f'<p class="quiet">{rest:,} more rank lower, and none is significant.</p>' * (rest > 0)}"""


def _pairs(page: Page) -> str:
    if not page.pairs:
        return ""
    rows = (
        f'<tr class="{"real" if p <= page.alpha else "chance"}">'
        f'<td class="name">{_text(first)}<td class="name">{_text(second)}'
        f'<td class="number">{strength:.4f}<td class="number">{p:.3g}'
        f"<td>{'yes' if p <= page.alpha else 'no'}"
        for first, second, strength, p in page.pairs
    )
    scope = f" Pairs were sought {page.pair_scope}." if page.pair_scope else ""
    return f"""<h2>Features that work together</h2>
<p>The interaction is how much of their scores two features lose without each other. It is as large
as the scores for features that matter only together, and near 0 for independent effects. A pair is
significant if it explains more than its two effects added up, allowing for all pairs.{scope}</p>
{_table("pairs", ["Feature", "With", "#Interaction", "#Adjusted p", "Significant"], rows)}
{_figures(page.pictures)}"""


def _figures(pictures: list[Picture]) -> str:
    return "".join(
        f'<figure><img alt="{_text(caption)}" src="data:image/svg+xml;base64,'
        f'{base64.b64encode(svg).decode()}"><figcaption>{_text(caption)}</figcaption></figure>'
        for svg, caption in pictures
    )


def _table(name: str, titles: list[str], rows: Iterable[str]) -> str:
    """A title that starts with # heads a column of numbers."""
    head = "".join(f'<th class="number">{t[1:]}' if t[:1] == "#" else f"<th>{t}" for t in titles)
    table = f'<table id="{name}"><thead><tr>{head}<tbody>{"".join(rows)}</table>'
    return f'<div class="wide">{table}</div>'


def _text(text: str) -> str:
    return html.escape(printable(text))
