"""How often the drivers are the true ones, how often their intervals cover, and what they cost.

python benchmarks/drivers.py ../shared [--only planted intervals series rebate speed]
                                       [--runs N] [--peers LightGBM Boruta hidimstat] [--seed N]

The columns are real, and the targets are made from some of them. Each peer needs its package.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from dependent_rows import ar1, as_table, seasons, walks
from relevance_power import replicates
from scipy import special
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

import nearhit

TABLES = ("telco", "bank", "life", "spambase", "ames")
LINKS = ("number", "skewed", "counts", "classes", "three classes", "times")
SHAPES = (
    lambda x, u: u,
    lambda x, u: np.clip(x, *np.nanquantile(x, [0.01, 0.99])),
    lambda x, u: (u - 0.5) ** 2,
    lambda x, u: 1.0 * (u > np.nanquantile(u, 0.6)) + 0.5 * (u == np.nanquantile(u, 0.6)),
    lambda x, u: np.sin(2 * np.pi * u),
    lambda x, u: np.minimum(u, np.nanquantile(u, 0.85) - 0.1),
)


def columns_of(shared, name):
    return pd.read_parquet(shared / "tables" / f"{name}.parquet").iloc[:, :-1]


def sample(table, run, rng):
    rows = rng.permutation(len(table))[: (400, 1500)[run % 2]]
    return table.iloc[rows].reset_index(drop=True)


def term_of(column, rng):
    """Of variance 1, and 0 where a number is missing."""
    if column.dtype.kind in "if" and column.nunique() > 3:
        shape = SHAPES[rng.integers(len(SHAPES))]
        term = shape(column.to_numpy(float), column.rank(pct=True).to_numpy(float))
        term = np.where(column.isna(), np.nanmean(term), term)
    else:
        codes = pd.factorize(column, use_na_sentinel=False)[0]
        term = rng.normal(size=codes.max() + 1)[codes]
    return rng.choice([-1, 1]) * (term - term.mean()) / term.std()


def plant(X, rng):
    """Four columns' terms, by name."""
    common = X.apply(lambda column: column.value_counts(dropna=False, normalize=True).iloc[0])
    usable = [c for c in X if common[c] < 0.8 and (X[c].dtype.kind in "if" or X[c].nunique() <= 30)]
    return {name: term_of(X[name], rng) for name in rng.choice(usable, 4, replace=False)}


def target(signal, link, rng):
    """The signal is the mean, the log of the odds, or the log of the hazard, where one applies."""
    noise = rng.normal(size=len(signal))
    if link == "number":
        return signal + noise * rng.choice([0.7, 1.25], len(signal))
    if link == "skewed":
        return np.exp((signal + noise) / 1.5)
    if link == "counts":
        return rng.poisson(4 * np.exp(0.7 * np.clip(signal, -4, 4) + 0.4 * noise)).astype(float)
    if link == "classes":
        return rng.random(len(signal)) < special.expit(signal - 1)
    if link == "three classes":
        return np.array(["b", "a", "c"])[np.digitize(signal + noise, [-0.6, 0.6])]
    times, ends = rng.exponential(np.exp(-signal)), rng.exponential(2, len(signal))
    return np.rec.fromarrays([times < ends, np.minimum(times, ends)], names="event,time")


def peer_choice(peer, X, y, link):
    """Categories go as codes, and times as the ranks of their residuals."""
    numbers = X.apply(lambda c: c if c.dtype.kind in "if" else pd.Series(pd.factorize(c)[0]))
    numbers = numbers.astype(float).fillna(numbers.median()).fillna(0).to_numpy()
    is_classes = "classes" in link
    if link == "times":
        order = np.argsort(y["time"])
        hazard = (y["event"][order] / np.arange(len(y), 0, -1)).cumsum()[order.argsort()]
        y = y["event"] - hazard
    y = pd.factorize(y)[0] if is_classes else pd.Series(y).rank(pct=True).to_numpy()
    if peer == "LightGBM":
        import lightgbm

        kind = lightgbm.LGBMClassifier if is_classes else lightgbm.LGBMRegressor
        model = kind(importance_type="gain", n_jobs=1, verbose=-1).fit(numbers, y)
        return X.columns[np.argsort(-model.feature_importances_)[:4]]
    forest = (RandomForestClassifier if is_classes else RandomForestRegressor)(
        30, max_depth=7, max_features="sqrt", random_state=0
    )
    if peer == "Boruta":
        from boruta import BorutaPy

        return X.columns[BorutaPy(forest, 50, max_iter=30, random_state=0).fit(numbers, y).support_]
    from hidimstat import CFI
    from sklearn.ensemble import HistGradientBoostingRegressor
    from sklearn.linear_model import RidgeCV

    half, y = len(y) // 2, y.astype(float)
    model = HistGradientBoostingRegressor(max_iter=40).fit(numbers[:half], y[:half])
    cfi = CFI(model, imputation_model_continuous=RidgeCV(), n_permutations=20, random_state=0)
    cfi.set_params(feature_types="continuous").fit(numbers[:half], y[:half])
    cfi.importance(numbers[half:], y[half:])
    return X.columns[np.asarray(cfi.pvalues_) < 0.05 / X.shape[1]]


