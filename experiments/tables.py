"""The real tables: where they come from, and how they are laid out."""

import zlib
from dataclasses import dataclass

import pandas as pd

from experiments.study import Study


@dataclass(frozen=True)
class Source:
    file: str
    shape: tuple[int, int]  # rows and features
    nominal: tuple[int, ...]  # columns, from 1
    origin: str


_MONK = (1, 2, 3, 4, 5, 6)
SOURCES = {
    "Abalone": Source("abalone.csv", (4177, 8), (1,), "Abalone"),
    "Auto-mpg": Source("auto-mpg.csv", (398, 7), (1, 6, 7), "Auto MPG, without the car's name"),
    "Autoprice": Source(
        "autoprice.csv", (159, 15), (), "Automobile: complete rows, numeric columns; target price"
    ),
    "CPU": Source("cpu-prp.csv", (209, 6), (), "Computer Hardware, without names; target PRP"),
    "Housing": Source("housing.csv", (506, 13), (4,), "Boston housing (Harrison and Rubinfeld)"),
    "PWlinear": Source("pwlinear.csv", (200, 10), (), "pwLinear (Kilpatrick and Cameron-Jones)"),
    "Servo": Source("servo.csv", (167, 4), (1, 2, 3, 4), "Servo"),
    "Wisconsin": Source(
        "wisconsin.csv", (194, 32), (), "Breast Cancer Wisconsin (Prognostic); target time"
    ),
    "Monk1": Source("monk1.csv", (556, 6), _MONK, "MONK's Problems 1: training, then test rows"),
    "Monk2": Source("monk2.csv", (601, 6), _MONK, "MONK's Problems 2, likewise"),
    "Monk3": Source("monk3.csv", (554, 6), _MONK, "MONK's Problems 3, likewise"),
    "Diabetes": Source("diabetes.csv", (768, 8), (), "Pima Indians Diabetes"),
    "Glass": Source("glass.csv", (214, 9), (), "Glass Identification, without the id"),
    "Heart": Source("heart.csv", (270, 13), (2, 3, 6, 7, 9, 13), "Statlog (Heart)"),
    "Vowel": Source("vowel.csv", (528, 10), (), "Deterding's vowels: training rows, 10 numbers"),
    "Vehicle": Source(
        "vehicle.csv", (846, 18), (), "Vehicle Silhouettes (Turing Institute, Glasgow)"
    ),
    "Wine": Source("wine.csv", (178, 13), (), "Wine"),
}


@dataclass(frozen=True)
class Table:
    key: str  # changes with the file, so that no saved run of another file is reused
    X: pd.DataFrame
    y: pd.Series


def load(study: Study, name: str) -> Table | None:
    """A table's complete rows. If its file is absent, the study notes that."""
    source = SOURCES[name]
    if study.data is None or not (path := study.data / source.file).is_file():
        study.missing.append(source.file)
        return None
    frame = pd.read_csv(path)
    rows, features = source.shape
    if frame.shape != (rows, features + 1):
        raise ValueError(
            f"{path} has {frame.shape[0]} rows and {frame.shape[1]} columns. "
            f"Give {rows} rows under a header, with {features} features and then the target."
        )
    frame = frame.dropna().astype({frame.columns[i - 1]: "category" for i in source.nominal})
    return Table(
        f"{name} {zlib.crc32(path.read_bytes()):08x}", frame.iloc[:, :-1], frame.iloc[:, -1]
    )


def absent(name: str) -> list[str]:
    """The row that stands for a missing table."""
    return [name, f"**not run: {SOURCES[name].file} is missing**"]
