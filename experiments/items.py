"""Every item, in the order of the page. An item's docstring is its heading."""

from collections.abc import Callable

from experiments import dependencies, limits, modulo, parameters, selection, theory, variation
from experiments.study import Study

ITEMS: dict[str, Callable[[Study], None]] = {
    "contextual-merit": theory.contextual_merit,
    "fig-4": theory.figure_4,
    "table-1": theory.table_1,
    "convergence": theory.convergence,
    "metrics": parameters.metrics,
    "table-2": parameters.table_2,
    "table-3": parameters.table_3,
    "fig-7": parameters.figure_7,
    "fig-8": parameters.figure_8,
    "fig-9": variation.figure_9,
    "fig-10": modulo.figure_10,
    "fig-11": modulo.figure_11,
    "fig-12": modulo.figure_12,
    "fig-13": modulo.figure_13,
    "table-4": dependencies.table_4,
    "table-5": dependencies.table_5,
    "fig-15": dependencies.figure_15,
    "table-6": dependencies.table_6,
    "examples": limits.examples,
    "noise": limits.noise,
    "iterations": limits.iterations,
    "random-features": limits.random_features,
    "duplicates": dependencies.duplicates,
    "table-9": variation.table_9,
    "second-paper": selection.table_2,
}
