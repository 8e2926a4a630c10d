"""The second paper: weighting against selection for the nearest neighbour."""

from typing import Any

import numpy as np
from sklearn.model_selection import StratifiedKFold

import nearhit
from experiments import tables
from experiments.problems import AS_PUBLISHED
from experiments.study import Study, curve, spread

PROCEDURES: dict[str, dict[str, Any]] = {
    "ReliefF": {"weighted": True},
    "ReliefF-W": {"weighted": True, "recompute": True},
    "ReliefF(0,1)": {},
    "ReliefF-W(0,1)": {"recompute": True},
    "leave(0,1), stepwise": {"criterion": "leave_one_out"},
    "leave(0,1), literal": {"criterion": "single_feature"},
}
# The tolerance in points, the five accuracies, and the five sizes.
TABLE_2 = {
    "Led+17": (0, (100, 100, 100, 100, 100), (6, 6, 6, 6, 5)),
    "Waveform": (2, (79.5, 79.4, 79.3, 79.6, 79.6), (16.4, 16.2, 15.4, 16.8, 18.4)),
    "Waveform+40": (2, (80.4, 80.6, 79.7, 79.7, 79.9), (19.6, 26.4, 14.4, 16, 16)),
    "Monk1": (0, (100, 100, 100, 100, 100), (3, 3, 3, 3, 3)),
    "Monk2": (4, (83.5, 83.5, 81.6, 81.6, 81.6), (5, 5, 6, 6, 6)),
    "Monk3": (4, (93.5, 97.6, 97.8, 97.8, 97.2), (2.2, 3.4, 4.4, 4.2, 3.4)),
    "Diabetes": (2.5, (71.2, 73.1, 72.7, 73.2, 74.3), (6, 5.2, 5.2, 4.8, 4)),
    "Glass": (7, (70, 71.8, 71.9, 73.4, 80.2), (4.8, 4, 5.4, 5.2, 4.4)),
    "Heart": (4, (80.6, 84.3, 80.9, 82.5, 81.7), (5.2, 7.8, 5.6, 5.4, 7.4)),
    "Vowel": (2, (98.1, 98.5, 98, 98, 97.8), (8.4, 9.4, 9.2, 8.9, 8.8)),
    "Vehicle": (3.5, (71.2, 71.3, 71.3, 71.1, 72.8), (12, 13.8, 11.2, 13.4, 13.4)),
    "Wine": (2.5, (97.1, 97.1, 98.2, 98.2, 99.4), (6.8, 6.6, 6.8, 6, 8.4)),
}
_NOISE = "Pure noise"
_GENERATED = {
    "Led+17": lambda rng: nearhit.datasets.make_led(random_state=rng, as_frame=True),
    "Waveform": lambda rng: nearhit.datasets.make_waveform(random_state=rng, as_frame=True),
    "Waveform+40": lambda rng: nearhit.datasets.make_waveform(
        n_random=19, random_state=rng, as_frame=True
    ),
    _NOISE: lambda rng: nearhit.datasets.make_parity(
        200, n_random=18, noise=1, random_state=rng, as_frame=True
    ),
}


def _cross_validate(rng: np.random.Generator, name: str, table: tables.Table | None) -> np.ndarray:
    """By fold and procedure: the test accuracy at each size, then the size that training chose."""
    X, y = _GENERATED[name](rng) if table is None else (table.X, table.y)
    folds = StratifiedKFold(5, shuffle=True, random_state=int(rng.integers(2**31)))
    results = np.empty((5, len(PROCEDURES), X.shape[1] + 1))
    for fold, (train, test) in enumerate(folds.split(X, y)):
        for place, options in enumerate(PROCEDURES.values()):
            model = nearhit.BackwardSelection(
                nearhit.ReliefF(**AS_PUBLISHED),
                n_neighbors=1,
                scale="range",
                p=2,
                cv="leave_one_out",
                **options,
            )
            model.fit(X.iloc[train], y.iloc[train])
            accuracies = 100 * model.score_sizes(X.iloc[test], y.iloc[test])
            results[fold, place] = [*accuracies, model.n_features_]
    return results


