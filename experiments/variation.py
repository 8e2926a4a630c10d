"""Concept variation: Fig. 9 and Table IX."""

import numpy as np
from scipy.spatial.distance import pdist, squareform

from experiments.problems import named, published
from experiments.study import Study, curve, ends
from nearhit import datasets, metrics

_ORDERS = np.arange(2, 10)


def _distance_weighted(X: np.ndarray, y: np.ndarray) -> float:
    distances = squareform(pdist(X, "cityblock"))
    weights = np.divide(1, distances, out=np.zeros_like(distances), where=distances > 0)
    return float(np.average(y[:, None] != y, axis=1, weights=weights).mean())


def _of_parities(rng: np.random.Generator, n: int | None) -> list[list[float]]:
    samples = (
        datasets.make_parity(n, n_important=order, n_random=9 - order, random_state=rng)
        for order in _ORDERS
    )
    return [
        [
            metrics.boolean_concept_variation(X, y),
            metrics.concept_variation(X, y),
            metrics.concept_variation(X, y, 10),
            _distance_weighted(X, y),
        ]
        for X, y in samples
    ]


def figure_9(study: Study) -> None:
    """Fig. 9: definitions of concept variation"""
    study.say("""
        Parity of 2 to 9 among 9 bits, with 512 random rows and 5 runs. The original definition
        takes the whole truth table. The paper gives no formula for Vilalta's, so **our reading**
        stands for it: each row's mean class diff to all rows unlike it, weighted by 1 / distance.
    """)
    whole = study.repeat("truth table", 1, _of_parities, None)
    _, nearest, ten, weighted = study.repeat("sample", 5, _of_parities, 512).transpose(2, 0, 1)
    with study.figure("fig-9", "Concept variation against the order of parity") as axes:
        curve(axes, _ORDERS, whole[:, :, 0], "original")
        curve(axes, _ORDERS, nearest, "V, 1 nearest")
        curve(axes, _ORDERS, ten, "V, 10 nearest")
        curve(axes, _ORDERS, weighted, "Vilalta's (our reading)")
        axes.set(xlabel="order", ylabel="concept variation")

    def gap(first: np.ndarray, second: np.ndarray) -> float:
        return abs(first.mean(axis=0) - second.mean(axis=0)).max()

    original, line = whole[:, :, 0], _ORDERS[None] / 9
    study.claims(
        ("The original rises linearly", ends(original), gap(original, line) < 1e-12),
        (
            "On the truth table, V equals it",
            ends(whole[:, :, 1]),
            gap(whole[:, :, 1], line) < 1e-12,
        ),
        ("On a sample, V is similar to it (±0.1†)", ends(nearest), gap(nearest, original) <= 0.1),
        ("Vilalta's stays near 0.5 (±0.05†)", ends(weighted), abs(weighted - 0.5).max() <= 0.05),
        (
            "With 10 nearest, V is closer to that",
            ends(ten),
            gap(ten, weighted) < gap(nearest, weighted),
        ),
    )


def describe(rng: np.random.Generator, name: str) -> list[float]:
    problem = named(name)
    X, y, important = problem.draw(rng, None if name.startswith("MONK") else 1000)
    task = "regression" if problem.is_regression else "classification"
    variation = metrics.concept_variation(
        X, y, categorical_features=problem.kinds, ramp=True, task=task
    )
    return [variation, len(np.unique(y)), len(important), X.shape[1] - len(important)]


def table_9(study: Study) -> None:
    """Table IX: the problems and their concept variation"""
    study.say("""
        Each has 1,000 rows and 4 runs; the MONK's problems have all 432 rows. The target's diff is
        ramped. V agrees within ±0.05.
    """)
    rows = []
    for name, row in published().items():
        problem = named(name)
        runs = study.repeat(name, 1 if name.startswith("MONK") else 4, describe, name)
        classes, important, random = runs[0, 1:].astype(int)
        kinds = ["–" if problem.is_regression else classes, important, random]
        cells = study.compare(name, float(row["variation"]), runs[:, 0], 0.05)
        rows.append([name, *kinds, "nominal" if problem.is_nominal else "numeric", *cells])
    header = ["Problem", "Classes", "Important", "Random", "Kind", "V: paper", "Ours", "Verdict"]
    study.table(header, rows)
