"""The `nearhit` command. Heavy libraries load inside the commands, so that help is instant.

A command takes flags, calls the function of its name in `_api`, and prints the result. It raises
ValueError for whatever the user can mend.
"""

import os
import sys


def main(arguments: list[str] | None = None) -> None:
    # Arrow's own allocator reserves a gigabyte of address space, and keeps what a reader frees.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    try:
        from nearhit._cli.app import run  # here, so that Ctrl-C is caught while it loads

        run(arguments)
    except KeyboardInterrupt:
        sys.exit(130)
