"""Who is tested, and beside what: covariates, sex, relatives and ancestry."""

import math
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from nearhit._data.chromosomes import plain_names
from nearhit._data.containers import as_frame, check_alignment, read_target
from nearhit._data.genotypes import Genotypes
from nearhit._genome import cautions, relatives
from nearhit._genome.ancestry import components
from nearhit._genome.sex import chance_of_male
from nearhit._stats.clusters import FEWEST_GROUPS, read_groups
from nearhit._stats.covariates import complete_rows, is_component, read_covariates
from nearhit._stats.outcome import read_outcome
from nearhit._utils.messages import Message, Option, warn
from nearhit._utils.types import Features, Labels

_NAMES_OF_SEX = {"sex", "gender", "male", "female"}


@dataclass
class Cohort:
    """`groups` are codes, `covariates` may have no column, and `rows` are positions among the
    people who were given."""

    X: Genotypes
    y: pd.Series | np.ndarray
    covariates: pd.DataFrame
    groups: np.ndarray | None
    rows: np.ndarray
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(
        cls,
        X: Genotypes,
        y: Labels,
        covariates: Features | None,
        groups: Labels | None,
        has_gaps: bool = False,
    ) -> Self:
        """Without those who lack a covariate, or with `has_gaps` the target."""
        if y is None:
            raise ValueError("y is None. Give read_genotypes a phenotype file.")
        for name, by_row in {"covariates": covariates, "groups": groups}.items():
            check_alignment(y, by_row, name)
        n_targets = len(np.asarray(y)) if has_gaps else len(read_outcome(y, "auto").target.values)
        if n_targets != len(X):
            raise ValueError(f"X has {len(X):,} people, but y has {n_targets:,}. Give one each.")
        if isinstance(y, pd.Series):
            y = y.reset_index(drop=True)
        elif not isinstance(y, np.ndarray):
            y = read_target(y).values[:, 0]
        codes = None if groups is None else read_groups(groups, len(X))
        rows = np.arange(len(X))
        columns, known = pd.DataFrame(index=range(len(X))), rows
        if covariates is not None:
            table, frame = read_covariates(covariates, len(X)), as_frame(covariates)
            columns = pd.DataFrame(covariates) if frame is None else frame.to_pandas()
            known = complete_rows(table) if table.missing.any() else rows
        cohort = cls(X, y, columns.rename(columns=str).reset_index(drop=True), codes, rows)
        if has_gaps and isinstance(y, pd.Series) and y.hasnans:
            known = known[y.notna().to_numpy()[known]]
            cohort.notes.append(f"people without a value of {y.name}: {y.isna().sum():,}")
        return cohort.take(known) if len(known) < len(X) else cohort

    def take(self, rows: np.ndarray) -> Self:
        y = (
            self.y.iloc[rows].reset_index(drop=True)
            if isinstance(self.y, pd.Series)
            else self.y[rows]
        )
        covariates = self.covariates.iloc[rows].reset_index(drop=True)
        groups = None if self.groups is None else pd.factorize(self.groups[rows])[0]
        X, rows = self.X[rows], self.rows[rows]
        return replace(self, X=X, y=y, covariates=covariates, groups=groups, rows=rows)

    @property
    def has_components(self) -> bool:
        return any(map(is_component, self.covariates))

    def with_sex(self) -> Self:
        """Otherwise variants on X and Y would pass for it."""
        chromosomes = plain_names(self.X.variants["chromosome"])
        n_variants = int(np.isin(chromosomes, ["X", "Y"]).sum())
        if not n_variants or _NAMES_OF_SEX & {name.casefold() for name in self.covariates}:
            return self
        n_unknown = int((~self.X.people["SEX"].isin(["1", "2"])).sum())
        is_male = chance_of_male(self.X, chromosomes)
        if np.ptp(is_male) < 0.5:
            if n_unknown:
                cautions.warn_of_sex(n_variants)
            return self
        self.notes.append("SEX was added to the covariates, since some variants are on X or Y")
        if n_unknown:
            self.notes.append(f"people whose SEX was estimated from those variants: {n_unknown:,}")
        sex = pd.to_numeric(2 - is_male.round(2), downcast="integer")
        return replace(self, covariates=self.covariates.assign(SEX=sex))

    def with_relatives(
        self, found: relatives.Relatives, are_dropped: bool, are_grouped: bool
    ) -> Self:
        pairs, n_people = found.pairs, len(self.X)
        if found.caution:
            self.notes.append(found.caution)
        if not len(pairs):
            if found.farthest >= 0:
                self.notes.append(f"no {relatives.DEGREES[found.farthest]} or closer were found")
            return self
        counts = pairs["degree"].value_counts().sort_index().items()
        told = "; ".join(f"pairs of {relatives.DEGREES[d]}: {n:,}" for d, n in counts)
        if are_dropped:
            kept = relatives.unrelated(pairs, n_people)
            self.notes += [told, f"people dropped to leave no relatives: {n_people - len(kept):,}"]
            return self.take(kept)
        if not are_grouped:
            self.notes.append(told)
            return self
        own = np.arange(n_people) if self.groups is None else self.groups
        sizes = np.bincount(groups := relatives.families(pairs, own))
        if len(sizes) < FEWEST_GROUPS:
            fault = f"Relatives join everyone into {len(sizes)} group(s), too few for a test. Give "
            remedies = Option("relatives", "drop"), " or ", Option("relatives", "ignore")
            raise ValueError(Message(fault, *remedies, "."))
        if sizes.max() > max(n_people / FEWEST_GROUPS, math.sqrt(n_people)):
            joined = f"Relatives join {sizes.max():,} people into one group, which costs power. "
            warn(joined, "Try ", Option("relatives", "drop"), ".")
        self.notes += [told, f"each family is tested as a group; the largest has {sizes.max():,}"]
        return replace(self, groups=groups)

    def with_components(self, count: int) -> Self:
        if self.has_components:
            both = Option("pcs"), " adds principal components, but ", Option("covariates")
            raise ValueError(Message(*both, " has some already. Give one or the other."))
        found, n_variants = components(self.X, count)
        self.notes.append(f"principal components: {count}, from {n_variants:,} thinned variants")
        return replace(self, covariates=pd.concat([self.covariates, found], axis=1))
