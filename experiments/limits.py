"""Tables VII and VIII: how far each problem can be pushed before the scores fail."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import stats

from experiments.problems import Problem, margins, named, published
from experiments.study import Study, spread

# The paper's test: the mean of 10 runs is above 0 at the 1% level.
LEAST_EFFECT = stats.t.ppf(0.99, 9) / math.sqrt(10)
FACTOR, NOISE_POINTS = 2, 15
_ROWS_FOR_A_DASH = 4000
_MOST_RANDOM = 10_000


@dataclass(frozen=True)
class Effort:
    runs: int
    reach: int  # in half steps from the paper's limit
    refines: bool

    @classmethod
    def for_rows(cls, n: int) -> "Effort":
        return cls(10, 6, True) if n <= 1000 else cls(5 if n <= 10_000 else 3, 4, False)


@dataclass(frozen=True)
class Axis:
    """A setting of `_one_run`, with its easiest and hardest value."""

    setting: str
    easiest: int
    hardest: int

    def harder(self, start: int, half_steps: int) -> int:
        if self.setting == "noise":
            value = start + 5 * half_steps
        else:
            sign = 1 if self.hardest > self.easiest else -1
            value = math.ceil(start * 2 ** (sign * half_steps / 2))
        return sorted([self.easiest, value, self.hardest])[1]

    def is_close(self, ours: int, paper: int) -> bool:
        if self.setting == "noise":
            return abs(ours - paper) <= NOISE_POINTS
        return max(ours, paper) <= FACTOR * min(ours, paper)


def find_limit(
    passes: Callable[[int], bool], axis: Axis, start: int, effort: Effort
) -> tuple[int | None, int | None]:
    """The hardest value that passed and the next that failed; None for one never met."""
    at = partial(axis.harder, start)
    began_well = passes(start)
    step = 2 if began_well else -2
    level = 0
    while abs(level) < effort.reach and passes(at(level + step)) == began_well:
        level += step
    if abs(level) >= effort.reach:
        return (at(level), None) if began_well else (None, at(level))
    good = min(level, level + step)
    if not effort.refines:
        return at(good), at(good + 2)
    return (at(good + 1), at(good + 2)) if passes(at(good + 1)) else (at(good), at(good + 1))


def _one_run(
    rng: np.random.Generator, problem: Problem, is_myopic: bool, settings: dict[str, int]
) -> list[float]:
    added = {"n_random": settings["random"]} if "random" in settings else {}
    X, y, important = problem.draw(
        rng, settings["n"], noise=settings.get("noise", 0) / 100, **added
    )
    if np.ptp(y) == 0:  # a tiny sample may hold one class, which separates nothing
        return [0, 0]
    if is_myopic:
        return margins(problem.myopic(X, y), important)
    return margins(problem.relief(X, y, n_iterations=settings.get("m")), important)


def _cells(study: Study, name: str, column: str, measure: str) -> list[str]:
    """The paper's limit, ours, the margin at the paper's limit, and the verdict."""
    row, is_myopic = published()[name], column.startswith("myopic")
    n, printed = int(row["examples_s"]), row[f"{column}_{measure}"]
    effort = Effort.for_rows(0 if is_myopic else n)
    if column == "iterations_10x":
        n, effort = 10 * n, Effort.for_rows(min(n, 10_000))
    axis = {
        "examples": Axis("n", 100_000, 10),
        "noise": Axis("noise", 0, 100),
        "iterations": Axis("m", n, 1),
        "random": Axis("random", 1, _MOST_RANDOM),
    }[column.removeprefix("myopic_").removesuffix("_10x")]

    def runs_at(value: int) -> np.ndarray:
        settings = {"n": n} | {axis.setting: value}
        key = f"{name}{' myopic' * is_myopic} " + " ".join(f"{k}={v}" for k, v in settings.items())
        runs = study.repeat(key, effort.runs, _one_run, named(name), is_myopic, settings)
        return runs[:, "su".index(measure)]

    def passes(value: int) -> bool:
        runs = runs_at(value)
        return bool(runs.mean() > LEAST_EFFECT * runs.std(ddof=1))

    label = f"{name} {column} {measure}"
    if printed == "-":
        easy = 0 if axis.setting == "noise" else _ROWS_FOR_A_DASH
        ours = f"passes at {easy}" if passes(easy) else "–"
        return ["–", ours, spread(runs_at(easy)), study.judge(label, not passes(easy))]
    paper = int(printed.removeprefix(">"))
    good, bad = find_limit(passes, axis, paper, effort)
    if good is None:
        ours, agrees = f"fails at {bad}", False
    else:
        ours = f"passes at {good}" if bad is None else str(good)
        agrees = (bad is not None or good == axis.hardest) and axis.is_close(good, paper)
    verdict = study.judge(label, agrees)
    return [printed.replace(">", "over "), ours, spread(runs_at(paper)), verdict]


def _table(study: Study, column: str, caption: str) -> None:
    names = [name for name in published() if column != "random" or not name.startswith("MONK")]
    study.say(f"**{caption}**")
    study.table(
        ["Problem", *(h for m in "su" for h in (f"{m}: paper", "Ours", f"{m} there", "Verdict"))],
        [[name, *(c for m in "su" for c in _cells(study, name, column, m))] for name in names],
    )


def examples(study: Study) -> None:
    """Table VII: the number of examples"""
    study.say(f"""
        Tables VII and VIII give the hardest setting at which s, or u, is still above 0. A setting
        passes if the mean of its runs is over {LEAST_EFFECT:.2f} standard deviations, which for 10
        runs is the paper's one-sided test at 1%. The search starts at the paper's limit, and
        doubles or halves it (noise moves by 10 points) until the outcome changes. Starting there
        favours agreement where s changes slowly, so "s there" also gives s at the paper's limit.

        A limit agrees within a factor of {FACTOR}, and noise within {NOISE_POINTS} points†. "Passes
        at" and "fails at" mean that the search ended there with no change. A dash in the paper says
        that the score never succeeds; we test that with {_ROWS_FOR_A_DASH:,} rows, or with no
        noise.

        A setting has 10 runs, and the search takes up to 3 steps and then a half step. Where the
        paper needs over 1,000 rows for s, ReliefF and RReliefF have 5 runs and up to 2 steps.
        Modulo-10-4-c, with 25,000 rows, has 3 runs (5 where few iterations make them cheap), so its
        limits are rough.
    """)
    _table(study, "examples", "Fewest rows, for ReliefF and RReliefF")
    _table(study, "myopic_examples", "Fewest rows, for gain ratio and MSE")


def noise(study: Study) -> None:
    """Table VII: noise in the target"""
    study.say("Each problem has the rows that the paper needs for s. The search is as above.")
    _table(study, "noise", "Highest percentage of random targets, for ReliefF and RReliefF")
    _table(study, "myopic_noise", "Highest percentage of random targets, for gain ratio and MSE")


def iterations(study: Study) -> None:
    """Table VIII: the number of iterations"""
    _table(study, "iterations", "Fewest iterations, with the rows that the paper needs for s")
    _table(study, "iterations_10x", "Fewest iterations, with ten times as many rows")


def random_features(study: Study) -> None:
    """Table VIII: random features"""
    study.say("The paper leaves the MONK's problems out of this test.")
    _table(study, "random", "Most random features, with the rows that the paper needs for s")
