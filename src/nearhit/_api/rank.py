"""`rank`: a Relief method's scores, from a file or a data frame."""

from typing import Any

from nearhit._api.scoring import ReliefCall, take_test_options
from nearhit._results.scores import ReliefScores
from nearhit._utils.flags import takes_flag_names
from nearhit._utils.notes import taking_notes


@takes_flag_names
def rank(
    data: Any,
    target: Any = None,
    *,
    method: str = "auto",
    significance: bool = False,
    **options: Any,
) -> ReliefScores:
    """Rank the features by a Relief method's scores.

    Parameters
    ----------
    data, target
        As for `find`.
    method : str, default="auto"
        A method's name, as for the command: "relieff", "multisurf", "turf" and so on.
    significance : bool, default=False
        Test the scores by permutations, with `alpha`, `control` and `n_permutations`. The
        result's `to_html` needs this.
    **options
        Any other flag of the command, with `_` for `-`, or any argument of the method.

    Returns
    -------
    ReliefScores

    Examples
    --------
    >>> import nearhit
    >>> scores = nearhit.rank("examples/subscribers.csv", "churn", n_neighbors=20)
    >>> scores.features["rank"].tolist()
    [1, 2, 3, 4, 5, 6, 7]
    """
    test = take_test_options(options, significance)
    call = ReliefCall.of(target, method, options)
    with taking_notes() as notes:
        dataset = call.load(data, notes)[0]
        fitted, title = call.fit(dataset, test, notes)
    return ReliefScores(
        notes=list(notes),
        target=dataset.target,
        source=dataset.source,
        method=title,
        selector=fitted,
        _data=dataset,
    )
