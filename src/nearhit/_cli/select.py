"""`nearhit select`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from nearhit._cli.inputs import File, Input, load
from nearhit._cli.messages import tell
from nearhit._cli.outputs import check_outputs
from nearhit._cli.scoring import Scoring, fit, required_task


def select(
    file: File,
    /,
    *,
    keep: Annotated[int, Parameter(metavar="N")],
    output: Annotated[Path | None, Parameter(alias="-o", metavar="FILE")] = None,
    options: Input = Input(),
    scoring: Scoring = Scoring(),
) -> None:
    """Write a table's best columns and its target, with their values unchanged.

    Parameters
    ----------
    file
        Delimited text, Excel, Parquet, ARFF, GAMETES or PLINK .raw; - is standard input.
    keep
        How many features to keep.
    output
        A .csv, .tsv, .xlsx, .parquet, .arff or .raw file; add .gz to compress text. The default
        is standard output.
    """
    from nearhit._cli.tables import check_format, write_columns
    from nearhit._readers.reading import counted
    from nearhit._warnings import listing

    if keep < 1:
        raise ValueError(f"--keep is {keep}. Give a whole number of at least 1.")
    output = None if str(output) == "-" else output
    check_outputs(file, output=output)
    check_format(output)
    data = load(file, options, required_task(scoring, options))
    fitted, _ = fit(scoring, data, n_features_to_select=keep)
    kept = data.X.columns[fitted.get_support()].tolist()
    write_columns(data.reading, [*kept, data.target], output)
    n_rows = len(data.reading.table)
    also = ", those without a target too" if n_rows > len(data.X) else ""
    tell(f"wrote {listing(kept, 10)}, and the target; {counted(n_rows, 'row')}{also}")
