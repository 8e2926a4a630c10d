"""Section 4.2.1: parity and sums by modulo, Figs. 10 to 13."""

from collections.abc import Sequence

import numpy as np

from experiments.problems import Problem, margins, modulo
from experiments.study import Study, curve, ends, spread
from nearhit import datasets

_ORDERS = range(2, 9)


def sweep(
    rng: np.random.Generator, problems: Sequence[Problem], n: int | None
) -> list[list[float]]:
    """For each problem, s and u of Relief, and then of gain ratio or MSE."""
    results = []
    for problem in problems:
        X, y, important = problem.draw(rng, n)
        scores = problem.relief(X, y), problem.myopic(X, y)
        results.append([margin for each in scores for margin in margins(each, important)])
    return results


def _parities(study: Study, n: int | None, runs: int) -> np.ndarray:
    problems = [
        Problem(datasets.make_parity, {"n_important": i, "n_random": 9 - i}, is_nominal=True)
        for i in _ORDERS
    ]
    return study.repeat(f"parity n={n}", runs, sweep, problems, n)


def _listed(values: np.ndarray) -> str:
    return ", ".join(f"{value:.3f}" for value in values)


def figure_10(study: Study) -> None:
    """Fig. 10: parity on the whole truth table"""
    study.say("Parity of 2 to 8 among 9 bits, with all 512 rows. Nothing is random.")
    runs = _parities(study, None, 1)
    with study.figure("fig-10", "Separability against the order of parity") as axes:
        curve(axes, _ORDERS, runs[:, :, 0], "ReliefF")
        curve(axes, _ORDERS, runs[:, :, 2], "gain ratio")
        axes.set(xlabel="order", ylabel="separability")
    s, u, myopic, _ = runs[0].T
    study.claims(
        ("s falls over orders 2 to 4, but is positive", _listed(s[:3]), s[0] > s[1] > s[2] > 0),
        ("It is negative from order 5", _listed(s[3:6]), (s[3:6] < 0).all()),
        ("It is positive again at 8", _listed(s[6:]), s[6] > 0),
        ("u equals s", f"largest gap {abs(u - s).max():.0e}", abs(u - s).max() < 1e-12),
        ("Gain ratio separates nothing", f"s at most {myopic.max():.3f}", myopic.max() < 1e-12),
    )


def figure_11(study: Study) -> None:
    """Fig. 11: parity on random rows"""
    study.say("The same problems with 512 or 4,096 random rows, and 10 runs.")
    few, many = _parities(study, 512, 10), _parities(study, 4096, 10)
    with study.figure("fig-11", "Separability and usability against the order of parity") as axes:
        for runs, rows, color in [(few, "512", "C0"), (many, "4,096", "C1")]:
            curve(axes, _ORDERS, runs[:, :, 0], f"s, {rows} rows", color=color)
            curve(axes, _ORDERS, runs[:, :, 1], f"u, {rows} rows", color=color, linestyle="--")
        axes.set(xlabel="order", ylabel="margin")
    change = (few - _parities(study, None, 1))[:, :, 0].mean(axis=1)
    least = many[:, :, 0].min(axis=1)
    study.claims(
        (
            "With 512, s is a little lower than in Fig. 10",
            f"by {spread(-change)}",
            change.mean() < 0,
        ),
        ("With 4,096, s is positive at every order", f"at least {spread(least)}", least.min() > 0),
    )


def figure_12(study: Study) -> None:
    """Fig. 12: a growing modulus"""
    study.say("Modulo-p-2 with 512 rows and 10 runs. A curve falls if it loses a tenth†.")
    moduli, found = [2, 3, 5, 7, 10, 15, 20, 25, 30], {}
    with study.figure("fig-12", "Separability against the modulus") as axes:
        for task in ("classes", "regression"):
            for kind in ("nominal", "numeric"):
                forms = {"is_regression": task == "regression", "is_nominal": kind == "nominal"}
                name, problems = f"{task}, {kind}", [modulo(p, 2, **forms) for p in moduli]
                found[name] = study.repeat(name, 10, sweep, problems, 512)
                curve(axes, moduli, found[name][:, :, 0], name)
        axes.set(xlabel="modulus", ylabel="separability")
    claims = []
    for name, runs in found.items():
        s, should_fall = runs[:, :, 0], name != "regression, numeric"
        falls = s[:, -1].mean() < 0.9 * s[:, 0].mean()
        says = f"For {name}, s {'falls' if should_fall else 'does not fall'}"
        claims.append((says, ends(s), falls == should_fall))
    lead = (found["classes, numeric"] - found["classes, nominal"])[:, moduli.index(15) :, 0]
    lead = lead.mean(axis=1)
    myopic = max(runs[:, :, 2].mean(axis=0).max() for runs in found.values())
    study.claims(
        *claims,
        ("For classes, numeric does better", f"by {spread(lead)} from 15 on", lead.mean() > 0),
        ("Gain ratio and MSE separate nothing", f"mean s at most {myopic:.3f}", myopic <= 0),
    )


def figure_13(study: Study) -> None:
    """Fig. 13: more important features, modulo 5"""
    study.say("Modulo-5-I with nominal features, 4,096 rows and 5 runs.")
    orders, claims = range(2, 6), []
    with study.figure("fig-13", "Separability against the number of important features") as axes:
        for method in ("ReliefF", "RReliefF"):
            forms = {"is_regression": method == "RReliefF", "is_nominal": True}
            problems = [modulo(5, order, **forms) for order in orders]
            s = study.repeat(method, 5, sweep, problems, 4096)[:, :, 0]
            curve(axes, orders, s, method)
            falls = (np.diff(s.mean(axis=0)) < 0).all()
            claims.append((f"{method}'s s falls with each feature", ends(s), falls))
        axes.set(xlabel="important features", ylabel="separability", xticks=orders)
    study.claims(*claims)