def measure(study: Study, name: str) -> tuple[np.ndarray, np.ndarray] | None:
    """Accuracies by fold, procedure and size, and the chosen sizes; None without the table."""
    if name in _GENERATED:
        runs = study.repeat(name, 5 if name == _NOISE else 1, _cross_validate, name, None)
    elif table := tables.load(study, name):
        runs = study.repeat(table.key, 5, _cross_validate, name, table)
    else:
        return None
    folds = np.concatenate(runs)
    return folds[:, :, :-1], folds[:, :, -1].astype(int)


def rows_of(study: Study, name: str) -> list[list[str]]:
    """One data set's lines of the table."""
    if (found := measure(study, name)) is None:
        return [tables.absent(name)]
    curves, chosen = found
    best, sizes = curves.max(axis=2), curves.argmax(axis=2) + 1
    nested = np.take_along_axis(curves, chosen[:, :, None] - 1, axis=2)[:, :, 0]
    rows = []
    for i, procedure in enumerate(PROCEDURES):
        if name == _NOISE:
            cells = ["", spread(best[:, i], 1), "", "", spread(sizes[:, i], 1), ""]
        else:
            points, *printed = TABLE_2[name]
            accuracy, size = (values[min(i, 4)] for values in printed)
            label = f"{name} {procedure}"
            cells = study.compare(f"{label} accuracy", accuracy, best[:, i], points, 1)
            cells += study.compare(f"{label} size", size, sizes[:, i], 4 if points else 0, 1)
        rows.append([name, procedure, *cells, spread(nested[:, i], 1), spread(chosen[:, i], 1)])
    return rows


def table_2(study: Study) -> None:
    """Second paper: Table 2 and Fig. 1"""
    tolerances = ", ".join(f"{name} ±{row[0]}" for name, row in TABLE_2.items() if row[0])
    study.say(f"""
        The classifier is 1-NN with Euclidean distance, and ReliefF has 10 equal neighbours. Each
        real table has 5 shuffles of stratified five-fold cross-validation, and each generated one
        has 1. Spreads are over the folds. Led+17 has no noise.

        The paper's protocol takes each fold's best **test** accuracy, and the smallest subset that
        reaches it, so the test rows choose the subset. The nested columns choose the size by
        leave-one-out on the training rows, and are the fair estimate. The last lines show the
        difference on 20 random bits and 200 random labels (5 samples), where the truth is 50%.

        The paper's words describe the literal leave(0,1), which ranks features by their own
        accuracy. The stepwise one drops the feature whose loss hurts least. Both are held against
        one column.

        Led+17 and Monk1 must be exact. Other sizes agree within ±4, and accuracies within these
        points: {tolerances}.
    """)
    header = ["Data", "Procedure", "Accuracy: paper", "Ours", "Verdict", "Size: paper", "Ours"]
    study.table(
        [*header, "Verdict", "Nested accuracy", "Nested size"],
        [row for name in [*TABLE_2, _NOISE] for row in rows_of(study, name)],
    )
    _figure_1(study)


def _figure_1(study: Study) -> None:
    found = measure(study, "Waveform+40")
    assert found is not None
    weighted, plain = (found[0][:, list(PROCEDURES).index(p)] for p in ("ReliefF", "ReliefF(0,1)"))
    removed = 40 - np.arange(1, 41)
    with study.figure("selection-fig-1", "Accuracy on Waveform+40 as features leave") as axes:
        curve(axes, removed, weighted, "ReliefF (weighting)")
        curve(axes, removed, plain, "ReliefF(0,1) (selection)", linestyle=":")
        axes.set(title="Waveform+40", xlabel="features removed", ylabel="test accuracy (%)")
    early, late = ((weighted - plain)[:, part].mean(axis=1) for part in (slice(21, 40), slice(10)))
    study.claims(
        (
            "Weighting is better while irrelevant features remain",
            f"by {spread(early, 1)} points with 22 to 40 left",
            early.mean() > 0,
        ),
        (
            "The two are alike once strong features leave (±2†)",
            f"by {spread(late, 1)} points with 1 to 10 left",
            abs(late.mean()) <= 2,
        ),
    )
