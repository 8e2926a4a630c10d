"""The readers, in the order in which they are asked."""

from nearhit._io.formats.arff import is_arff, read_arff
from nearhit._io.formats.arrow import is_feather, is_parquet, read_feather, read_parquet
from nearhit._io.formats.delimited import read_delimited
from nearhit._io.formats.excel import is_workbook, read_workbook
from nearhit._io.formats.foreign import is_foreign, refuse_foreign
from nearhit._io.formats.libsvm import is_libsvm, read_libsvm
from nearhit._io.formats.orange import is_orange, read_orange
from nearhit._io.formats.sparse_arff import is_sparse_arff, read_sparse_arff
from nearhit._io.formats.statfiles import is_statfile, read_statfile
from nearhit._io.genomes.formats import is_genome, read_genome
from nearhit._io.genomes.genetics import recognize_genotypes
from nearhit._io.reading import Reader, Reading
from nearhit._io.settings import Settings
from nearhit._io.source import Source
from nearhit._utils.messages import Option
from nearhit._utils.remarks import Remarks, refusal

# Binary formats come first, since the others decode the file to know it.
READERS = [
    Reader(is_genome, read_genome),
    Reader(is_foreign, refuse_foreign),
    Reader(is_workbook, read_workbook),
    Reader(is_parquet, read_parquet),
    Reader(is_feather, read_feather),
    Reader(is_statfile, read_statfile),
    Reader(is_sparse_arff, read_sparse_arff),
    Reader(is_arff, read_arff),
    Reader(is_libsvm, read_libsvm),
    Reader(is_orange, read_orange),
    Reader(lambda source: True, read_delimited),
]


def read_source(source: Source, settings: Settings, remarks: Remarks) -> Reading:
    reader = next(reader for reader in READERS if reader.matches(source))
    if settings.sheet is not None and reader.read not in (read_workbook, read_genome):
        raise refusal(
            "The file is no workbook, so it has no sheets. Leave out ", Option("sheet"), "."
        )
    if reader.read is not read_genome:
        settings.filters.rule_out()
    reading = reader.read(source, settings, remarks)
    if not len(reading.table):
        raise refusal("The file has no rows of values. Check the export that made it.")
    recognize_genotypes(reading, settings, remarks)
    return reading
