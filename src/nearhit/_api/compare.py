"""`compare`: weighting features against selecting them."""

from typing import Any

import pandas as pd

from nearhit._api.scoring import ReliefCall
from nearhit._data.containers import require_plain
from nearhit._relief.learners.comparison import compare_procedures
from nearhit._results.comparison import Comparison
from nearhit._search.minimal.selector import SelectMinimal
from nearhit._search.selector import SelectRelevant
from nearhit._utils.flags import takes_flag_names
from nearhit._utils.messages import Option
from nearhit._utils.notes import taking_notes
from nearhit._utils.options import count
from nearhit._utils.remarks import refusal

_MANY_DIFFS = 1e12  # some minutes of leave(0,1)


@takes_flag_names
def compare(
    data: Any,
    target: Any = None,
    *,
    folds: int = 5,
    quick: bool = False,
    method: str = "auto",
    **options: Any,
) -> Comparison:
    """Compare weighting features with selecting them, by the nearest neighbour's accuracy.

    Each procedure chooses its features without the rows on which it is then tested.

    Parameters
    ----------
    data, target
        As for `find`.
    folds : int, default=5
        How many folds, both for testing and, within each, for choosing the number of features.
    quick : bool, default=False
        Of the procedures that remove features, run only the two that rank them once.
    method, **options
        As for `rank`.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> import nearhit, pandas as pd
    >>> X, y = nearhit.datasets.make_parity(80, n_important=2, n_random=1, random_state=0)
    >>> float(nearhit.compare(pd.DataFrame(X), y, folds=2, quick=True).procedures["score"].max())
    1.0
    """
    count("folds", folds, least=2)
    if options.get("scheduler") is not None:
        fault = " serves find, rank, select and report only. Leave it out."
        raise refusal(Option("scheduler"), fault)
    call = ReliefCall.of(target, method, options)
    with taking_notes() as notes:
        dataset = call.load(data, notes)[0]
        require_plain(dataset.X, "nearhit compare")
        n_rows, n_features = dataset.X.shape
        if n_rows < 2 * folds:
            fault = f"{n_rows} rows are too few for {folds} folds, which need 2 each. "
            raise refusal(fault, "Give more rows or fewer ", Option("folds"), ".")
        if not quick and (n_rows * n_features * folds) ** 2 / 4 > _MANY_DIFFS:
            slow = "at this size, ranking again after each removal is slow; "
            notes.add(slow, Option("quick", True), " leaves that out")
        scorer, title = call.build(dataset)
        scorer.set_params(
            **{name: False for name in scorer.get_params() if name.endswith("verbose")}
        )
        given: dict[str, Any] = {"task": dataset.task, "categorical_features": dataset.nominal}
        given |= {"random_state": call.seed, "n_jobs": options.get("n_jobs")}
        outcomes = compare_procedures(
            scorer,
            dataset.X.to_pandas() if dataset.is_genome else dataset.X,
            dataset.y,
            name=title,
            n_folds=folds,
            quick=quick,
            p=options.get("p") or 1,
            seed=call.seed,
            verbose=call.verbose is True,
            selectors=[SelectMinimal(**given), SelectRelevant(**given)],
        )
        notes.add(f"method: {title}; {folds} folds, each of which chooses its size on {folds} more")
    rows = [(each.name, each.score, each.error, each.size) for each in outcomes]
    return Comparison(
        notes=list(notes),
        target=dataset.target,
        source=dataset.source,
        procedures=pd.DataFrame(rows, columns=["name", "score", "standard_error", "features"]),
        curves={each.name: each.curve for each in outcomes if each.curve is not None},
        method=title,
        task=dataset.task,
        n_rows=n_rows,
        folds=folds,
    )
