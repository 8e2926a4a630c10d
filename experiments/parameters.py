"""Section 3: the metric, the ramp, distance weights, neighbours and iterations."""

from itertools import combinations
from typing import Any

import numpy as np
from scipy import stats

from experiments import tables
from experiments.limits import LEAST_EFFECT
from experiments.problems import PAPER_SETTINGS, named
from experiments.study import Study, curve, spread
from experiments.theory import by_neighbors
from nearhit import RReliefF, datasets

# Linear correlations, then rank ones, of Eq. 11 and 36, 11 and 37, and 36 and 37.
_TABLE_3 = {
    "Abalone": (0.969, 0.974, 0.991, 0.881, 0.929, 0.952),
    "Auto-mpg": (-0.486, 0.174, 0.389, -0.321, 0.143, 0.357),
    "Autoprice": (0.844, 0.775, 0.933, 0.819, 0.749, 0.945),
    "CPU": (0.999, 0.990, 0.990, 0.943, 1.000, 0.943),
    "Housing": (0.959, 0.830, 0.937, 0.341, 0.181, 0.769),
    "Servo": (0.988, 0.999, 0.985, 0.800, 1.000, 0.800),
    "Wisconsin": (0.778, 0.842, 0.987, 0.645, 0.743, 0.961),
    "Average": (0.721, 0.798, 0.888, 0.587, 0.678, 0.818),
}


def _correlations(_: Any, table: tables.Table, variants: list[dict[str, Any]]) -> list[float]:
    """Linear, then rank, for each pair of variants."""
    scorers = [RReliefF(**PAPER_SETTINGS | variant) for variant in variants]
    pairs = list(combinations([s.fit(table.X, table.y).feature_importances_ for s in scorers], 2))
    return [kind(*pair).statistic for kind in (stats.pearsonr, stats.spearmanr) for pair in pairs]


def _by_table(study: Study, names: list[str], variants: list[dict[str, Any]]) -> dict[str, Any]:
    """The correlations of the tables at hand, and their average if all are."""
    found = {
        name: study.repeat(table.key, 1, _correlations, table, variants)[0]
        for name in names
        if (table := tables.load(study, name))
    }
    if len(found) == len(names):
        found["Average"] = np.mean(list(found.values()), axis=0)
    return found


def metrics(study: Study) -> None:
    """§3.1: Manhattan against Euclidean distance"""
    study.say("""
        These are the correlations between RReliefF's scores with `p=1` and `p=2`. Nothing is
        random. The paper gives the averages, which agree within ±0.02†.
    """)
    names = sorted([*_TABLE_3.keys() - {"Average"}, "PWlinear"])
    found = _by_table(study, names, [{"p": 1}, {"p": 2}])
    study.table(
        ["Table", "Linear", "Rank"],
        [[n, *(f"{r:.3f}" for r in found[n])] if n in found else tables.absent(n) for n in names],
    )
    if "Average" in found:
        both = zip(["linear", "rank"], [0.998, 0.990], found["Average"], strict=True)
        study.claims(
            *(
                (f"The mean {kind} correlation is {paper:.3f}", f"{r:.3f}", abs(r - paper) <= 0.02)
                for kind, paper, r in both
            )
        )


def table_2(study: Study) -> None:
    """Table II: the ramp"""
    study.say("""
        Modulo-8-2 as regression, with each of 5 features once as nominal and once as numeric, and
        10 runs. The paper gives no size; 700 rows fit it best. Without the ramp, nominal scores
        agree within ±0.015 and numeric ones within ±0.01. With it, important scores agree within
        ±0.08 and random ones within ±0.03.
    """)
    plain = (0.193, 0.196, -0.100, -0.105, -0.106, 0.096, 0.094, -0.042, -0.044, -0.043)
    ramped = (0.436, 0.430, -0.200, -0.207, -0.198) * 2

    def measure(rng: np.random.Generator) -> list[np.ndarray]:
        X, y = datasets.make_modulo(700, modulus=8, n_random=3, task="regression", random_state=rng)
        scorer = RReliefF(categorical_features=[0, 1, 2, 3, 4], **PAPER_SETTINGS)
        return [
            scorer.set_params(ramp=ramp).fit(np.hstack([X, X]), y).feature_importances_
            for ramp in (False, True)
        ]

    runs = study.repeat("Modulo-8-2", 10, measure)
    features = ["Important-1", "Important-2", "Random-1", "Random-2", "Random-3"]
    names = [f"{feature}, {kind}" for kind in ("nominal", "numeric") for feature in features]
    rows = [
        [
            name,
            *study.compare(name, plain[i], runs[:, 0, i], 0.015 if i < 5 else 0.01),
            *study.compare(f"{name}, ramp", ramped[i], runs[:, 1, i], 0.08 if i % 5 < 2 else 0.03),
        ]
        for i, name in enumerate(names)
    ]
    study.table(
        ["Feature", "No ramp: paper", "Ours", "Verdict", "Ramp: paper", "Ours", "Verdict"], rows
    )
    gap = abs(runs[:, 1, :5] - runs[:, 1, 5:]).max()
    study.claims(("With the ramp, twins score the same", f"largest gap {gap:.0e}", gap < 1e-12))


