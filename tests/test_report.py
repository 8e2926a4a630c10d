"""The commands that test significance, and the report as a browser builds it."""

import html
import json
import os
import re
import shlex
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from nearhit import ReliefF, SelectRelevant, SelectSignificant, find, interactions
from nearhit._cli import main

EXAMPLES = Path(__file__).parents[1] / "examples"
NAMES = [
    "<script>document.title='ran'</script>",
    '"><img src=x onerror="document.title=\'ran\'">',
    "$a$ &amp; </table><h1>",
    "<!--",
]
rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(200, 4)).round(3), columns=NAMES)
Y = pd.Series(np.where(X.iloc[:, 0] * X.iloc[:, 1] > 0, "<b>same", "$mixed$"), name="</title><i>y")


@pytest.fixture
def file(tmp_path):
    X.join(Y).to_csv(tmp_path / "<u>it's.csv", index=False)
    return str(tmp_path / "<u>it's.csv")


@pytest.fixture(scope="module")
def tested():
    return SelectSignificant(ReliefF(), n_permutations=49).fit(X, Y)


def test_rank_with_significance(capsys, file, tested):
    main(["rank", file, "--significance", "--permutations", "49", "--format", "json"])
    features = (
        pd.DataFrame(json.loads(capsys.readouterr().out)["features"]).set_index("name").loc[NAMES]
    )
    assert features["pvalue"].tolist() == tested.pvalues_.tolist()
    assert features["fwer_pvalue"].tolist() == tested.fwer_pvalues_.tolist()
    assert features["qvalue"].tolist() == tested.qvalues_.tolist()
    assert features["significant"].tolist() == [True, True, False, False]


@pytest.mark.parametrize(
    "flags",
    ["", "--keep 2", "--method relevant", "--significance --permutations 49", "--threshold 0.03"],
)
def test_select(file, tmp_path, flags):
    main(["select", file, *flags.split(), "-o", str(tmp_path / "kept.csv")])
    assert list(pd.read_csv(tmp_path / "kept.csv")) == [*NAMES[:2], Y.name]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("rank --alpha 0.1", "Add --significance"),
        ("rank --significance --alpha 5", "--alpha is 5"),
        ("select --method auto", "--keep"),
        ("select --method minimal -k 3", "--method minimal has no --neighbors"),
        ("select --alpha 0.1", "Add --method relevant"),
        ("select --method relevant --resamples 3", "--resamples needs --method minimal"),
        ("select -o kept.snplist", "For a table, write a .csv"),
        ("report --method surf --groups g", "--groups does not apply to a Relief method"),
        ("rank --step 2", "--step belongs to --method turf"),
        ("select --keep 1 --significance", "--keep"),
        ("select --threshold high", "--threshold is high"),
        ("select --threshold nan", "--threshold is nan"),
        ("select --threshold 1E+2", "No feature passed"),
        (
            "select --significance --permutations 9",
            "--permutations 9, nothing can pass at --alpha 0.05",
        ),
        ("rank --iterations 9 --seed -1", "--seed is -1. Give a whole number of at least 0.\n"),
        ("rank --jobs 0", "threads, or -1 for one on each core.\n"),
        ("compare --scheduler nowhere", "serves find, rank, select and report only"),
        ("select --threshold bound", "threshold: 0.3162"),
        ("report -o page.pdf", ".html"),
    ],
)
def test_refusals(capsys, file, command, message):
    name, *flags = command.split()
    with pytest.raises(SystemExit):
        main([name, file, *flags])
    assert message in capsys.readouterr().err


