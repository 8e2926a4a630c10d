"""What a reader has to say about a file."""

import shlex
from dataclasses import dataclass, field

from nearhit._utils.messages import Message, Option, Wording, listing
from nearhit._utils.text import shorten

Part = str | Option | Wording


@dataclass
class Remarks:
    """Kept until the table is read, so that a refusal comes alone.

    A reader goes on with its best guess after `refuse`, so that `nearhit inspect` can show it.
    """

    assumed: list[Message] = field(default_factory=list)
    warnings: list[Message] = field(default_factory=list)
    refusals: list[Message] = field(default_factory=list)
    _alike: dict[str, tuple[int, list[str], tuple[Part, ...]]] = field(default_factory=dict)

    def note(self, *parts: Part) -> None:
        self.assumed.append(Message(*parts))

    def note_format(self, name: str) -> None:
        self.assumed.insert(0, Message(f"read as {name}"))

    def warn(self, *parts: Part) -> None:
        self.warnings.append(Message(*parts))

    def warn_of_column(self, start: str, name: str, detail: str, *end: Part) -> None:
        """One warning serves all the columns that have the same `start`."""
        if start not in self._alike:
            self._alike[start] = len(self.warnings), [], end
            self.warn()
        place, columns, end = self._alike[start]
        columns.append(f"column {name!r} ({detail})")
        self.warnings[place] = Message(start, listing(columns, 3), *end)

    def refuse(self, *parts: Part) -> None:
        self.refusals.append(Message(*parts))

    def take_over(self, other: "Remarks", prefix: str = "") -> None:
        self.assumed += [Message(prefix, each) for each in other.assumed]
        self.warnings += [Message(prefix, each) for each in other.warnings]
        self.refusals += [Message(prefix, each) for each in other.refusals]

    def raise_refusal(self) -> None:
        if self.refusals:
            first, *rest = self.refusals
            more = f" There is more to settle, which nearhit inspect lists ({len(rest):,})."
            raise refusal(first, more if rest else "")


def refusal(*parts: Part) -> ValueError:
    return ValueError(Message(*parts))


def message_of(error: ValueError) -> Message:
    return Message(error.args[0] if len(error.args) == 1 else str(error))


def option_with(name: str, text: str) -> Wording:
    """An option whose value is the user's own text, ready to paste."""
    return Wording(str(Option(name, text)), f"--{name} {shlex.quote(text)}")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def quoted(text: object, most: int = 40) -> str:
    """A cell or a line, short enough for a message."""
    return repr(shorten(str(text), most))
