"""Sections 4.2.2, 4.2.3 and 4.8: MONK's problems, linear and hilly targets, and duplicates."""

from typing import Any

import numpy as np

from experiments.modulo import sweep
from experiments.problems import named
from experiments.study import Study, curve, spread
from nearhit import datasets

# Rows, tolerance, ReliefF and gain ratio.
_TABLE_4 = {
    "MONK-1": (124, 0.055, (54, 56, -23, -16, 208, -20), (3, 4, 3, 7, 160, 2)),
    "MONK-2": (169, 0.02, (42, 34, 53, 39, 29, 43), (6, 6, 1, 4, 7, 1)),
    "MONK-3": (122, 0.05, (-13, 324, -16, -5, 266, -16), (4, 201, 3, 8, 183, 3)),
}  # scores in thousandths
# Tolerance, RReliefF and MSE; the best random feature comes first.
_TABLES_5_AND_6 = {
    "LinInc-2": (0.02, (-0.040, 0.230, 0.461), (0.424, 0.345, 0.163)),
    "LinInc-3": (0.02, (-0.023, 0.028, 0.154, 0.286), (1.098, 1.021, 0.894, 0.572)),
    "LinInc-4": (0.035, (-0.009, -0.018, 0.029, 0.11, 0.18), (2.421, 2.342, 2.093, 1.833, 1.508)),
    "LinInc-5": (
        0.045,
        (-0.010, -0.007, 0.014, 0.039, 0.054, 0.139),
        (4.361, 4.373, 4.181, 3.777, 3.380, 2.837),
    ),
    "Cosinus-Hills": (0.03, (0.0194, 0.0578, 0.0398), (0.4992, 0.5001, 0.5003)),
}
# By the copies of I1 and I2: tolerance, then I1, I2 and the best random feature.
_DUPLICATES = {
    (1, 1): (0.03, 0.445, 0.453, -0.032),
    (2, 1): (0.05, 0.221, 0.768, -0.015),
    (3, 1): (0.025, 0.055, 0.944, -0.006),
    (10, 1): (0.01, 0.000, 1.000, 0.006),
    (10, 10): (0.01, 0.501, 0.499, -0.037),
}


def _both_scores(rng: np.random.Generator, name: str, n: int, flips: int = 0) -> list[np.ndarray]:
    problem = named(name)
    X, y, _ = problem.draw(rng, n)
    y[:flips] = 1 - y[:flips]
    return [problem.relief(X, y), problem.myopic(X, y)]


def table_4(study: Study) -> None:
    """Table IV: the MONK's problems"""
    study.say("""
        Each has 50 samples of the 432 rows. ReliefF agrees within ±0.055, ±0.02 and ±0.05 on the
        three problems, and gain ratio within ±0.03†. The paper states 5% wrong labels for MONK-3,
        but its figures are nearer to clean ones, so both are shown.
    """)
    rows = []
    for name, flips in [("MONK-1", 0), ("MONK-2", 0), ("MONK-3", 6), ("MONK-3", 0)]:
        n, tolerance, relief, gain = _TABLE_4[name]
        case = f"{name}, {flips} wrong labels" if flips else name
        runs = study.repeat(case, 50, _both_scores, name, n, flips)
        for i in range(6):
            label = f"{case} A{i + 1}"
            rows.append([case, f"A{i + 1}"])
            rows[-1] += study.compare(label, relief[i] / 1000, runs[:, 0, i], tolerance)
            rows[-1] += study.compare(f"{label} gain ratio", gain[i] / 1000, runs[:, 1, i], 0.03)
    study.table(_header("ReliefF", "Gain ratio"), rows)


def _header(first: str, second: str) -> list[str]:
    both = [cell for score in (first, second) for cell in (f"{score}: paper", "Ours", "Verdict")]
    return ["Problem", "Feature", *both]


def _regression_table(study: Study, names: list[str]) -> np.ndarray:
    """Write the table, and give s and u of both scores, by run and problem."""
    rows, found = [], []
    for name in names:
        tolerance, relief, mse = _TABLES_5_AND_6[name]
        runs, own = study.repeat(name, 20, _both_scores, name, 1000), len(relief) - 1
        best_random = runs[:, :, own:].max(axis=2, keepdims=True)
        ours = np.concatenate([best_random, runs[:, :, :own]], axis=2)
        for i in range(own + 1):
            feature = f"A{i}" if i else "best random"
            rows.append([name, feature])
            rows[-1] += study.compare(f"{name} {feature}", relief[i], ours[:, 0, i], tolerance)
            rows[-1] += study.compare(f"{name} {feature} MSE", mse[i], -ours[:, 1, i], mse[i] / 10)
        leads = runs[:, :, :own] - best_random
        found.append(np.stack([leads.min(axis=2), leads.max(axis=2)], axis=2).reshape(-1, 4))
    study.table(_header("RReliefF", "MSE"), rows)
    return np.stack(found, axis=1)


def _draw_margins(panels: Any, counts: range, runs: np.ndarray, note: str = "") -> None:
    for axes, method, first in zip(panels, ("RReliefF", "MSE"), (0, 2), strict=True):
        curve(axes, counts, runs[:, :, first], f"s{note}")
        curve(axes, counts, runs[:, :, first + 1], f"u{note}", linestyle="--")
        axes.set(title=method, xlabel="important features", ylabel="margin", xticks=counts)