def table_3(study: Study) -> None:
    """Table III: weights from ranks or from distances"""
    study.say("""
        Each cell has the correlations between RReliefF's scores under Eq. 11 and 36, Eq. 11 and 37,
        and Eq. 36 and 37. Nothing is random. All three must be within ±0.12. The paper's header
        alternates linear and rank correlations, but we read three of each in a row: as headed,
        Servo's four features would have a rank correlation of 0.999, which can't be.
    """)
    names = [name for name in _TABLE_3 if name != "Average"]
    variants = [{"neighbor_weights": kind} for kind in ("rank", "distance", "squared_distance")]
    found, rows = _by_table(study, names, variants), []
    for name, printed in _TABLE_3.items():
        if name in found:
            rows.append([name])
            for kind, part in [("linear", slice(3)), ("rank", slice(3, 6))]:
                paper, ours = printed[part], found[name][part]
                rows[-1] += [" ".join(f"{r:.3f}" for r in three) for three in (paper, ours)]
                rows[-1].append(study.judge(f"{name} {kind}", abs(ours - paper).max() <= 0.12))
        elif name != "Average":
            rows.append(tables.absent(name))
    study.table(
        ["Table", "Linear: paper", "Ours", "Verdict", "Rank: paper", "Ours", "Verdict"], rows
    )


def figure_7(study: Study) -> None:
    """Fig. 7: the number of neighbours"""
    study.say("Bool-Simple with equal neighbours and 10 runs. A crossing agrees within ±25%†.")
    claims = []
    with study.figure("fig-7", "Scores against the number of neighbours", panels=2) as panels:
        for axes, n, step, paper in zip(panels, (200, 900), (10, 45), (70, 250), strict=True):
            ks = [1, *range(step, 10 * step + 1, step)]
            runs = study.repeat(f"Bool-Simple n={n}", 10, by_neighbors, "Bool-Simple", n, ks)
            for i, feature in enumerate(["A1", "A2", "A3", "A4", "random"]):
                curve(axes, ks, runs[:, :, i], feature)
            axes.set(title=f"{n} rows", xlabel="neighbours", ylabel="score")
            leads = runs[:, :, :2].mean(axis=2) - runs[:, :, 2:4].mean(axis=2)
            crossing = _first_crossing(ks, leads.mean(axis=0))
            at_paper = np.array([np.interp(paper, ks, lead) for lead in leads])
            claims.append(
                (
                    f"With {n} rows, A1 and A2 fall below A3 and A4 at {paper} neighbours",
                    f"at {crossing:.0f}; they lead by {spread(at_paper)} at {paper}",
                    abs(crossing / paper - 1) <= 0.25,
                )
            )
    study.claims(*claims)


def _first_crossing(xs: list[int], ys: np.ndarray) -> float:
    """Where a curve that starts above 0 first falls below it; NaN if it does not."""
    i = int(np.argmax(ys < 0))
    return float(np.interp(0, ys[[i, i - 1]], [xs[i], xs[i - 1]])) if i else np.nan


def figure_8(study: Study) -> None:
    """Fig. 8: the number of iterations"""
    study.say(f"""
        Cosinus-Lin with 1,000 rows and 30 runs. A difference counts as settled when its mean is
        over {LEAST_EFFECT:.2f} standard deviations, as in Table VII.
    """)
    ms, problem = [2, 5, 10, 20, 50, 100, 200, 300, 500, 1000], named("Cosinus-Lin")

    def measure(rng: np.random.Generator) -> list[np.ndarray]:
        X, y, _ = problem.draw(rng, 1000)
        return [problem.relief(X, y, n_iterations=m) for m in ms]

    runs = study.repeat("Cosinus-Lin", 30, measure)
    best_random = runs[:, :, 3:].max(axis=2)
    with study.figure("fig-8", "Scores against the number of iterations") as axes:
        for i in range(3):
            curve(axes, ms, runs[:, :, i], f"A{i + 1}")
        curve(axes, ms, best_random, "best random")
        axes.set(xscale="log", xlabel="iterations", ylabel="score")
    s, lead = runs[:, :, :3].min(axis=2) - best_random, runs[:, :, 2] - runs[:, :, 0]

    def claim(says: str, name: str, values: np.ndarray, m: int, expected: bool) -> tuple[Any, ...]:
        at = values[:, ms.index(m)]
        is_settled = abs(at.mean()) > LEAST_EFFECT * at.std(ddof=1)
        return says, f"{name} = {spread(at)} at {m}", is_settled == expected

    study.claims(
        claim("Scores are stable after 20 to 50 iterations", "s", s, 50, True),
        claim("A1 and A3 are not yet told apart then", "A3 − A1", lead, 50, False),
        claim("They are at about 300", "A3 − A1", lead, 300, True),
    )