def planted(shared, runs, peers, rng):
    """In a third of the runs, one slope depends on another column. In a third, two act only so."""
    rows = []
    for name in TABLES:
        table = columns_of(shared, name)
        for run in range(runs):
            X, link = sample(table, run, rng), LINKS[run // 2 % len(LINKS)]
            true = plant(X, rng)
            a, b, c, d = true.values()
            both = (c + d, c + d * (1 + 0.7 * c) / 1.2, 1.4 * np.clip(c * d, -3, 3))[
                rng.integers(3)
            ]
            signal = (a + b + both) / (a + b + both).std()
            y = target(signal * {"classes": 1.8}.get(link, 1), link, rng)
            for method in ("SelectDrivers", *peers):
                start = time.process_time()
                if method == "SelectDrivers":
                    task = "classification" if "classes" in link else "regression"
                    found = nearhit.SelectDrivers(task=task).fit(X, y).drivers_
                    sets = [{row.name, *row.stand_ins} for row in found.itertuples()]
                else:
                    sets = [{each} for each in peer_choice(method, X, y, link)]
                named = set().union(*sets)
                figures = len(named & set(true)) / 4, any(s.isdisjoint(true) for s in sets)
                seconds = time.process_time() - start
                rows.append([method, name, link, len(X), *figures, len(named) / 4, seconds])
    titles = ["true columns found", "runs with a false one", "named for each true one", "seconds"]
    results = pd.DataFrame(rows, columns=["method", "table", "link", "rows", *titles])
    ours = results.query("method == 'SelectDrivers'")
    for frame, key in ((ours, "table"), (ours, "link"), (ours, "rows"), (results, "method")):
        by = frame.groupby(key, sort=False)
        print(by[titles].mean().round(3).assign(runs=by.size()).to_string(), end="\n\n")


def intervals(shared, runs, rng):
    """A treatment, given more often where two true columns are high, has a weak effect."""
    rows = []
    for name in TABLES:
        table = columns_of(shared, name)
        for run in range(runs):
            X, link = sample(table, run, rng), ("number", "classes", "times")[run // 2 % 3]
            terms = {key: 0.6 * term for key, term in plant(X, rng).items()}
            first, second, *_ = terms.values()
            X["treated"] = 1 * (rng.random(len(X)) < special.expit(first + second))
            terms["treated"] = 0.1 * X["treated"].to_numpy()
            y = target(sum(terms.values()), link, rng)
            found = nearhit.find(X, y, pairs="none")
            sure = [row.name for row in found.drivers.itertuples() if row.fwer_p < 1e-4]
            effects = [found.effect("treated"), found.effects[found.effects["name"].isin(sure)]]
            for row in (
                pd.concat(effects).dropna(subset="estimate").groupby("name").head(1).itertuples()
            ):
                if row.name in terms:
                    ends = [_term_at(X[row.name], terms[row.name], v) for v in row[2:4]]
                    true = np.subtract(*ends[::-1])
                    true = true if link == "number" else np.exp(true)
                    kind = "a named column" if row.name == "treated" else "clear drivers"
                    if np.isfinite(true):
                        rows.append([kind, row.measure, row.low <= true <= row.high])
    results = pd.DataFrame(rows, columns=["effect", "measure", "covers"])
    for keys in (["effect", "measure"], "effect"):
        print(results.groupby(keys)["covers"].agg(["mean", "size"]).round(3), end="\n\n")


def _term_at(column, term, value):
    if column.dtype.kind in "if" and not isinstance(value, str):
        return term[np.nanargmin(np.abs(column.to_numpy(float) - value))]
    at = np.flatnonzero(column.isna() if value == "(missing)" else column == value)
    return term[at[0]] if len(at) else np.nan


def series(runs, rng):
    """Five columns and the target are alike over time, and the first adds 0.4 to the target."""
    times = np.arange(400)

    def sharing(pattern):
        cells = np.outer(pattern, rng.uniform(0.5, 2, 6)) + rng.normal(size=(len(times), 6))
        return as_table(cells, 0.4)

    def with_month():
        X, y = sharing(rng.normal(size=12)[times % 12])
        return X.assign(month=times % 12), y

    print("| Series | Found | Runs with a false one | Covers |\n|---|---|---|---|")
    for name, make in {
        "Random walks": lambda: walks(rng, 0.4),
        "AR(1) at 0.7": lambda: ar1(rng, 0.4),
        "A shared wave": lambda: seasons(rng, 0.4),
        "A shared weekly pattern": lambda: sharing(rng.normal(size=7)[times % 7]),
        "A shared trend": lambda: sharing(times / 100),
        "A season, with the month as a column": with_month,
    }.items():
        rows = []
        for _ in range(runs):
            found = nearhit.find(*make(), pairs="none")
            sets = [{row.name, *row.stand_ins} for row in found.drivers.itertuples()]
            effect = found.effect("x0").iloc[0]
            covers = effect.low <= 0.4 * (effect.value - effect.reference) <= effect.high
            is_false = any(each.isdisjoint({"x0", "month"}) for each in sets)
            rows.append([any("x0" in each for each in sets), is_false, covers])
        print("| {} | {:.0%} | {:.1%} | {:.1%} |".format(name, *np.mean(rows, axis=0)), flush=True)


def rebate(shared, runs):
    """Of the tables in which `SelectRelevant` passes all the true features."""
    total = np.zeros(3, int)
    for folder in sorted(path for path in (shared / "rebate").iterdir() if path.is_dir()):
        if folder.name in ("features-10000", "multiplexer-70", "multiplexer-135"):
            continue  # a search of these takes minutes
        counts = np.zeros(3, int)
        for X, y, is_true in replicates(folder, runs):
            results = nearhit.SelectDrivers().fit(X, y).results_.sort_index()
            is_driver = (results["role"] == "driver").to_numpy()
            is_false = "multiplexer" not in folder.name and is_driver[~is_true].any()
            if results["selected"][is_true].all():
                counts += [1, is_driver[is_true].all(), is_false]
        if counts[1] < counts[0]:
            print(f"{folder.name}: drivers in {counts[1]} of {counts[0]}", flush=True)
        total += counts
    print("Of {} tables, the true features are drivers in {}. {} have a false one.".format(*total))


def speed(shared):
    import lightgbm

    def seconds(function, *arguments):
        start = time.process_time()
        function(*arguments)
        return time.process_time() - start

    print("| Table | SelectRelevant | SelectDrivers | Ratio | LightGBM |\n|---|---|---|---|---|")
    for name in (*TABLES, "madelon", "prostate"):
        table = pd.read_parquet(shared / "tables" / f"{name}.parquet").sample(
            frac=1, random_state=0
        )
        X, y = table.iloc[:, :-1], table.iloc[:, -1]
        nearhit.SelectRelevant().fit(X, y)  # compiles
        related = seconds(nearhit.SelectRelevant().fit, X, y)
        drivers = seconds(nearhit.SelectDrivers().fit, X, y)
        kind = lightgbm.LGBMClassifier if y.nunique() == 2 else lightgbm.LGBMRegressor
        codes = X.apply(lambda c: c if c.dtype.kind in "if" else pd.factorize(c)[0]).to_numpy(float)
        boosting = seconds(kind(n_jobs=1, verbose=-1).fit, codes, y)
        figures = f"{related:.2f} s | {drivers:.2f} s | {drivers / related:.1f} | {boosting:.2f} s"
        print(f"| {name} | {figures} |", flush=True)


def main():
    parts = ["planted", "intervals", "series", "rebate", "speed"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    parser.add_argument("--only", nargs="+", default=parts, choices=parts)
    parser.add_argument("--runs", type=int, default=24, help="for each table or problem")
    parser.add_argument(
        "--peers", nargs="*", default=[], choices=["LightGBM", "Boruta", "hidimstat"]
    )
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    if "planted" in given.only:
        planted(given.shared, given.runs, given.peers, np.random.default_rng(given.seed))
    if "intervals" in given.only:
        intervals(given.shared, given.runs, np.random.default_rng(given.seed))
    if "series" in given.only:
        series(given.runs, np.random.default_rng(given.seed))
    if "rebate" in given.only:
        rebate(given.shared, given.runs)
    if "speed" in given.only:
        speed(given.shared)


if __name__ == "__main__":
    main()
