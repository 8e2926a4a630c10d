"""Oxford's .sample file. Its second line gives each column's type."""

import re
from collections.abc import Collection

import pandas as pd

from nearhit._utils.remarks import quoted, refusal

PHENOTYPES, COVARIATES = ("B", "P"), ("C", "D")
_START = re.compile(rb"\s*ID(_1)?[ \t][^\n]*\n\s*0([ \t]+[0BCDP])+[ \t]*\r?\n")


def is_sample(utf8: bytes) -> bool:
    return bool(_START.match(utf8))


def read_sample(
    text: str, where: object, kinds: Collection[str]
) -> tuple[pd.DataFrame, dict[str, str]]:
    """FID, IID, the sex and the columns of these types, in PLINK's spelling; and all types."""
    rows = [line.split() for line in text.splitlines() if line.strip()]
    odd = next((row for row in rows if len(row) != len(rows[0])), None)
    if len(rows) < 3 or odd or rows[1][0] != "0":
        detail = f", but one line is {quoted(' '.join(odd))}" if odd else ""
        raise refusal(f"{where} must have a line of names, of types, and for each person{detail}.")
    table = pd.DataFrame(rows[2:], columns=rows[0], dtype=object)
    has_families = rows[0][1:2] == ["ID_2"]
    people = table.iloc[:, : 1 + has_families].set_axis(["FID", "IID"][1 - has_families :], axis=1)
    types = dict(zip(*rows[:2], strict=True))
    for name in sorted(types, key=lambda name: types[name] not in PHENOTYPES):
        if name.lower() == "sex":
            people["SEX"] = table[name].replace({"0": "NA"})
        elif types[name] in kinds:
            is_from_0 = types[name] == "B" and "2" not in set(table[name])  # PLINK's case is 2
            people[name] = table[name].replace({"0": "1", "1": "2"} if is_from_0 else {})
    return people, types
