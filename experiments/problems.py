"""The first paper's settings and synthetic problems."""

import csv
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from nearhit import ReliefF, RReliefF, datasets, metrics

AS_PUBLISHED = {"ramp": False, "scale": "range", "missing": "class"}
PAPER_SETTINGS = AS_PUBLISHED | {
    "n_neighbors": 70,
    "neighbor_weights": "rank",
    "ramp": True,
    "tied_ranks": "min",
}


@dataclass(frozen=True)
class Problem:
    make: Any
    options: dict[str, Any] = field(default_factory=dict)
    is_regression: bool = False
    is_nominal: bool = False

    @property
    def kinds(self) -> str:
        return "all" if self.is_nominal else "auto"

    def draw(self, rng: np.random.Generator, n: int | None, **options: Any) -> tuple[Any, ...]:
        """X, y and the important features."""
        return self.make(n, random_state=rng, return_important=True, **self.options | options)

    def relief(self, X: np.ndarray, y: np.ndarray, **settings: Any) -> np.ndarray:
        method = RReliefF if self.is_regression else ReliefF
        scorer = method(categorical_features=self.kinds, **PAPER_SETTINGS | settings)
        return scorer.fit(X, y).feature_importances_

    def myopic(self, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Gain ratio, or minus the MSE."""
        score = metrics.neg_split_mse if self.is_regression else metrics.gain_ratio
        return score(X, y, categorical_features=self.kinds)


def modulo(modulus: int, n_important: int, *, is_regression: bool, is_nominal: bool) -> Problem:
    task = "regression" if is_regression else "classification"
    options = {"modulus": modulus, "n_important": n_important, "task": task}
    return Problem(datasets.make_modulo, options, is_regression, is_nominal)


def named(name: str) -> Problem:
    """A problem by its name in Table IX, or another of the same family."""
    numeric, nominal = partial(Problem, is_regression=True), partial(Problem, is_nominal=True)
    sums = {
        "Fraction": datasets.make_fraction,
        "LinInc": datasets.make_lin_inc,
        "LinEq": datasets.make_lin_eq,
    }
    match name.split("-"):
        case ["Bool", "Simple"]:
            return nominal(datasets.make_bool_simple)
        case ["Parity", order]:
            return nominal(datasets.make_parity, {"n_important": int(order)})
        case ["MONK", number]:
            return nominal(datasets.make_monk, {"problem": int(number)})
        case ["Modulo", p, order, task]:
            return modulo(int(p), int(order), is_regression=task == "r", is_nominal=int(p) < 10)
        case ["Cosinus", "Lin"]:
            return numeric(datasets.make_cosinus_lin)
        case ["Cosinus", "Hills"]:
            return numeric(datasets.make_cosinus_hills)
        case [family, order]:
            return numeric(sums[family], {"n_important": int(order)})
    raise ValueError(f"No problem is called {name}.")


def margins(scores: np.ndarray, important: np.ndarray) -> list[float]:
    """Separability and usability."""
    return [metrics.separability(scores, important), metrics.usability(scores, important)]


def published() -> dict[str, dict[str, str]]:
    """The cells of Tables VII to IX, by problem and column."""
    with Path(__file__).with_name("tables_7_to_9.csv").open(encoding="utf-8") as file:
        return {row["problem"]: row for row in csv.DictReader(file)}
