"""libsvm's and SVMlight's sparse rows: a target, and then pairs of a feature and a value."""

import io
import itertools
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from nearhit._data.sparse import SparseColumns
from nearhit._data.text.spellings import as_text
from nearhit._io.reading import PackedColumns, Reading
from nearhit._io.settings import LAYOUT_OPTIONS, Settings
from nearhit._io.source import Source, check_size
from nearhit._utils.remarks import Remarks, refusal

_NUMBER = r"[-+]?(?:[\d.]+(?:e[-+]?\d+)?|nan|inf)"
_ROW = re.compile(
    rf"{_NUMBER}(?:,{_NUMBER})*(?:\s+qid:\d+)?(?:\s+(?:0|[1-9]\d*):{_NUMBER})*+", re.I
)
_BYTES_PER_NAME = 100


def is_libsvm(source: Source) -> bool:
    rows = filter(None, (line.partition("#")[0].strip() for line in source.lines()))
    first = list(itertools.islice(rows, 5))
    return any(":" in row for row in first) and all(map(_ROW.fullmatch, first))


def read_libsvm(source: Source, settings: Settings, remarks: Remarks) -> Reading:
    from sklearn.datasets import load_svmlight_file

    settings.rule_out("libsvm", *LAYOUT_OPTIONS, "na", "numeric")
    try:
        X, y = load_svmlight_file(io.BytesIO(source.text.utf8), zero_based=True)
    except (ValueError, OverflowError) as error:
        raise refusal(
            f"The libsvm file can't be read: {str(error).rstrip('.')}. Give each row one target, "
            "and then index:value with rising indices."
        ) from None
    check_size(
        _BYTES_PER_NAME * X.shape[1], settings.max_bytes, f"With {X.shape[1]:,} features, it"
    )
    first = int(not (X.indices == 0).any())  # most files count from 1
    names = pd.Index([*map(str, range(first, X.shape[1])), "target"], object)
    matrix = sparse.csr_array(sparse.hstack([X[:, first:], sparse.csr_array(y[:, None])]))
    index = pd.RangeIndex(len(y)) + 1

    def unpack(chosen: Sequence[str]) -> pd.DataFrame:
        check_size(8 * len(y) * len(chosen), settings.max_bytes, "Written in full, the table")
        return pd.DataFrame(matrix[:, names.get_indexer(chosen)].toarray(), index, chosen)

    def verbatim(chosen: Sequence[str]) -> pd.DataFrame:
        return unpack(chosen).map(as_text, na_action="ignore").astype(np.object_)

    remarks.note_format(
        "libsvm: columns are named by their indices, and each row's label is 'target'"
    )
    packed = PackedColumns(SparseColumns(matrix, names, [None] * len(names)), unpack)
    return Reading(pd.DataFrame(index=index), verbatim, packed=packed, is_sparse=True)
