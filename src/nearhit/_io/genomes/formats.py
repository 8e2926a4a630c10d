"""The formats of genomes, and a genome as the table that the commands work on."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from nearhit._data.genotypes import require_few_calls
from nearhit._data.text.spellings import as_text
from nearhit._io.genomes.bed import fileset, is_bed, read_bed
from nearhit._io.genomes.bgen import bgen_files, is_bgen, read_bgen
from nearhit._io.genomes.genetics import add_phenotype, plink_spelling
from nearhit._io.genomes.intake import Genome, Intake
from nearhit._io.genomes.pgen import is_pgen, pgen_files, read_pgen
from nearhit._io.genomes.vcf import is_vcf, read_vcf
from nearhit._io.names import folded
from nearhit._io.reading import PackedColumns, Reading
from nearhit._io.settings import LAYOUT_OPTIONS, Settings
from nearhit._io.source import Source
from nearhit._utils.messages import Option, listing
from nearhit._utils.remarks import Remarks, message_of, refusal


class Format(NamedTuple):
    """A file is known by its name, by its content, or as the prefix of a fileset."""

    name: str
    matches: Callable[[Path], bool]
    read: Callable[[Path, Intake], str]  # which gives the format's full name
    files: Callable[[Path], Sequence[Path]]


_FORMATS = [
    Format("a .bed", is_bed, read_bed, fileset),
    Format("a .pgen", is_pgen, read_pgen, pgen_files),
    Format("a VCF or BCF", is_vcf, read_vcf, lambda path: [path]),
    Format("a .bgen", is_bgen, read_bgen, bgen_files),
]


def genome_format(path: Path | None) -> Format | None:
    return None if path is None else next((each for each in _FORMATS if each.matches(path)), None)


def is_genome(source: Source) -> bool:
    return genome_format(source.path) is not None


def read_files(first: Path, settings: Settings, remarks: Remarks) -> Genome:
    """The variants of the first file, and then those of `more_files`."""
    paths, intake, names = [first, *settings.more_files], Intake(settings, remarks), []
    formats = [*map(require_genome, paths)]
    mains = [each.files(path)[0].resolve() for path, each in zip(paths, formats, strict=True)]
    if twice := next((path for at, path in enumerate(paths) if mains[at] in mains[:at]), None):
        raise refusal(f"The genotypes of {twice} are given twice. Give each file once.")
    for path, format in zip(paths, formats, strict=True):
        try:
            names.append(format.read(path, intake))
        except ValueError as error:
            if len(paths) == 1:
                raise
            raise refusal(f"In {path}: ", message_of(error)) from None
    return intake.finish(" and ".join(dict.fromkeys(names)))


def require_genome(path: Path) -> Format:
    if (format := genome_format(path)) is None:
        path.stat()
        raise refusal(f"{path} is no .bed, .pgen, VCF, BCF or BGEN. For a table, use read_table.")
    return format


def read_genome(source: Source, settings: Settings, remarks: Remarks) -> Reading:
    format, has_own_target = genome_format(source.path), settings.phenotype is None
    assert format is not None and source.path is not None
    settings.rule_out(format.name, *(LAYOUT_OPTIONS if has_own_target else ["transpose"]))
    X, phenotypes = read_files(source.path, settings, remarks)

    def unpack(names: Sequence[str]) -> pd.DataFrame:
        require_few_calls(len(X), len(names), "Writing a table")
        return pd.DataFrame(np.asarray(X[:, X.columns.get_indexer(names)]), columns=names)

    def verbatim(names: Sequence[str]) -> pd.DataFrame:
        own = {str(reading.target): plink_spelling(reading)} if has_own_target else {}
        others = X.people.assign(**own)
        calls = unpack([name for name in names if name not in others]).astype(object)
        calls = calls.map(lambda call: as_text(call) if call == call else "NA")
        return pd.concat([others, calls], axis=1)[list(names)]

    table = pd.DataFrame(index=X.people.index)
    reading = Reading(table, verbatim, sep=" ", packed=PackedColumns(X, unpack), ids=X.people)
    if has_own_target:
        phenotype = _own_phenotype(phenotypes, settings.target, remarks)
        if phenotype.name in X.columns:
            raise refusal(
                f"A variant and the phenotype are both named {phenotype.name!r}. Rename it."
            )
        add_phenotype(reading, phenotype, phenotype, settings, remarks)
    return reading


def _own_phenotype(phenotypes: pd.DataFrame, target: str | None, remarks: Remarks) -> pd.Series:
    names = phenotypes.columns.tolist()
    if not names:
        return pd.Series(np.nan, phenotypes.index, name="PHENOTYPE")
    if target is None and len(names) > 1:
        taken = f"Of {len(names)} phenotypes, {names[0]!r} was taken. Name one with "
        remarks.warn(taken, Option("target"), ".")
    found = next((name for name in names if folded(name) == folded(target or name)), None)
    if found is None:
        cause = f" names {target!r}, but the genome has {listing([*map(repr, names)])}. "
        raise refusal(Option("target"), cause, "Give others in a ", Option("phenotype"), " file.")
    return phenotypes[found]
