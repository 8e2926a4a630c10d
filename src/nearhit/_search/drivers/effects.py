"""Adjusted effects: one regression of the target on its own scale, in which curves add."""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import special, stats

from nearhit._runtime.workers import in_blocks
from nearhit._search.drivers.basis import Basis
from nearhit._search.drivers.leftover import (
    curve_design_effect,
    dependence_beside,
    first_order_effects,
)
from nearhit._search.drivers.seasons import (
    ADDS,
    counted_cycles,
    is_sorted_by_target,
    shared_waves,
)
from nearhit._search.study import Study
from nearhit._stats.dependence import Independent
from nearhit._stats.families import Family, Linear, Logistic
from nearhit._stats.null_model import NullModel
from nearhit._stats.serial import Serial
from nearhit._stats.solver import Solver

MISSING, OTHERS = "(missing)", "(others)"
_ROWS_FOR_A_BEND = 30  # for each column. With fewer, a number starts as a line.
_LEAST_OF_A_CURVE = 4
_MOST_INFLATION = 1e4  # of a variance, by the other columns. Beyond, they determine the contrast.
_WIDEST_LOG_ERROR = 8.0
_SPARE_WAVES = 3
_FIRTH_STEPS = 3
_FEWEST_DF = 3
_WHITENING_STEPS, _FILTERED_AT_ONCE, _CELLS_AT_ONCE = 5, 16, 2**20
_CONTRADICTS = 16.0  # on the scale of a chi-square
_POINTS_OF_A_CURVE = 41


class Estimates(NamedTuple):
    """With 95% intervals. NaN is what the rows can't tell."""

    values: np.ndarray
    low: np.ndarray
    high: np.ndarray


