"""Writes mixed documents of made-up words, whose frequencies follow Zipf's law as a language's do."""

import argparse
import random
from collections.abc import Callable, Iterator
from functools import cache
from itertools import accumulate
from pathlib import Path

from tests.support import files

_ONSETS = "b c d f g h j k l m n p r s t v w z br ch cl dr fl gr pl pr sh st th tr".split()  # noqa: SIM905
_VOWELS = "a e i o u a e i o ai ea ou".split()  # noqa: SIM905
_CODAS = ["", "", "", "", "n", "r", "s", "t", "l", "m", "ng", "nd", "ck"]
_WORDS = 60_000
_SECTIONS = 10


@cache
def _vocabulary() -> tuple[list[str], list[float]]:
    """The words, with the shortest as the commonest, and their cumulative weights."""
    draw = random.Random(1)

    def word(syllables: int) -> str:
        return "".join(draw.choice(part) for _ in range(syllables) for part in (_ONSETS, _VOWELS, _CODAS))

    words = [word(1 if rank < 300 else draw.choice((2, 2, 3))) for rank in range(_WORDS)]
    return words, list(accumulate(1 / rank for rank in range(1, _WORDS + 1)))


def sentence(draw: random.Random, length: int) -> str:
    words, weights = _vocabulary()
    return " ".join(draw.choices(words, cum_weights=weights, k=length))


def _sheet(text: str) -> str:
    rows = (f'<row><c t="inlineStr"><is><t>{each}</t></is></c></row>' for each in text.split(". "))
    return "".join(rows)


_FORMATS: dict[str, Callable[[list[str]], bytes]] = {
    "md": lambda texts: "\n\n".join(f"# {text[:20]}\n\n{text}" for text in texts).encode(),
    "txt": lambda texts: "\n\n".join(texts).encode(),
    "docx": lambda texts: files.docx(*(each for text in texts for each in (f"# {text[:20]}", text))),
    "pdf": lambda texts: files.pdf(*texts),
    "pptx": lambda texts: files.pptx(*texts),
    "xlsx": lambda texts: files.xlsx(**{f"s{n}": _sheet(text) for n, text in enumerate(texts)}),
}


def documents(count: int) -> Iterator[tuple[str, bytes]]:
    """Each one's path and content. They are two folders deep, a hundred to a folder."""
    draw, kinds = random.Random(2), list(_FORMATS)
    for n in range(count):
        texts = [". ".join(sentence(draw, 12) for _ in range(10)) for _ in range(_SECTIONS)]
        kind = kinds[n % len(kinds)]
        yield f"part {n // 1000}/box {n // 100 % 10}/file {n}.{kind}", _FORMATS[kind](texts)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.documents.corpus", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--files", type=int, default=10_000)
    arguments = parser.parse_args()
    for path, content in documents(arguments.files):
        (arguments.folder / path).parent.mkdir(parents=True, exist_ok=True)
        (arguments.folder / path).write_bytes(content)


if __name__ == "__main__":
    main()
