"""`nearhit rank`."""

import sys
from pathlib import Path
from typing import Literal

from nearhit._cli.messages import tell


def rank(
    file: Path,
    /,
    *,
    target: str | None = None,
    method: Literal["auto", "relief", "relieff", "rrelieff"] = "auto",
    task: Literal["auto", "classification", "regression"] = "auto",
    categorical: str = "",
    ignore: str = "",
    no_header: bool = False,
    format: Literal["table", "csv", "json"] = "table",
    output: Path | None = None,
) -> None:
    """Rank the features of a table, best first.

    Parameters
    ----------
    file
        A CSV file.
    target
        The column to explain. The default is the last.
    method
        auto is ReliefF for classes and RReliefF for regression.
    task
        auto takes text, or at most 10 distinct whole numbers, as classes.
    categorical
        Columns of numbers that are really categories: names with commas between, or all.
    ignore
        Columns to leave out, with commas between.
    no_header
        The first row is data. Columns are then named 1, 2, 3, ...
    format
        How to write the result.
    output
        Write to this file in place of standard output.
    """
    import pandas as pd

    import nearhit
    from nearhit._cli.results import ranking, render
    from nearhit._data.table import find_features
    from nearhit._data.target import infer_task

    table = pd.read_csv(file, header=None if no_header else 0, low_memory=False)
    if no_header:
        table.columns = [str(number + 1) for number in range(table.shape[1])]
    names = list(table.columns)

    def columns(option: str, given: list[str]) -> list[str]:
        return [names[i] for i in find_features([n for n in given if n], names, len(names), option)]

    target = columns("--target", [target or names[-1]])[0]
    if dropped := int(table[target].isna().sum()):
        tell(f"dropped {dropped} row(s) without a target")
        table = table[table[target].notna()]
    X, y = table.drop(columns=[target, *columns("--ignore", ignore.split(","))]), table[target]
    if task == "auto":
        task = (
            infer_task(y)
            if method == "auto"
            else "regression"
            if method == "rrelieff"
            else "classification"
        )
    if method == "auto":
        method = "relieff" if task == "classification" else "rrelieff"
    if (method == "rrelieff") != (task == "regression"):
        raise ValueError(f"--method {method} does not do {task}. Leave out one of the two.")
    nominal = "all" if categorical == "all" else columns("--categorical", categorical.split(","))
    name = {"relief": "Relief", "relieff": "ReliefF", "rrelieff": "RReliefF"}[method]
    tell(f"target: {target} ({task}); method: {name}; {len(X)} rows")
    fitted = getattr(nearhit, name)(categorical_features=nominal).fit(X, y)
    n_nominal = int(fitted.is_categorical_.sum())
    tell(f"features: {X.shape[1] - n_nominal} numeric, {n_nominal} nominal")
    result = {"method": name, "task": task, "target": target, "rows": len(X)}
    text = render(result | {"features": ranking(fitted, X)}, format)
    if output is None:
        sys.stdout.write(text)
    elif output.exists() and output.samefile(file):
        raise ValueError(f"--output {output} is the input file. Choose another name.")
    else:
        output.write_text(text, encoding="utf-8")
