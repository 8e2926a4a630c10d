"""Formats that are known but not read. Taken as text, they would be garbled or called binary."""

import re
from typing import NoReturn

from nearhit._io.settings import Settings
from nearhit._io.source import Source
from nearhit._utils.remarks import Remarks, refusal

_IN_PANDAS = "Load it with {}, and save the table with to_parquet or to_csv."
_BY_NAME = "Give the file's name to a command, or to nearhit.read_genotypes."
# How each starts, its name, and a way to convert it.
_FORMATS = {
    rb"MATLAB \d\.\d MAT-file": (
        "a MATLAB .mat file",
        "Save the table from MATLAB with writetable, or load it with scipy.io.loadmat.",
    ),
    rb"\x89HDF\r\n": (
        "an HDF5 file, such as .h5ad, .loom or .h5",
        _IN_PANDAS.format("anndata.read_h5ad(FILE).to_df() or pandas.read_hdf"),
    ),
    rb"CDF[\x01\x02\x05]": ("a NetCDF file", _IN_PANDAS.format("xarray's to_dataframe")),
    rb"\x93NUMPY|PK\x03\x04.{26}[^/\0]{1,80}?\.npy": (
        "a NumPy .npy or .npz file",
        "Load it with numpy.load and give the array to a scorer, or save it with numpy.savetxt.",
    ),
    rb"RD[XAB][23]\n|X\n\0\0\0": ("R's .rds or .RData", "Save the table from R with write.csv."),
    rb"\x80[\x02-\x05]": (
        "a Python pickle, which can run code when it is opened",
        "If you trust it, load it with pandas.read_pickle, and save it with to_parquet.",
    ),
    rb"SQLite format 3\0": ("an SQLite database", "Export a table with sqlite3 -header -csv."),
    rb"ORC[\0-\x1f]": ("an ORC file", _IN_PANDAS.format("pandas.read_orc")),
    rb"Obj\x01": ("an Avro file", "Load it with polars.read_avro, and save it as Parquet."),
    rb"(?:\xef\xbb\xbf)?\s*(?:\[\s*[\[{]|\{\s*\"[^\"\n]*\"\s*:)": (
        "JSON",
        _IN_PANDAS.format("pandas.read_json"),
    ),
    rb"(?i:(?:\xef\xbb\xbf)?\s*<(?:\?xml|!doctype html|html|table)\b)": (
        "HTML or XML, whatever its name says",
        "Open it in a spreadsheet and save it as .xlsx, or load it with pandas.read_html.",
    ),
    rb"%PDF-": ("a PDF", "Ask for the table as CSV or Excel."),
    rb"%%MatrixMarket": (
        "a Matrix Market file",
        "Load it with scipy.io.mmread, and give the matrix to a scorer.",
    ),
    rb"(?:\xef\xbb\xbf)?##fileformat=VCF|BCF\x02|(?:##[^\n]*\n)*#CHROM\tPOS\tID\tREF\tALT": (
        "VCF or BCF, which needs its whole header, and can be compressed only by gzip or bgzip",
        _BY_NAME,
    ),
    rb"\x6c\x1b[\x02-\x21]": ("PLINK 2's .pgen, which needs its .pvar and .psam", _BY_NAME),
    rb".{7}\0.{8}bgen": ("BGEN, which can't be piped or compressed again", _BY_NAME),
    rb"\x6c\x1b[\0\x01]": (
        "a PLINK .bed, which needs its .bim and .fam beside it",
        "Give the unpacked file's name to a command, or to nearhit.read_plink.",
    ),
    rb"\x28\xb5\x2f\xfd": ("compressed with Zstandard", "Unpack it with zstd -d."),
    rb"7z\xbc\xaf|Rar!\x1a|.{257}ustar[\0 ]": ("an archive", "Unpack it, and give a table in it."),
}


def _start_of(source: Source) -> bytes | None:
    head = source.data[:1024]
    return next((start for start in _FORMATS if re.match(start, head, re.DOTALL)), None)


def is_foreign(source: Source) -> bool:
    return _start_of(source) is not None


def refuse_foreign(source: Source, settings: Settings, remarks: Remarks) -> NoReturn:
    name, remedy = _FORMATS[_start_of(source) or b""]
    raise refusal(f"The file can't be read as it is: it is {name}. {remedy}")
