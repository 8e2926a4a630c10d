"""The `nearhit` command. Heavy libraries load inside the commands, so that help is instant.

A command takes flags, calls the function of its name in `_api`, and prints the result. It raises
ValueError for whatever the user can mend.
"""

import sys


def main(arguments: list[str] | None = None) -> None:
    try:
        from nearhit._cli.app import run  # here, so that Ctrl-C is caught while it loads

        run(arguments)
    except KeyboardInterrupt:
        sys.exit(130)