class EffectModel:
    """Of some of the table's features beside the covariates. `label` is the class in question.

    Values of a feature are given as its basis's codes.
    """

    def __init__(self, study: Study, bases: dict[int, Basis], label: int = 1) -> None:
        self.study, self.bases, outcome = study, bases, study.outcome
        self.class_name: Any = None
        family: Family
        if outcome.events is not None:
            self.measure, family = "hazard ratio", study.null.family
        elif (classes := outcome.target.classes) is not None:
            self.class_name = classes.tolist()[label]
            self.measure, family = "odds ratio", Logistic(1 * (outcome.target.values == label))
        else:
            self.measure, family = "difference", Linear(outcome.target.values[:, None])
        self._fit_curves(family)
        self._add_seasons(family)
        self._solve = Solver(self._fit.information(self._design, self._design))
        self._finish_fit(family)
        if isinstance(family, Logistic):
            self._undo_separation(family)
        self._dependence = dependence_beside(study, study.columns.place[list(bases)].tolist())
        self._filtered = design = self._design
        self._errors, self._dispersion, self._df = self._fit.residuals[:, 0], 1.0, np.inf
        if self.measure == "hazard ratio":  # the information runs high where coefficients are many
            self._dispersion += design.shape[1] / study.null.effective_rows
        if isinstance(family, Linear):
            self._errors = (family.values - self._fit.predictor)[:, 0]
            if isinstance(self._dependence, Serial):
                self._whiten(family)
            leverages = self._leverages(self._filtered)
            self._df = max(len(design) - leverages.sum(), 1)
            self._dispersion = self._errors @ self._errors / self._df
            self._errors = self._errors / np.sqrt(np.maximum(1 - leverages, 1e-6))
        self._slopes = Solver(design.T @ design)(design.T @ self._fit.predictor[:, 0])
        self._variance = self._dependence.variance(self._fit.residuals, self._filtered)

    def _fit_curves(self, family: Family) -> None:
        """Smooth curves first, and finer ones where the residuals ask for them."""
        n_rows, covariates = self.study.table.n_rows, self.study.null.design
        worth = self.study.null.effective_rows
        if isinstance(family, Logistic):  # one of many classes may be far rarer than the rest
            worth = min(worth, 4 * n_rows * family.values.var())
        bends = worth >= _ROWS_FOR_A_BEND * len(self.bases)
        self._own = {feature: np.zeros(0, np.intp) for feature in self.bases}
        self._design = covariates

        def grow(sizes: list[int]) -> None:
            sizes = [
                min(size, basis.size)
                for size, basis in zip(sizes, self.bases.values(), strict=True)
            ]
            start, before = self._design.shape[1], self._design
            if start == covariates.shape[1] + sum(sizes):
                return
            self._design = np.empty((n_rows, covariates.shape[1] + sum(sizes)))
            self._design[:, :start] = before
            del before
            for (feature, basis), size in zip(self.bases.items(), sizes, strict=True):
                part = basis.columns(len(self._own[feature]), size)
                np.multiply(part, np.sqrt(n_rows), self._design[:, start : start + part.shape[1]])
                new = start + np.arange(part.shape[1])
                self._own[feature], start = np.append(self._own[feature], new), start + len(new)

        grow([each.least + (_LEAST_OF_A_CURVE - 1) * bends for each in self.bases.values()])
        self._fit = family.fit(self._design)
        residuals = self._fit.residuals / np.sqrt(max(self._fit.weights.mean(), 1e-6))
        width = self._design.shape[1]
        sizes = [len(own) for own in self._own.values()]
        for at, basis in enumerate(self.bases.values()):
            if basis.is_curve:
                effect = curve_design_effect(self.study, basis, residuals)
                wanted = basis.size_for(residuals / np.sqrt(effect), sizes[at])
                # A curve that is just fine enough is biased by about its standard error.
                sizes[at] = wanted + _SPARE_WAVES * (wanted > sizes[at])
        if covariates.shape[1] + sum(sizes) <= worth / 3:
            grow(sizes)
        if self._design.shape[1] > width:
            self._fit = family.fit(self._design, self._fit)

    def _add_seasons(self, family: Family) -> None:
        n_rows, features = len(self._design), self.study.columns.features
        cycles = counted_cycles(self.study).items()
        counted = [codes for place, codes in cycles if features[place] in self.bases]
        if (waves := shared_waves(self.study, counted) * np.sqrt(n_rows)).size:
            null = NullModel(family, self._design, Independent(n_rows), self._fit)
            if null.test(waves).evidence <= ADDS:
                return
            null = null.with_terms(waves)
            if not is_sorted_by_target(self.study, self.study.dependence, null.design):
                self._design, self._fit = null.design, null.fit

    def _finish_fit(self, family: Family) -> None:
        """A fit ends within a hundredth of a standard error. One more step settles the digits."""
        step = self._design @ self._solve(self._design.T @ self._fit.residuals)
        if (last := family.start_at(self._fit.predictor + step)) is not None:
            self._fit = max(self._fit, last, key=lambda fit: fit.log_likelihood)

    def _whiten(self, family: Linear) -> None:
        """Cochrane and Orcutt's fit, unless the rows' levels clearly contradict their changes.

        They do where a file is sorted by its target, or where effects take time to build up.
        """
        if is_sorted_by_target(self.study, self._dependence, self._design):
            return
        design, serial, errors = self._design, self._dependence, family.values - self._fit.predictor
        for _ in range(_WHITENING_STEPS):
            (whitening,) = serial.whitenings(errors)
            filtered, values = np.ones(design.shape), whitening.apply(family.values)
            for part in in_blocks(np.arange(1, design.shape[1]), _FILTERED_AT_ONCE):
                filtered[:, part] = whitening.apply(design[:, part])
            solve = Solver(filtered.T @ filtered)
            slopes = solve(filtered.T @ values)
            errors = family.values - design @ slopes
            errors -= (level := errors.mean())
        if self._contradicts(errors[:, 0]):
            return
        self._errors = (values - filtered @ slopes)[:, 0]
        slopes[0] += level
        self._filtered, self._solve, self._dependence = filtered, solve, whitening.dependence
        self._fit = replace(self._fit, predictor=design @ slopes, residuals=self._errors[:, None])

    def _contradicts(self, errors: np.ndarray) -> bool:
        """Hausman's test: whether each curve's first terms follow another fit's errors."""
        design, serial = self._design, self._dependence
        assert isinstance(serial, Serial)
        in_order = serial.variance(errors[:, None], design)
        firsts = np.concatenate([own[:_LEAST_OF_A_CURVE] for own in self._own.values()])
        for part in in_blocks(firsts, _FILTERED_AT_ONCE):
            contrasts = design @ self._solve(np.eye(design.shape[1])[:, part])
            least = first_order_effects(errors[serial.order], contrasts[serial.order])
            effects = np.maximum(in_order.design_effects(contrasts), least)
            chance = errors.var() * effects * (contrasts**2).sum(axis=0)
            if ((errors @ contrasts) ** 2 > _CONTRADICTS * chance).any():
                return True
        return False

    def _variances(self, design: np.ndarray) -> np.ndarray:
        """Of each row's predictor."""
        inverse = self._solve(np.eye(design.shape[1]))
        parts = np.array_split(design, 1 + design.size // _CELLS_AT_ONCE)
        return np.concatenate([np.einsum("ij,ij->i", part @ inverse, part) for part in parts])

    def _leverages(self, design: np.ndarray) -> np.ndarray:
        return self._variances(design) * self._fit.weights[:, 0, 0]

    def _undo_separation(self, family: Logistic) -> None:
        """Where some rows are all of one class, Firth's penalty keeps the odds ratios finite."""
        design, tempered = self._design, copy(family)
        variances = self._variances(design)
        if np.quantile(variances, 0.999, method="higher") < (2 * _WIDEST_LOG_ERROR) ** 2:
            return
        for _ in range(_FIRTH_STEPS):
            leverages = self._leverages(design)[:, None]
            tempered.values = (family.values + leverages / 2) / (1 + leverages)
            self._fit = tempered.fit(design)
            self._solve = Solver(self._fit.information(design, design))

    def _margins(self, gradients: np.ndarray) -> np.ndarray:
        """Of sums of the slopes: by the model's own variance, unless the sandwich is larger."""
        solved = self._solve(gradients.T)
        contrasts = self._fit.centred(self._filtered @ solved)
        effects = self._variance.design_effects(contrasts)
        # Units that carry the contrast, such as groups, limit the degrees of freedom too.
        units, df = self._dependence.units, np.full(len(effects), self._df)
        if isinstance(self._dependence, Serial):
            order = self._dependence.order
            least = first_order_effects(self._errors[order], contrasts[order])
            effects = np.maximum(effects, least)
            df = np.clip(len(order) / effects - 1, _FEWEST_DF, df)
        elif units.max() + 1 < len(units):
            df = np.minimum(df, units.max())
        plain = self._dispersion * np.einsum("ij,ji->i", gradients, solved) * effects
        if self.measure == "hazard ratio" and self._dependence.are_rows_independent:
            # Martingale residuals would overstate the sandwich of a strong effect.
            return stats.norm.ppf(0.975) * np.sqrt(plain)
        robust = [
            self._variance.of_scores((contrast * self._errors)[:, None], effect).item()
            for contrast, effect in zip(contrasts.T, effects, strict=True)
        ]
        return stats.t.ppf(0.975, df) * np.sqrt(np.maximum(plain, robust))

    def _functions(self, feature: int, codes: np.ndarray) -> np.ndarray:
        own = self.bases[feature].at(codes, 0, len(self._own[feature]))
        return own * np.sqrt(len(self._design))

    def heights(self, feature: int, codes: np.ndarray) -> np.ndarray:
        """The feature's curve, on the model's scale."""
        return (
            self.bases[feature].curve(self._slopes[self._own[feature]])[codes]
            * len(self._design) ** 0.5
        )

    def partial_residuals(self, feature: int) -> np.ndarray:
        """Rows × 1: what is left of the target if all but this feature is taken out."""
        heights = self.heights(feature, self.bases[feature].codes) * self._fit.weights.mean()
        return (heights + self._errors)[:, None]

    def compare(self, feature: int, codes: np.ndarray, references: np.ndarray) -> Estimates:
        """In the model's `measure`."""
        gradients = np.zeros((len(codes), len(self._slopes)))
        own = self._functions(feature, codes) - self._functions(feature, references)
        gradients[:, self._own[feature]] = own
        values, margins = gradients @ self._slopes, self._margins(gradients)
        alone = (own**2).sum(axis=1) / max(self._fit.weights.sum(), 1e-9)
        if self._filtered is not self._design:
            alone /= max(self._filtered[:, self._own[feature]].var(axis=0).min(), 1e-12)
        beside = np.einsum("ij,ji->i", gradients, self._solve(gradients.T))
        values[beside > _MOST_INFLATION * alone] = np.nan
        basis = self.bases[feature]
        has_own_level = (codes >= len(basis.values)) | (not basis.is_curve)
        values[has_own_level & (basis.counts[codes] == 1)] = np.nan  # one row has no spread
        if self.measure == "difference":
            span = self.study.outcome.target.span
            return Estimates(*(span * (values + side * margins) for side in (0, -1, 1)))
        values[margins > 2 * _WIDEST_LOG_ERROR] = np.nan
        return Estimates(*(np.exp(values + side * margins) for side in (0, -1, 1)))

    def means(self, feature: int, codes: np.ndarray) -> Estimates:
        """The target's mean, or the class's share, if all rows had each of these values."""
        own, target = self._own[feature], self.study.outcome.target
        rest = self._fit.predictor[:, 0] - self._design[:, own] @ self._slopes[own]
        predictors = rest + self.heights(feature, codes)[:, None]
        is_share = self.measure == "odds ratio"
        fitted = special.expit(predictors) if is_share else predictors
        slopes = fitted * (1 - fitted) if is_share else np.ones(fitted.shape)
        gradients, means = slopes @ self._design / len(rest), fitted.mean(axis=1)
        gradients[:, own] = slopes.mean(axis=1)[:, None] * self._functions(feature, codes)
        margins = self._margins(gradients)
        if not is_share:
            ends = (means + side * margins for side in (0, -1, 1))
            return Estimates(*(target.low + target.span * each for each in ends))
        margins /= np.maximum(means * (1 - means), 1e-12)
        return Estimates(*(special.expit(special.logit(means) + s * margins) for s in (0, -1, 1)))

    def quantiles(self, feature: int, shares: np.ndarray | list[float]) -> np.ndarray:
        basis = self.bases[feature]
        below = basis.counts[: len(basis.values)].cumsum()
        return np.minimum(np.searchsorted(below, np.multiply(shares, below[-1])), len(below) - 1)

    def grid(self, feature: int) -> np.ndarray:
        """Values that show a number's curve, both where rows are many and where they are few."""
        values = self.bases[feature].values
        if len(values) <= _POINTS_OF_A_CURVE:
            return np.arange(len(values))
        dense = self.quantiles(feature, np.linspace(0.01, 0.99, _POINTS_OF_A_CURVE))
        even = np.linspace(values[dense[0]], values[dense[-1]], _POINTS_OF_A_CURVE // 2)
        return np.union1d(dense, np.minimum(np.searchsorted(values, even), dense[-1]))

    def comparisons(self, feature: int) -> tuple[np.ndarray, np.ndarray]:
        """Codes and their references: the quartiles, or each category and the commonest."""
        basis = self.bases[feature]
        n_values, n_codes = len(basis.values), len(basis.counts)
        if basis.is_nominal and n_values > 2:
            reference = int(basis.counts[:n_values].argmax())
            codes = np.delete(np.arange(n_codes), reference)
            return codes, np.full(len(codes), reference)
        low, high = self.quantiles(feature, [0.25, 0.75])
        if n_values <= 2:
            low, high = 0, n_values - 1
        elif low == high:  # mostly one value, which is compared with the middle of the others
            others = np.delete(np.arange(n_values), low)
            below = basis.counts[others].cumsum()
            low, high = sorted([low, others[np.searchsorted(below, below[-1] / 2)]])
        pairs = [(high, low)] * int(high != low) + self._bends(feature, low, high)
        pairs += [(n_codes - 1, low)] * basis.has_missing
        return np.array(pairs, np.intp).reshape(-1, 2).T  # type: ignore[return-value]

    def _bends(self, feature: int, low: int, high: int) -> list[tuple[int, int]]:
        """A clear peak or trough, against both ends."""
        codes = np.unique(self.quantiles(feature, np.linspace(0.05, 0.95, 19)))
        heights = self.heights(feature, codes)
        beyond = np.maximum(heights - heights[[0, -1]].max(), heights[[0, -1]].min() - heights)
        if beyond.max() <= np.ptp(heights) / 5:
            return []
        turn = codes[beyond.argmax()]
        pairs = [(turn, codes[0]), (codes[-1], turn)]
        found = self.compare(feature, *np.transpose(pairs))
        none = float(self.measure != "difference")
        is_clear = ((found.low > none) | (found.high < none)).all()
        return [pair for pair in pairs if is_clear and pair != (high, low)]

    def shown(self, feature: int, codes: np.ndarray) -> list[Any]:
        """The user's own values."""
        basis = self.bases[feature]
        last = len(basis.values) - 1
        values = self.study.table.decode(feature, basis.values[np.minimum(codes, last)])
        if values.dtype.kind == "f":  # as they were written, though stored in single precision
            digits = np.finfo(np.result_type(basis.values, np.float32)).precision + 1
            values = np.array([float(f"{value:.{min(digits, 15)}g}") for value in values])
        missing = len(basis.counts) - 1 if basis.has_missing else -1
        return [
            value if code <= last else MISSING if code == missing else OTHERS
            for code, value in zip(codes, values.tolist(), strict=True)
        ]

    def rows(self, feature: int) -> Iterator[dict[str, Any]]:
        codes, references = self.comparisons(feature)
        for reference, value, estimate, low, high in zip(
            self.shown(feature, references),
            self.shown(feature, codes),
            *self.compare(feature, codes, references),
            strict=True,
        ):
            yield {
                "name": self.study.table.name(feature),
                "reference": reference,
                "value": value,
                "measure": self.measure,
                "estimate": estimate,
                "low": low,
                "high": high,
                "class": self.class_name,
            }
