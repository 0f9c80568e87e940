"""Several proposals' numbers as people write them, such as "8-10, 12"."""

import re
from collections.abc import Iterable
from itertools import groupby

LONGEST_LIST = 50

_NUMBER = r"#?[1-9][0-9]{0,8}+"
_TO = r" ?[-\u2013] ?| to | through "
_AND = r",? (?:and|&) | ?, ?"
_ITEM = rf"{_NUMBER}(?:(?:{_TO}){_NUMBER})?"

LIST = rf"{_ITEM}(?:(?:{_AND}){_ITEM}){{0,{LONGEST_LIST}}}+"
"""The pattern of what `read_numbers` takes."""

_THOUSANDS = re.compile(r"[0-9]{1,2},[0-9]{3}")


def write_numbers(numbers: Iterable[int]) -> str:
    """The numbers in order, with three or more in a row as a range."""
    items = []
    for _, pairs in groupby(enumerate(sorted(numbers)), lambda pair: pair[1] - pair[0]):
        run = [str(number) for _, number in pairs]
        items += [f"{run[0]}-{run[-1]}"] if len(run) > 2 else run
    return ", ".join(items)


def read_numbers(text: str) -> list[int]:
    """The numbers in a list, in order. Empty if it is none, is too long, or could be read in two ways."""
    if not re.fullmatch(LIST, text) or _THOUSANDS.fullmatch(text):
        return []
    numbers: set[int] = set()
    for item in re.split(_AND, text.replace("#", "")):
        ends = [int(end) for end in re.split(_TO, item)]
        if not 0 <= ends[-1] - ends[0] < LONGEST_LIST:
            return []
        numbers.update(range(ends[0], ends[-1] + 1))
    return sorted(numbers) if len(numbers) <= LONGEST_LIST else []
