"""Run the papers' experiments, and write experiments/reproduction.md."""

import argparse
import sys
import warnings
from pathlib import Path

from rich.console import Console

from experiments import page
from experiments.items import ITEMS
from experiments.study import Journal, Study
from nearhit import NearhitWarning

_HERE = Path(__file__).resolve().parent


def _parse(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m experiments", description=__doc__)
    add = parser.add_argument
    add("items", nargs="*", metavar="ITEM", help=f"by default all: {', '.join(ITEMS)}")
    add("--data", type=Path, metavar="FOLDER", help="the real tables; the page lists them")
    add("--fresh", action="store_true", help="forget these items' saved runs")
    add("--docs", type=Path, default=_HERE, metavar="FOLDER", help="where the page goes")
    saved = _HERE.parent / "build" / "reproduction"
    add("--saved", type=Path, default=saved, metavar="FOLDER", help="where finished runs are kept")
    options = parser.parse_args(arguments)
    if unknown := [name for name in options.items if name not in ITEMS]:
        parser.error(f"No item is called {unknown[0]}. Choose from {', '.join(ITEMS)}.")
    if options.data is not None and not options.data.is_dir():
        parser.error(f"--data {options.data} is no folder.")
    return options


def _run(options: argparse.Namespace, console: Console) -> set[str]:
    """Gives the files that were missing."""
    names, missing = options.items or list(ITEMS), set()
    for folder in (options.docs, options.saved):
        folder.mkdir(parents=True, exist_ok=True)
    journals = {name: options.saved / f"{name}.jsonl" for name in names}
    if options.fresh:
        for path in journals.values():
            path.unlink(missing_ok=True)
    for number, (name, path) in enumerate(journals.items(), 1):
        place, journal = f"{number}/{len(journals)} {name}", Journal(path)
        saved = set(journal.runs)
        with console.status(place) as status:
            study = Study(
                journal,
                data=options.data,
                docs=options.docs,
                report=lambda run, place=place, status=status: status.update(f"{place}: {run}"),
            )
            ITEMS[name](study)
        page.update(options.docs / "reproduction.md", name, study)
        missing.update(study.missing)
        console.print(
            f"{place}: {sum(study.verdicts.values())} of {len(study.verdicts)} checks agree; "
            f"{len(saved & study.seconds.keys())} of {len(study.seconds)} runs were saved ones"
        )
    return missing


def main(arguments: list[str] | None = None) -> int:
    options = _parse(arguments)
    console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
    try:
        # The papers use small classes on purpose, so the advice about them is no news.
        with warnings.catch_warnings(action="ignore", category=NearhitWarning):
            missing = _run(options, console)
    except KeyboardInterrupt:
        console.print("Stopped. Run the command again, without --fresh, to resume.")
        return 130
    except ValueError as error:
        console.print(f"Error: {error}")
        return 1
    if missing:
        console.print(f"Missing tables: {', '.join(sorted(missing))}. Give --data their folder.")
    return 1 if missing else 0


if __name__ == "__main__":
    sys.exit(main())
