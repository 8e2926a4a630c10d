"""Notices for the person at the terminal. Results alone go to standard output."""

import sys


def printable(text: str) -> str:
    """Text that can't move the cursor or change a terminal's state."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def tell(message: str) -> None:
    print(printable(message), file=sys.stderr)