def table_5(study: Study) -> None:
    """Table V and Fig. 14: LinInc"""
    study.say("""
        Each has 1,000 rows and 20 runs. RReliefF agrees within ±0.02, ±0.02, ±0.035 and ±0.045 on
        the four problems, and MSE within ±10%†.
    """)
    orders = range(2, 6)
    runs = _regression_table(study, [f"LinInc-{order}" for order in orders])
    with study.figure("fig-14", "Separability and usability on LinInc", panels=2) as panels:
        _draw_margins(panels, orders, runs)
    s, least_u = runs[:, :, 0], runs[:, :, 1].min(axis=1)
    study.claims(
        ("RReliefF separates LinInc-3", f"s = {spread(s[:, 1])}", s[:, 1].mean() > 0),
        ("It no longer separates LinInc-4", f"s = {spread(s[:, 2])}", s[:, 2].mean() <= 0),
        ("u stays positive", f"at least {spread(least_u)}", least_u.min() > 0),
    )


def table_6(study: Study) -> None:
    """Table VI and Fig. 16: Cosinus-Hills"""
    study.say("There are 1,000 rows and 20 runs. RReliefF agrees within ±0.03, MSE within ±10%†.")
    relief, _, mse, _ = _regression_table(study, ["Cosinus-Hills"])[:, 0].T
    X, y = datasets.make_cosinus_hills(200_000, n_random=0, random_state=0)
    with study.figure("fig-16", "The target of Cosinus-Hills") as axes:
        hills = axes.hexbin(*X.T, C=y, gridsize=90, cmap="RdBu_r", linewidths=0.2)
        axes.figure.colorbar(hills, label="target")
        axes.set(xlabel="A1", ylabel="A2", aspect="equal")
    slopes = []
    for along in (0, 1):
        strip = abs(X[:, 1 - along]) < 0.002
        slopes.append(np.diff(y[strip][X[strip, along].argsort()] > 0).sum())
    study.claims(
        ("RReliefF separates A1 and A2", f"s = {spread(relief)}", relief.mean() > 0),
        ("MSE does not", f"s = {spread(mse)}", mse.mean() <= 0),
        (
            "There are 3 times as many hills along A2",
            f"the sign changes {slopes[1]} times, against {slopes[0]}",
            slopes[1] == 3 * slopes[0],
        ),
    )


def figure_15(study: Study) -> None:
    """Fig. 15: LinEq"""
    study.say("There are 10 runs of 1,000 rows and 5 of 4,000. A count agrees within ±2†.")
    counts, claims = range(2, 21, 2), []
    problems = [named(f"LinEq-{count}") for count in counts]
    with study.figure("fig-15", "Separability and usability on LinEq", panels=2) as panels:
        for n, repeats, paper in [(1000, 10, 10), (4000, 5, 16)]:
            runs = study.repeat(f"LinEq n={n}", repeats, sweep, problems, n)
            _draw_margins(panels, counts, runs, f", {n:,} rows")
            s, u = runs[:, :, 0], runs[:, :, 1]
            first = next(
                (c for c, mean in zip(counts, s.mean(axis=0), strict=True) if mean < 0), None
            )
            claims += [
                (
                    f"With {n:,} rows, RReliefF's s turns negative at {paper} important features",
                    f"at {first or 'none'}; s = {spread(s[:, counts.index(paper)])} at {paper}",
                    first is not None and abs(first - paper) <= 2,
                ),
                (
                    f"With {n:,} rows, its u stays positive",
                    f"{spread(u[:, -1])} at {counts[-1]}",
                    u.mean(axis=0).min() > 0,
                ),
                (
                    f"MSE's s turns negative too, with {n:,} rows",
                    f"{spread(runs[:, -1, 2])} at {counts[-1]}",
                    runs[:, -1, 2].mean() < 0,
                ),
            ]
    study.claims(*claims)


def duplicates(study: Study) -> None:
    """§4.8: duplicate features"""
    study.say("XOR with 10 random bits, 1,000 rows and 10 runs.")
    problem = named("Parity-2")

    def measure(rng: np.random.Generator, copies: tuple[int, int]) -> list[float]:
        X, y, _ = problem.draw(rng, 1000)
        scores = problem.relief(np.repeat(X, [*copies, *[1] * 10], axis=1), y)
        return [scores[0], scores[copies[0]], scores[-10:].max()]

    rows = []
    for copies, (tolerance, *papers) in _DUPLICATES.items():
        case = f"{copies[0]}, {copies[1]}"
        runs = study.repeat(f"copies {case}", 10, measure, copies)
        for feature, paper, ours in zip(["I1", "I2", "best random"], papers, runs.T, strict=True):
            cells = study.compare(f"{case} {feature}", paper, ours, tolerance)
            rows.append([case, feature, f"±{tolerance}", *cells])
    study.table(["Copies of I1, I2", "Feature", "Tolerance", "Paper", "Ours", "Verdict"], rows)
