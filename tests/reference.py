"""The definitions, written out slowly. Shares no code with the package.

A table is a float matrix with NaN for missing values, and a list that says which columns are
nominal.
"""

import itertools
import math

import numpy as np

TIE = 1e-11


def ramp_function(equal, different):
    def diff(a, b):
        difference = np.abs(a - b)
        between = (difference - equal) / (different - equal)
        return np.where(difference <= equal, 0.0, np.where(difference > different, 1.0, between))

    return diff


def numeric_function(known, ramp):
    span = known.max() - known.min()
    if ramp is True:
        ramp = (0.05, 0.10)
    if isinstance(ramp, tuple | list):
        return ramp_function(ramp[0] * span, ramp[1] * span)
    return lambda a, b: np.abs(a - b) / span


def feature_diffs(column, function, labels):
    """diff[i, j], where a missing value is a draw from the known values of its row's class."""
    known = ~np.isnan(column)
    values = column[known]
    chances = np.zeros((len(column), len(values)))
    for i in range(len(column)):
        if known[i]:
            chances[i, known[:i].sum()] = 1
        else:
            donors = labels[known] == labels[i]
            chances[i] = donors / donors.sum() if donors.any() else 1 / len(values)
    between_known = function(values[:, None], values[None, :]).astype(float)
    return between_known if known.all() else chances @ between_known @ chances.T


def all_diffs(X, nominal, labels, ramp=False, diff=None):
    n, a = X.shape
    diffs = np.zeros((n, n, a))
    for f in range(a):
        known = X[~np.isnan(X[:, f]), f]
        if len(set(known)) < 2:
            continue
        if diff and f in diff:
            function = diff[f]
        elif nominal[f]:
            function = np.not_equal
        elif isinstance(ramp, dict) and f in ramp:
            function = ramp_function(*ramp[f])
        else:
            function = numeric_function(known, ramp)
        diffs[:, :, f] = feature_diffs(X[:, f], function, labels)
    return diffs