class Document(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.elements = []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.elements.append({"tag": tag, "text": "", **dict(attributes)})

    def handle_data(self, data):
        if self.elements:
            self.elements[-1]["text"] += data

    def texts(self, tag):
        return [element["text"].strip() for element in self.elements if element["tag"] == tag]


def in_browser(page, profile):
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not installed")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync dump-dom"
    flags += " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [chromium, *(f"--{flag}" for flag in flags.split()), f"--user-data-dir={profile}"]
    done = subprocess.run([*command, page.as_uri()], capture_output=True, text=True, timeout=180)
    return Document(done.stdout)


def text_of(page, element_id):
    inner = re.search(rf'id="{element_id}">(.*?)</(div>\n|table>)', page.read_text(), re.DOTALL)[1]
    return " ".join(html.unescape(re.sub("<[^>]*>", "", inner.replace("</td>", " "))).split())


def check_inert(document, arguments, n_pictures):
    assert document.texts("title") == document.texts("h1") == [f"What matters for {Y.name}"]
    assert not {"script", "link", "i", "u"} & {element["tag"] for element in document.elements}
    sources = [element["src"] for element in document.elements if "src" in element]
    assert len(sources) == n_pictures
    assert all(source.startswith("data:image/svg+xml") for source in sources)
    assert shlex.split(document.texts("pre")[0]) == ["nearhit", *arguments]


def test_the_findings_keep_hostile_names_as_text(file, tmp_path):
    page = tmp_path / "report.html"
    main(arguments := ["report", file, "--output", str(page)])
    document = in_browser(page, tmp_path / "profile")
    check_inert(document, arguments, 3)
    pair, cells = SelectRelevant().fit(X, Y).pairs_.iloc[0], document.texts("td")
    assert cells[cells.index(NAMES[0]) :][:3] == [*NAMES[:2], f"{pair.effect:.1%}"]


def test_a_ranking_keeps_hostile_names_as_text(file, tmp_path, tested):
    page = tmp_path / "report.html"
    main(arguments := ["report", file, "--output", str(page), "--permutations", "49"])
    check_inert(document := Document(page.read_text()), arguments, 1)
    cells, best = document.texts("td"), tested.top_features_[0]
    score = f"{tested.feature_importances_[best]:.4f}"
    assert cells[:6] == ["1", NAMES[best], score, "", "0.02", "yes"]
    first, second, strength, *_ = interactions(None, X, Y).iloc[0]
    assert cells[4 * 8 :][:3] == [first, second, f"{strength:.4f}"]
    assert len(cells) == 4 * 8 + 4  # no pair that is not significant


def test_the_summary_says_what_matters_and_how(tmp_path):
    main(["report", str(EXAMPLES / "subscribers.csv"), "-o", str(page := tmp_path / "r.html")])
    summary = text_of(page, "summary")
    assert summary.startswith("plan, hours, months and contract are the drivers of churn")
    assert "Where contract is two years and not monthly, churn is yes in" in summary
    assert "plan acts together with hours" in summary
    assert "The data can't tell it from years" in summary
    assert "For prediction the drivers are enough" in summary
    assert "The odds are those that churn is <b>yes</b>" in page.read_text()
    assert re.search(r"months [\d.]+% [\d.]+% years contract", text_of(page, "short-list"))
    assert "cautions" not in page.read_text()


def test_noise_in_few_rows_gets_no_picture_and_a_caution(tmp_path):
    X[:60].assign(y=np.arange(60) % 2).to_csv(tmp_path / "t.csv", index=False)
    main(["report", str(tmp_path / "t.csv"), "-o", str(page := tmp_path / "r.html")])
    assert text_of(page, "summary").startswith("No column is related to y")
    assert "With only 60 rows" in text_of(page, "cautions")
    assert "<img" not in page.read_text()


def test_a_genome_gets_its_clumps_and_a_list_for_extract(tmp_path):
    given = [str(EXAMPLES / "cohort.vcf.gz"), "--phenotype", str(EXAMPLES / "cohort.pheno")]
    given += ["--extract", str(tmp_path / "some.txt")]
    numbers = [*range(245, 260), 701, 1501]
    (tmp_path / "some.txt").write_text("".join(f"rs{number}\n" for number in numbers))
    main(["report", *given, "-o", str(page := tmp_path / "r.html")])
    assert "rs701 and rs1501 act together" in text_of(page, "summary")
    assert re.search(r"rs251 2:1020000 A/G .* 4 more of class 2", text_of(page, "clumps"))
    assert page.read_text().count("<img") == 3  # Manhattan, QQ and the pair
    main(["select", *given, "--keep", "3", "-o", str(tmp_path / "kept.snplist")])
    assert (tmp_path / "kept.snplist").read_text() == "rs251\nrs701\nrs1501\n"


@pytest.mark.parametrize("flags", ["", "--method turf --permutations 19"])
def test_report_repeats_warnings_and_survives_odd_columns(tmp_path, flags):
    table = X.assign(id=range(200), empty=np.nan, day=pd.date_range("2020-01-01", periods=200))
    table.assign(y=X.iloc[:, 0] * X.iloc[:, 1]).to_csv(tmp_path / "t.csv", index=False)
    page = tmp_path / "report.html"
    main(["report", str(tmp_path / "t.csv"), "-o", str(page), *flags.split()])
    text = page.read_text()
    assert text.count("as an ID") == 1
    assert "target: y (regression)" in text


@pytest.mark.parametrize("kind", ["number", "classes", "time"])
def test_with_covariates_the_summary_gives_adjusted_values(tmp_path, kind):
    """The treated are older, so that alone the treatment seems to do the opposite."""
    rng, n = np.random.default_rng(0), 1500
    old = rng.integers(2, size=n)
    table = pd.DataFrame({"treated": (rng.random(n) < 0.15 + 0.7 * old).astype(int), "old": old})
    risk, design = 3 * old - table["treated"] - 1, sm.add_constant(table)
    if kind == "number":
        y = risk + rng.normal(size=n)
        model = sm.OLS(y, design)
    elif kind == "classes":
        y = (rng.logistic(size=n) < risk).astype(int)
        model = sm.GLM(y, design, sm.families.Binomial())
    else:
        times = rng.exponential(np.exp(-risk))
        y = np.rec.fromarrays([times < 2, np.minimum(times, 2)])
        model = sm.PHReg(y.f1, table[["treated"]], y.f0, strata=old)
    fit = model.fit()
    slope = fit.params[0 if kind == "time" else "treated"]
    find(table, np.asarray(y), covariates="old").to_html(page := tmp_path / "r.html")
    sentence = re.search(r"Where treated is 1 and not 0, (.*?) \(", text_of(page, "summary"))[1]
    values = [float(text.replace("%", "e-2")) for text in re.findall(r"\d\.\d+|\d+%", sentence)]
    expected = [-slope if kind == "number" else np.exp(slope)]
    if kind == "classes":
        expected[:0] = [fit.predict(design.assign(treated=each)).mean() for each in (1, 0)]
    assert values == pytest.approx(expected, abs=0.005)
    assert kind != "number" or sentence.endswith("lower on average")
