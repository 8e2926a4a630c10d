"""The file of a `cost_matrix`."""

from pathlib import Path

import pandas as pd

from nearhit._data.text.spellings import as_text
from nearhit._io.table import read_table
from nearhit._utils.messages import listing
from nearhit._utils.remarks import message_of, refusal


def read_costs(path: Path, y: pd.Series) -> pd.DataFrame:
    """With the target's own classes as labels, which the file gives as text."""
    try:
        table = read_table(path, header=True, na="none")
    except ValueError as error:
        raise refusal(f"In {path}: ", message_of(error)) from None
    classes = {as_text(each).casefold(): each for each in y.unique()}
    classes |= {as_text(each): each for each in y.unique()}
    if table.shape[1] == len(table) + 1:
        rows, costs = map(as_text, table.iloc[:, 0]), table.iloc[:, 1:]
        index, columns = (
            [classes.get(text, classes.get(text.casefold(), text)) for text in texts]
            for texts in (rows, costs.columns)
        )
        return pd.DataFrame(costs.to_numpy(), index, columns)
    raise ValueError(
        f"{path} has {len(table)} row(s) and {table.shape[1]} column(s). Give a header, and a row "
        "for each true class: first its name, then the cost of predicting each class. The classes "
        f"are {listing(sorted(map(as_text, y.unique())))}."
    )
