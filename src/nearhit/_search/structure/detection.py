"""From a table that is taken as it was declared, to all the dependence that it shows."""

from dataclasses import dataclass, field, replace
from functools import cache, partial

import numpy as np

from nearhit._data.levels import Columns
from nearhit._search.structure.groups import find_groups, find_periods
from nearhit._search.structure.order import Order, by_values, cycles, find_serial, orders
from nearhit._search.structure.witnesses import Witnesses
from nearhit._stats.clusters import FEWEST_GROUPS, Clusters
from nearhit._stats.dependence import Dependence, Independent
from nearhit._stats.response import Response
from nearhit._stats.serial import Panel, Serial
from nearhit._utils.messages import Message, Option

_ROWS_PER_PERIOD = 10
_PERSISTS = 0.25  # a correlation from row to row, which filing by outcome hardly gives a feature


@dataclass(frozen=True)
class Structure:
    """groups, order   what gives them, in words for a note, if the rows have such
    exempt          by place, the columns that define the structure, each with the dependence under
                    which it is tested itself: whether its groups or periods differ
    columns         the places of those that label the groups or the periods, the groups' first
    few_groups      the column whose groups are too few to allow for
    """

    dependence: Dependence
    groups: str | None = None
    order: str | None = None
    exempt: dict[int, Dependence] = field(default_factory=dict)
    columns: tuple[int, ...] = ()
    few_groups: str | None = None

    def notes(self, n_independent: float) -> list[Message]:
        notes = []
        if allowed := " and ".join(filter(None, [self.groups, self.order])):
            worth = f"{float(f'{n_independent:.2g}'):,.0f} independent ones"
            n_rows = len(self.dependence.units)
            notes.append(
                Message(f"allowed for {allowed}: the {n_rows:,} rows are worth about {worth}")
            )
        if self.few_groups:
            notes.append(
                Message(
                    f"rows are alike within {self.few_groups}, which are too few to allow for. "
                    "What differs only between them can't be told from chance; to test within "
                    "them, give that column in ",
                    Option("covariates"),
                )
            )
        return notes


def find_structure(
    columns: Columns, is_id: np.ndarray, response: Response, time: np.ndarray | None
) -> Structure:
    """The response's own dependence has the groups that were declared."""
    table, declared = columns.table, response.null.dependence
    witnesses = cache(partial(Witnesses.of, columns, response.null))
    found, clusters = Structure(declared), declared if isinstance(declared, Clusters) else None
    if clusters is not None:
        found = replace(found, groups=f"{len(clusters.sizes):,} groups")
    elif grouping := find_groups(columns, response.null.fit.residuals, witnesses):
        feature, sizes = int(columns.features[grouping.place]), grouping.clusters.sizes
        words = f"{len(sizes):,} groups by {table.name(feature)}"
        if len(sizes) < FEWEST_GROUPS:
            found = replace(found, few_groups=f"the {words}")
        else:
            clusters = grouping.clusters
            exempt: dict[int, Dependence] = (
                {grouping.place: Independent(table.n_rows)} if table.is_nominal[feature] else {}
            )
            found = Structure(declared, words, None, exempt, (grouping.place,))

    candidates = orders(columns, is_id, clusters)
    is_cohort = response.outcome.events is not None and witnesses().persistence < _PERSISTS
    if is_cohort or response.anova is not None:
        # Cohorts, and samples of many small classes, are often filed by outcome.
        candidates = [order for order in candidates if order.feature is not None]
    periods = None if time is None else np.unique(time, return_inverse=True)[1]
    if clusters is not None:
        clusters = replace(clusters, tests_within=True)
        found = replace(found, dependence=clusters)
        if time is None and (own := find_periods(columns, clusters)):
            place, periods = own
            order = Order(by_values(periods, columns, clusters), int(columns.features[place]))
            candidates.insert(0, order)
            found = replace(found, exempt=found.exempt | {place: clusters})
            found = replace(found, columns=(*found.columns, place))
    if time is not None:
        serial, words = Serial(by_values(time, columns, clusters)), "the order in time"
    elif ordered := find_serial(columns, response, clusters, candidates, witnesses):
        serial, (_, feature_of_order, _) = ordered
        words = "the order of " + (
            "the rows" if feature_of_order is None else table.name(feature_of_order)
        )
    else:
        return found

    in_cycles: dict[int, Dependence] = {
        place: replace(serial, cycle=Clusters(codes))
        for place, codes in cycles(columns, serial.order)
    }
    found = replace(found, order=words, exempt=in_cycles | found.exempt)
    if clusters is None:
        return replace(found, dependence=serial)
    are_shared = periods is not None and _ROWS_PER_PERIOD * periods.max() < table.n_rows
    shared = Clusters(periods) if periods is not None and are_shared else None
    return replace(found, dependence=Panel(clusters, serial, shared))
