"""Section 2: what the scores converge to, and how they differ from their kin."""

from collections.abc import Callable

import numpy as np

from experiments.problems import AS_PUBLISHED, named
from experiments.study import Study, curve, spread
from nearhit import ContextualMerit, Relief, ReliefF, datasets, row_scores

Concept = Callable[[np.ndarray], np.ndarray]
LINES = datasets.make_parity(None, n_important=3, n_random=0)[0][::-1]
_SIZES = (32, 64, 128, 256, 512, 1024, 2048, 4096)


def two_classes(X: np.ndarray) -> np.ndarray:
    return X[:, 0] & (X[:, 1] | X[:, 2])


def three_classes(X: np.ndarray) -> np.ndarray:
    return X[:, 0] + two_classes(X)


def explained_changes(concept: Concept) -> np.ndarray:
    """Eq. 30, which for two classes is Eq. 24, straight from the truth table."""
    y = concept(LINES)
    prior, shares = np.bincount(y) / len(y), np.zeros(3)
    for line, own in zip(LINES, y, strict=True):
        for other in set(y) - {own}:
            changes = LINES[y == other] != line
            fewest = changes[changes.sum(axis=1) == changes.sum(axis=1).min()]
            shares += fewest.mean(axis=0) * prior[other] / (1 - prior[own])
    return shares / len(y)


def table_1(study: Study) -> None:
    """Table I: who is responsible for a change"""
    study.say("""
        The concept is A1 and (A2 or A3). Each line of its truth table is given twice, so that its
        nearest hit is its twin, as in the paper's limit. `row_scores` gives the credits of A1, A2
        and A3, which must be exact to 1e-12.
    """)
    half = 0.5
    credits = [(1, 0, 0), (half, half, 0), (half, 0, half), (0, half, half), *[(1, 0, 0)] * 3]
    credits += [(1, half, half), (0.75, 0.1875, 0.1875)]

    def measure(_: np.random.Generator) -> np.ndarray:
        X = np.tile(LINES, (2, 1))
        by_line = row_scores(Relief(**AS_PUBLISHED), X, two_classes(X))[: len(LINES)]
        return np.vstack(
            [by_line, Relief(**AS_PUBLISHED).fit(X, two_classes(X)).feature_importances_]
        )

    names = [*(" ".join(map(str, line)) for line in LINES), "Score"]
    rows = []
    for name, paper, ours in zip(names, credits, study.repeat("lines", 1, measure)[0], strict=True):
        shown = [", ".join(f"{value:g}" for value in values) for values in (paper, ours)]
        rows.append([name, *shown, study.judge(name, abs(ours - paper).max() < 1e-12)])
    study.table(["A1 A2 A3", "Paper", "Ours", "Verdict"], rows)


def convergence(study: Study) -> None:
    """Fig. 5 and §2.7: scores converge to the share of explained changes"""
    study.say(f"""
        Property 2.1 uses Table I's concept. For Property 2.2, A1 = 0 is one class, and that concept
        parts the other rows into two more, so the classes hold 1/2, 1/8 and 3/8 of the rows. Both
        have 5 random bits. The limits (dashed) come from Eq. 24 and 30 on the truth table. ReliefF
        has 10 equal neighbours. The table is for {_SIZES[-1]:,} rows and 5 runs, within ±0.02.
    """)

    def measure(rng: np.random.Generator, method: type, concept: Concept) -> list[np.ndarray]:
        samples = (rng.integers(2, size=(n, 8)) for n in _SIZES)
        scorer = method(categorical_features="all")
        return [scorer.fit(X, concept(X)).feature_importances_[:4] for X in samples]

    cases = {
        "Relief, two classes": (Relief, two_classes),
        "ReliefF, two classes": (ReliefF, two_classes),
        "ReliefF, three classes": (ReliefF, three_classes),
    }
    rows = []
    with study.figure("fig-5", "Scores against the number of rows", panels=3) as panels:
        for axes, (case, (method, concept)) in zip(panels, cases.items(), strict=True):
            runs = study.repeat(case, 5, measure, method, concept)
            limits = np.append(explained_changes(concept), 0)
            for i, feature in enumerate(["A1", "A2", "A3", "random"]):
                curve(axes, _SIZES, runs[:, :, i], feature)
                axes.axhline(limits[i], color="grey", linestyle="--", linewidth=0.8)
                cells = study.compare(f"{case} {feature}", limits[i], runs[:, -1, i], 0.02, 4)
                rows.append([case, feature, *cells])
            axes.set(title=case, xscale="log", xlabel="rows", ylabel="score")
    study.table(["Case", "Feature", "Limit", "Ours", "Verdict"], rows)


