"""How often the right document comes first, beside each of FTS5's tokenizers by itself.

It takes question sets in SQuAD's format, and puts every paragraph of them all into one index as a document.
Each tokenizer gets such an index too, and is asked for any of a question's words, or of its trigrams.

The published figures are for XQuAD (Artetxe, Ruder and Yogatama, 2020; CC BY-SA 4.0), from
github.com/google-deepmind/xquad. The search was tuned on other sets, which benchmarks/README.md names.
"""

import argparse
import json
import random
import re
import sqlite3
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

from talkbridge.documents.document import Document, DocumentPart
from talkbridge.index.passages import passages_of
from talkbridge.store.document_index import IndexEntry, IndexReader, IndexWriter

_TOKENIZERS = ("unicode61 remove_diacritics 2", "porter unicode61 remove_diacritics 2", "trigram")

Questions = list[tuple[str, int]]
"""Each question, with the number of the document that answers it."""


def load(file: Path, texts: list[str], most_texts: int) -> Questions:
    """Add the set's paragraphs to `texts`."""
    paragraphs = [each for article in json.loads(file.read_text())["data"] for each in article["paragraphs"]]
    questions = []
    for paragraph in paragraphs[:most_texts]:
        questions += [(each["question"], len(texts)) for each in paragraph["qas"]]
        texts.append(paragraph["context"])
    return questions


def our_search(texts: Sequence[str], folder: Path) -> Callable[[str], int | None]:
    # No file's name has a word or a number in it.
    names = (f"set/{n:b}".translate({ord("0"): "-", ord("1"): "+"}) for n in range(len(texts)))
    files = [IndexEntry(name, n, "1", 0, "", is_folder=False) for n, name in enumerate(names)]
    with closing(IndexWriter(folder)) as index:
        index.set_children(IndexEntry("set", -1, "1", 0, "", is_folder=True), files)
        for file, text in zip(files, texts, strict=True):
            index.finish(file, passages_of(Document([DocumentPart(text)])), None)
    reader = IndexReader(folder)
    return lambda question: next((hit.id for hit in reader.search(question, 1, lambda _: True)), None)


def plain_search(texts: Sequence[str], tokenizer: str) -> Callable[[str], int | None]:
    db = sqlite3.connect(":memory:")
    db.execute(f"CREATE VIRTUAL TABLE texts USING fts5(text, tokenize='{tokenizer}')")
    db.executemany("INSERT INTO texts (rowid, text) VALUES (?, ?)", enumerate(texts))
    return partial(_first, db, tokenizer == "trigram")


def _first(db: sqlite3.Connection, by_trigrams: bool, question: str) -> int | None:
    text = question.replace('"', " ")
    terms = [text[n : n + 3] for n in range(len(text) - 2)] if by_trigrams else re.split(r"[\s?,.'’-]+", text)  # noqa: RUF001
    query = " OR ".join(f'"{term}"' for term in dict.fromkeys(terms))
    found = db.execute(
        "SELECT rowid FROM texts WHERE texts MATCH ? ORDER BY rank LIMIT 1", [query]
    ).fetchone()
    return int(found[0]) if found else None


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.documents.quality", description=__doc__)
    parser.add_argument("sets", type=Path, nargs="+", help="JSON files")
    parser.add_argument("--paragraphs", type=int, default=1000, help="the most from one set")
    parser.add_argument("--questions", type=int, default=1200, help="the most from one set")
    arguments = parser.parse_args()
    texts: list[str] = []
    sets = {file.stem: load(file, texts, arguments.paragraphs) for file in arguments.sets}
    is_behind = False
    with tempfile.TemporaryDirectory() as folder:
        searches = [our_search(texts, Path(folder)), *(plain_search(texts, each) for each in _TOKENIZERS)]
        print(f"{len(texts):,} documents\n\n| Set | Questions | talkbridge | unicode61 | porter | trigram |")
        print("|---" * 6 + "|")
        for name, every in sets.items():
            asked = random.Random(1).sample(every, min(len(every), arguments.questions))
            right = [sum(search(text) == answer for text, answer in asked) for search in searches]
            is_behind |= right[0] < max(right)
            shares = " | ".join(f"{each / len(asked):.1%}" for each in right)
            print(f"| {name} | {len(asked):,} | {shares} |", flush=True)
    return int(is_behind)


if __name__ == "__main__":
    sys.exit(main())