def clip(column):
    """Far outliers, pulled in."""
    known = sorted(column[~np.isnan(column)])
    if not known or known[-1] - known[0] <= 4 * np.spacing(abs(known[0])):
        return np.where(np.isnan(column), np.nan, known[0] if known else 0)
    deciles = [known[len(known) // 10], known[-1 - len(known) // 10]]
    others = [value for value in known if value != known[len(known) // 2]]
    if 2 * len(others) < len(known):
        deciles += [others[len(others) // 10], others[-1 - len(others) // 10]]
    width = max(deciles) - min(deciles)
    low, high = min(deciles) - 2 * width, max(deciles) + 2 * width
    inside = [value for value in known if low <= value <= high]
    margin = (inside[-1] - inside[0]) / 4
    return np.clip(column, max(low, inside[0] - margin), min(high, inside[-1] + margin))


def find_ids(X, nominal, features):
    labels, numberings = [], []
    for f in features:
        known = X[~np.isnan(X[:, f]), f]
        n, n_distinct = len(known), len(set(known))
        if n >= 20 and nominal[f] and n_distinct >= 0.95 * n:
            labels.append(f)
        elif n >= 20 and not nominal[f] and n_distinct == n and (known % 1 == 0).all():
            width = np.ptp(known) + 1
            numberings += [f] * bool(width <= 4 * n and n * (n - 1) / (2 * width) >= 9)
    return labels + (numberings if len(numberings) <= min(3, X.shape[1] / 2) else [])


def likeness(X, nominal, features):
    """By pair of features, how far they are near copies."""
    n, a = X.shape
    blocks = {}
    for f in features:
        known = ~np.isnan(X[:, f])
        values = np.unique(X[known, f])
        if len(values) > 1 and not (nominal[f] and len(values) > 10):
            block = X[:, [f]] == values if nominal[f] else X[:, [f]] / np.ptp(values)
            blocks[f] = np.where(known[:, None], block - block[known].mean(axis=0), 0)
    alike = np.eye(a)
    if n <= 20 or max(a, sum(block.shape[1] for block in blocks.values())) > 256:
        return alike
    for f, g in itertools.permutations(blocks, 2):
        ff, fg, gg = (((blocks[i].T @ blocks[j]) ** 2).sum() for i, j in ((f, f), (f, g), (g, g)))
        root = math.sqrt if nominal[f] and nominal[g] else float
        least = max(0.25, root(20 / n))
        alike[f, g] = np.clip((root(fg / math.sqrt(ff * gg)) - least) / min(0.5, 1 - least), 0, 1)
    return alike


def adjust(X, nominal, scale="robust", ramp="auto", feature_weights=None, diff=None, **_):
    """The cells, the weights and the ramp that the scale and the ramp's "auto" come to."""
    X, given = X.astype(float), X
    weights = np.ones(X.shape[1]) if feature_weights is None else np.array(feature_weights, float)
    exempt = {*(diff or ()), *(ramp if isinstance(ramp, dict) else ())}
    free = [f for f in range(X.shape[1]) if f not in exempt]
    n_values = {f: len(set(X[~np.isnan(X[:, f]), f])) for f in free}
    if scale == "robust":
        firsts = {}
        for f in find_ids(given, nominal, free):
            X[:, f], n_values[f] = 0, 1
        for f in free:
            X[:, f] = X[:, f] if nominal[f] else clip(X[:, f])
            cells = (bool(nominal[f]), (given[:, f] + 0.0).tobytes())
            if (first := firsts.setdefault(cells, f)) != f:
                weights[first], weights[f] = max(weights[first], weights[f]), 0
        for f, alike in enumerate(likeness(X, nominal, free) * weights):
            count = sum(alike) / max(alike) if weights[f] else 1
            weights[f] *= np.interp(count, [1, 2] if nominal[f] else [3, 4], [1, 1 / count])
    if ramp == "auto":
        coarsest = min((2 if nominal[f] else n for f, n in n_values.items() if n > 1), default=99)
        finest = max((n for f, n in n_values.items() if not nominal[f]), default=0)
        ramp = coarsest <= 10 and finest >= 2 * coarsest
    return X, weights, ramp


def measure(X, y, nominal, classes, p=1, missing="pooled", diff=None, **options):
    """All diffs and all distances."""
    labels = np.asarray(y) if classes and missing == "class" else np.zeros(len(y))
    X, weights, ramp = adjust(X, nominal, diff=diff, **options)
    diffs = all_diffs(X, nominal, labels, ramp, diff)
    return diffs, (diffs**p * weights).sum(axis=2) ** (1 / p)


def neighbour_weights(distances, k, kind="uniform", sigma=20, tied_ranks="average"):
    """The weight of each candidate."""
    order = np.argsort(distances)
    groups = []
    for place, candidate in enumerate(order):
        d = distances[candidate]
        if place == 0 or d - distances[order[place - 1]] > TIE * max(1, d):
            groups.append([])
        groups[-1].append(place)

    def of_place(place):
        return math.exp(-((place / sigma) ** 2)) if kind == "rank" else 1

    weights = np.zeros(len(distances))
    for group in groups:
        if group[0] < k:
            places = [group[0] if tied_ranks == "min" else r for r in group if r < k]
            weights[order[group]] = sum(map(of_place, places)) / len(group)
    if kind in ("distance", "squared_distance"):
        power = 1 if kind == "distance" else 2
        positive = distances[distances > TIE]
        at_zero = 2 / positive.min() ** power if len(positive) else 1
        weights *= [1 / d**power if d > TIE else at_zero for d in distances]
    return weights / weights.sum() if len(weights) else weights


def others(i, mask):
    return np.array([j for j in np.flatnonzero(mask) if j != i], int)


def expected_costs(costs, prior):
    K = len(prior)
    return np.array(
        [sum(prior[c] * costs[t][c] for c in range(K) if c != t) / (1 - prior[t]) for t in range(K)]
    )


def relief(X, y, nominal, rows=None, cost_matrix=None, **metric):
    diffs, D = measure(X, y, nominal, True, **metric)
    classes, labels, counts = np.unique(y, return_inverse=True, return_counts=True)
    utility = np.ones(len(classes))
    if cost_matrix is not None:
        prior = (counts + 1) / (len(y) + len(classes))
        utility = expected_costs(cost_matrix, prior) / (prior @ expected_costs(cost_matrix, prior))
    terms = []
    for i in range(len(y)) if rows is None else rows:
        hits, misses = others(i, y == y[i]), others(i, y != y[i])
        terms.append(
            utility[labels[i]] * neighbour_weights(D[i, misses], 1) @ diffs[i, misses]
            - neighbour_weights(D[i, hits], 1) @ diffs[i, hits]
        )
    return np.mean(terms, axis=0)


def relieff(
    X,
    y,
    nominal,
    n_neighbors=10,
    neighbor_weights="uniform",
    sigma=20,
    tied_ranks="average",
    class_prior=None,
    cost_matrix=None,
    cost_rule="expected",
    merit=False,
    rows=None,
    **metric,
):
    diffs, D = measure(X, y, nominal, True, **metric)
    labels = np.unique(y, return_inverse=True)[1]
    prior = np.bincount(labels) / len(y) if class_prior is None else np.asarray(class_prior)
    K = len(prior)
    rule = None if cost_matrix is None else cost_rule
    if rule:
        costs = np.asarray(cost_matrix)
        expected, average = expected_costs(costs, prior), costs.sum(axis=1) / (K - 1)
    if rule == "expected_prior":
        prior = prior * expected / (prior @ expected)
    if rule == "average_prior":
        prior = average / average.sum()

    def factor(own, c):
        if rule == "average":
            return average[own] if c == own else costs[own, c] / (K - 1)
        if rule == "expected":
            return expected[own] if c == own else prior[c] * costs[own, c] / (1 - prior[own])
        return 1 if c == own else prior[c] / (1 - prior[own])

    weights, rows = np.zeros_like(D), range(len(y)) if rows is None else rows
    for i in rows:
        for c in range(K):
            near = others(i, labels == c)
            w = neighbour_weights(D[i, near], n_neighbors, neighbor_weights, sigma, tied_ranks)
            weights[i, near] += factor(labels[i], c) * w
    if rule == "diff":
        return figure_3(weights, diffs, costs[np.ix_(labels, labels)] / costs.max())
    if merit:
        weights /= np.where(D > TIE, D, np.inf)
    signs = np.where(labels[:, None] == labels, -1, 1)
    return np.einsum("ij,ijf->f", weights * signs, diffs) / len(rows)


def figure_3(weights, diffs, target_diffs):
    """Scores from a matrix of pair weights."""
    m = weights.sum()
    n_dc = (weights * target_diffs).sum()
    n_da = np.einsum("ij,ijf->f", weights, diffs)
    n_dcda = np.einsum("ij,ijf->f", weights * target_diffs, diffs)
    first = n_dcda / n_dc if n_dc > 1e-12 else 0 * n_da
    return first - ((n_da - n_dcda) / (m - n_dc) if m - n_dc > 1e-12 else 0)


def target_diffs(X, y, nominal, scale="robust", **options):
    y, ramp = np.asarray(y, float), adjust(X, nominal, scale, **options)[2]
    y = clip(y) if scale == "robust" else y
    return numeric_function(y, ramp)(y[:, None], y[None, :])


def rrelieff(
    X,
    y,
    nominal,
    n_neighbors=70,
    neighbor_weights="rank",
    sigma=20,
    tied_ranks="average",
    rows=None,
    **metric,
):
    diffs, D = measure(X, y, nominal, False, **metric)
    weights = np.zeros_like(D)
    for i in range(len(y)) if rows is None else rows:
        near = others(i, np.ones(len(y)))
        weights[i, near] = neighbour_weights(
            D[i, near], n_neighbors, neighbor_weights, sigma, tied_ranks
        )
    return figure_3(weights, diffs, target_diffs(X, y, nominal, **metric))


def best_k(plain, X, y, nominal, **options):
    uniform = options | {"neighbor_weights": "uniform"}
    return np.max(
        [plain(X, y, nominal, n_neighbors=k, **uniform) for k in range(1, len(y))], axis=0
    )


def contextual_merit(X, y, nominal, n_neighbors=10, rows=None, **metric):
    diffs, D = measure(X, y, nominal, True, **metric)
    terms = []
    for i in range(len(y)) if rows is None else rows:
        misses = others(i, y != y[i])
        terms.append(neighbour_weights(D[i, misses], n_neighbors) @ diffs[i, misses])
    return np.mean(terms, axis=0)


def neighbourhood_scores(inside, weights, diffs, y, of_target, rows):
    """T_i averaged over the query rows, or Fig. 3 given a numeric target's diffs."""
    rows = range(len(y)) if rows is None else rows
    if of_target is not None:
        scaled = np.zeros(inside.shape)
        for i in rows:
            if inside[i].any():
                scaled[i] = inside[i] * weights[i] / (inside[i] * weights[i]).sum()
        return figure_3(scaled, diffs, of_target)
    total = np.zeros(diffs.shape[2])
    for i in rows:
        for sign, side in ((-1, y == y[i]), (1, y != y[i])):
            if count := inside[i, side].sum():
                total += sign * (inside[i, side] * weights[i, side]) @ diffs[i, side] / count
    return total / len(rows)


def swrf(
    X, y, nominal, task, star=False, per_row=False, dead_band=False, soft=True, rows=None, **metric
):
    diffs, D = measure(X, y, nominal, task == "classification", **metric)
    of_target = target_diffs(X, y, nominal, **metric) if task == "regression" else None
    is_other = ~np.eye(len(y), dtype=bool)
    spread = D[is_other].reshape(len(y) if per_row else 1, -1)
    mean, deviation = spread.mean(axis=1, keepdims=True), spread.std(axis=1, keepdims=True)
    terms = []
    for side in (-1, 1):
        threshold = mean + side * deviation / 2 if dead_band else mean
        inside = is_other & (side * (D - threshold) > TIE * np.maximum(threshold, 1))
        softness = np.tanh(2 * np.abs(D - threshold) / np.where(deviation > 0, deviation, 1))
        weights = softness if soft else np.ones_like(D)
        terms.append(neighbourhood_scores(inside, weights, diffs, y, of_target, rows))
    return terms[0] - terms[1] if star else terms[0]


def surf(*data, **options):
    return swrf(*data, soft=False, **options)


def multisurf(*data, **options):
    return swrf(*data, per_row=True, dead_band=True, soft=False, **options)


def murelief(X, y, nominal, task, n_neighbors=10, rows=None, **metric):
    diffs, D = measure(X, y, nominal, task == "classification", **metric)
    of_target = target_diffs(X, y, nominal, **metric) if task == "regression" else None
    shares = np.zeros_like(D)
    for i in range(len(y)):
        for group in (y == y[i], y != y[i]) if task == "classification" else (np.ones(len(y)),):
            if len(near := others(i, group)):
                off_centre = np.abs(D[i, near] - D[i, near].mean())
                shares[i, near] = neighbour_weights(D[i].max() - off_centre, n_neighbors)
    return neighbourhood_scores(shares, np.ones_like(D), diffs, y, of_target, rows)


def staged_test(score, X, y, n_permutations, seed=0):
    """Own and family-wise p-values, with every permutation scored from scratch."""
    rng, observed = np.random.default_rng(seed), score(X, y)
    held, own, family = [], np.ones(X.shape[1]), np.ones(X.shape[1])
    while free := [f for f in range(X.shape[1]) if f not in held]:
        scores = [observed[free]]
        for each in rng.integers(2**63, size=n_permutations):
            shuffle, moved = np.random.default_rng(each).permutation(len(y)), X.copy()
            moved[:, held] = X[shuffle][:, held]
            scores.append(score(moved, y[shuffle])[free])
        scores = np.array(scores)
        z = (scores - scores.mean(axis=0)) / scores.std(axis=0)
        own[free] = (scores >= scores[0] - 1e-11).mean(axis=0)
        family[free] = (z.max(axis=1, keepdims=True) >= z[0] - 1e-9).mean(axis=0)
        clear = scores[0] > scores[1:].mean(axis=0) + 6 * scores[1:].std(axis=0)
        if not clear.any():
            break
        held += list(np.array(free)[clear])
    return own, family


def concept_variation(X, y, nominal, k, classes, ramp=False):
    D = measure(X, y, nominal, classes, scale="range", ramp=ramp)[1]
    changes = y[:, None] != y if classes else target_diffs(X, y, nominal, "range", ramp=ramp)
    terms = []
    for i in range(len(y)):
        for column in X.T:
            if len(near := others(i, np.abs(column - column[i]) > 0)):
                terms.append(neighbour_weights(D[i, near], k) @ changes[i, near])
    return np.mean(terms)