def contextual_merit(study: Study) -> None:
    """§2.5: Contextual Merit"""
    study.say("""
        The class is the parity of 3 of 13 features: bits, or uniform numbers cut at 0.5. The paper
        gives no settings, so these are 1,000 rows, 10 equal neighbours, no ramp, and 10 runs. The
        factor is the important features' mean score over the random ones'.
    """)

    def measure(rng: np.random.Generator, kind: str) -> list[list[float]]:
        numbers = rng.random((1000, 13))
        bits = numbers > 0.5
        X, y = bits if kind == "bits" else numbers, bits[:, :3].sum(axis=1) % 2
        scores = [
            method(**AS_PUBLISHED).fit(X, y).feature_importances_
            for method in (ContextualMerit, ReliefF)
        ]
        return [[each[:3].mean(), each[3:].mean()] for each in scores]

    claims = []
    for kind, low, high in [("bits", 2, 5), ("numbers", 1.05, 1.19)]:
        (merit, relief) = study.repeat(kind, 10, measure, kind).transpose(1, 2, 0)
        factor = merit[0] / merit[1]
        claims += [
            (
                f"On {kind}, Contextual Merit's factor is {low} to {high}",
                spread(factor, 2),
                low <= factor.mean() <= high,
            ),
            (
                f"On {kind}, ReliefF's is over 100",
                f"{spread(relief[0] / relief[1], 1)} ({relief[0].mean():.3f} "
                f"against {relief[1].mean():.3f})",
                abs(relief[0].mean()) > 100 * abs(relief[1].mean()),
            ),
        ]
    study.claims(*claims)


def by_neighbors(rng: np.random.Generator, name: str, n: int, ks: list[int]) -> list[np.ndarray]:
    problem = named(name)
    X, y, _ = problem.draw(rng, n)
    return [problem.relief(X, y, n_neighbors=k, neighbor_weights="uniform") for k in ks]


def figure_4(study: Study) -> None:
    """Fig. 4: many neighbours make ReliefF myopic"""
    study.say("XOR with 10 random bits, 200 rows, equal neighbours and 10 runs.")
    ks = [1, 5, *range(10, 121, 10)]
    runs = study.repeat("XOR", 10, by_neighbors, "Parity-2", 200, ks)
    important, random = runs[:, :, :2].mean(axis=2), runs[:, :, 2:].mean(axis=2)
    with study.figure("fig-4", "Scores against the number of neighbours") as axes:
        curve(axes, ks, important, "important")
        curve(axes, ks, random, "random")
        axes.set(xlabel="neighbours", ylabel="score")
    study.claims(
        (
            "The important score falls as neighbours are added",
            f"{spread(important[:, 0])} with 1, {spread(important[:, ks.index(40)])} with 40",
            (np.diff(important.mean(axis=0)[: ks.index(100) + 1]) < 0).all(),
        ),
        (
            "In the end it is like a random feature's",
            f"{spread(important[:, -1])} against {spread(random[:, -1])} with {ks[-1]}",
            abs((important - random)[:, -1].mean()) < 0.02,
        ),
        ("Random scores start below 0", spread(random[:, 0]), random[:, 0].mean() < 0),
    )
