"""What a search of the index finds, and how documents are cut for it."""

from contextlib import closing

import pytest

from talkbridge.documents.document import Document, DocumentPart
from talkbridge.index.passages import LONGEST_PASSAGE, passages_of
from talkbridge.store import document_index
from talkbridge.store.document_index import IndexEntry, IndexReader, IndexWriter

TEXTS = [
    "Der Jahresurlaub beträgt 30 Tage.",
    "Les congés payés sont de cinq semaines.",
    "员工每年享有带薪年假十五天。",
    "有給休暇は入社半年後に付与されます。",
    "พนักงานมีสิทธิลาพักร้อนปีละสิบวัน",
    "Отпускные выплачиваются заранее.",
    "Parking at the STRASSE gate is free.",
]


@pytest.fixture
def index(tmp_path):
    files = [IndexEntry(f"top/{name}", n, "1", 0, "", False) for n, name in enumerate("abcdefg")]
    with closing(IndexWriter(tmp_path)) as writer:
        writer.set_children(IndexEntry("top", 99, "1", 0, "", True), files)
        for file, text in zip(files, TEXTS, strict=True):
            writer.finish(file, [DocumentPart(text)], None)
        yield writer


def found(folder, text):
    return [hit.id for hit in IndexReader(folder).search(text, 1, lambda path: True)]


def test_one_index_finds_compounds_accents_and_text_with_no_spaces(index, tmp_path):
    asked = ["urlaub", "CONGES", "年假有几天", "休暇はいつ", "ลาพักร้อนกี่วัน", "отпуск", "Straße"]
    assert [found(tmp_path, text) for text in asked] == [[n] for n in range(len(TEXTS))]


@pytest.mark.parametrize(
    "text", ["", '"', "NEAR(x y) OR *", "words: -x ^y", "\0", "\ud800", "🙂", "zz " * 5000]
)
def test_a_question_is_never_read_as_syntax(index, tmp_path, text):
    assert found(tmp_path, text) == []


def test_the_end_of_a_long_question_counts(index, tmp_path):
    preamble = " ".join(f"filler{letter}{other}" for letter in "bcdfghjklm" for other in "bcdfghjklm")
    assert found(tmp_path, f"{preamble} Jahresurlaub?") == [0]


def test_rare_words_in_files_that_are_not_wanted_hide_no_others(index, tmp_path, monkeypatch):
    monkeypatch.setattr(document_index, "_MOST_MATCHES", 1)
    hits = IndexReader(tmp_path).search("30 free", 1, lambda path: path == "top/g")
    assert [hit.id for hit in hits] == [6]


def test_words_that_stand_together_count_for_more(index, tmp_path):
    filler = "and so on " * 40
    texts = [f"notice {filler} period", f"notice period {filler} then"]
    files = [IndexEntry(f"law/{n}", 10 + n, "1", 0, "", False) for n in range(len(texts))]
    index.set_children(IndexEntry("law", 98, "1", 0, "", True), files)
    for file, text in zip(files, texts, strict=True):
        index.finish(file, [DocumentPart(text)], None)
    assert found(tmp_path, "notice period") == [11]


def test_a_removed_folder_is_not_found_and_is_swept_bit_by_bit(index, tmp_path):
    index.remove("top")
    assert index.passages == 0
    again = IndexEntry("top/a", 0, "1", 0, "", False)
    index.set_children(IndexEntry("top", 99, "1", 0, "", True), [again])
    index.finish(again, [DocumentPart("New.")], None)
    assert found(tmp_path, "urlaub") == []
    assert len([*iter(index.sweep, False)]) == len(TEXTS)
    assert found(tmp_path, "new") == [0]
    assert not index._db.execute("SELECT 1 FROM terms WHERE terms MATCH 'laub'").fetchall()


@pytest.mark.parametrize("text", ["One sentence of many. " * 300, "x" * 5000, "句子。" * 2000])
def test_passages_are_short_lose_nothing_and_keep_their_place(text):
    passages = passages_of(Document([DocumentPart(text, "Title", page=3)]))
    assert "".join(each.text for each in passages).replace(" ", "") == text.replace(" ", "")
    assert all(len(each.text) <= LONGEST_PASSAGE for each in passages)
    assert {(each.heading, each.page) for each in passages} == {("Title", 3)}


def test_each_passage_of_a_table_has_its_head():
    head = "| Name | Days |\n| --- | --- |\n"
    passages = passages_of(Document([DocumentPart(head + "| Alice | 30 |\n" * 400, sheet="Leave")]))
    assert len(passages) > 1
    assert all(each.text.startswith(f"{head}| Alice") for each in passages)
