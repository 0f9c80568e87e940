"""A program's output as a terminal would show it.

Unlike an emulator's screen, this has no width or height, so no line is wrapped and none scrolls away.
"""

import re

_FARTHEST = 200  # the last column to which a code can move the cursor, beyond the end of a line

_TOKEN = re.compile(
    r"""
      \x1b\[ (?P<count>[0-9]{0,9}) (?P<command>[A-GJKsu])
    | \x1b (?P<short>[78])
    | (?P<control>[\b\r\n])
    | \x1b (?: \[ [0-?]* [ -/]* [@-~] | \] [^\x07\x1b\n]* (?:\x07|\x1b\\) | [ -/]* [0-~] )  # colours, links
    | (?P<text>[^\x00-\x08\x0a-\x1f\x7f-\x9f]+)
    """,
    re.VERBOSE,
)


def as_shown(output: str) -> str:
    """The text that is left once backspaces, cursor movements and erase codes have had their effect."""
    screen = _Screen()
    for token in _TOKEN.finditer(output):
        if token["text"]:
            screen.write(token["text"])
        elif command := token["command"] or token["short"] or token["control"]:
            screen.obey(command, int(token["count"] or 0))
    return "\n".join("".join(line).rstrip(" ") for line in screen.lines).rstrip().lstrip("\n")


class _Screen:
    """Lines of characters, and a cursor."""

    def __init__(self) -> None:
        self.lines: list[list[str]] = [[]]
        self._row = self._column = 0
        self._saved = (0, 0)

    def write(self, text: str) -> None:
        line = self.lines[self._row]
        line += " " * (self._column - len(line))
        line[self._column : self._column + len(text)] = text
        self._column += len(text)

    def obey(self, command: str, count: int) -> None:
        """Apply a control character, or an escape code with its number."""
        row, column, steps = self._row, self._column, count or 1
        match command:
            case "\n":
                self.lines += [[]] if row + 1 == len(self.lines) else []
                self._move(row + 1, 0)
            case "\r" | "G":
                self._move(row, steps - 1)
            case "\b" | "D" | "C":
                self._move(row, column + steps if command == "C" else column - steps)
            case "A" | "F":
                self._move(row - steps, column if command == "A" else 0)
            case "B" | "E":
                self._move(row + steps, column if command == "B" else 0)
            case "s" | "7":
                self._saved = (row, column)
            case "u" | "8":
                self._move(*self._saved)
            case "K" if count:
                end = column + 1 if count == 1 else len(self.lines[row])
                rest = self.lines[row][end:]
                self.lines[row] = [*" " * end, *rest] if rest else []
            case "K":
                del self.lines[row][column:]
            case "J" if not count:  # clearing the whole screen leaves its text in the scrollback
                del self.lines[row][column:], self.lines[row + 1 :]

    def _move(self, row: int, column: int) -> None:
        self._row = max(0, min(row, len(self.lines) - 1))
        self._column = max(0, min(column, max(len(self.lines[self._row]), _FARTHEST)))
