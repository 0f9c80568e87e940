"""The daemon's side: files are opened in the confined process, and its answers are not trusted."""

import json
import subprocess
import sys

import anyio
import pytest

from talkbridge import Failed
from talkbridge.documents import limits
from talkbridge.documents.reader import DocumentReader
from talkbridge.processes.fork_server import ForkServer
from talkbridge.testing.clock import MovableClock
from tests.support.files import WORD, docx, image, paragraph, pdf, pptx, row, xlsx
from tests.support.saying import saying

pytestmark = pytest.mark.anyio


@pytest.fixture
def clock():
    return MovableClock()


@pytest.fixture
async def reader(clock):
    yield (reader := DocumentReader(clock))
    reader.close()


async def test_each_library_works_in_confinement(reader):
    for content in (
        pdf("42", password=""),
        docx("42"),
        xlsx(A=row(42)),
        pptx("42"),
        "東京都 42".encode("cp932"),
    ):
        assert "42" in (await reader.read("a", content)).text
    for kind in ("JPEG", "AVIF", "WEBP", "TIFF", "GIF"):
        assert (await reader.fit_image("a", image(kind))).content


async def test_footers_and_comments_get_their_labels_in_confinement(reader):
    for content in (
        docx("x", files={"word/footer1.xml": f"<w:ftr {WORD}>{paragraph('42')}</w:ftr>"}),
        pdf("x", annotations=[{"/Subtype": "/Text", "/Contents": "42"}]),
    ):
        assert "- 42" in (await reader.read("a", content)).text.splitlines()


@pytest.mark.slow
async def test_a_sheet_of_a_million_rows_is_refused_and_the_next_file_is_read(reader):
    with pytest.raises(Failed) as refused:
        await reader.read("a.xlsx", xlsx(A=row(1) * 10**6))
    assert str(refused.value) == saying("document.too_many_cells", name="a.xlsx")
    assert (await reader.read("a.txt", b"fine")).text == "fine"


async def test_a_file_that_takes_too_long_is_refused(reader, clock, monkeypatch):
    async def hang(*_, **__):
        clock.advance(limits.SECONDS + 1)
        await anyio.sleep_forever()

    monkeypatch.setattr(ForkServer, "call", hang)
    with pytest.raises(Failed) as refused:
        await reader.read("a", b"x")
    assert str(refused.value) == saying("document.too_slow")


@pytest.mark.parametrize(
    "answer",
    [
        "",
        {},
        {"document": {"parts": [{"text": 1}]}},
        {"refusal": {"reason": "task.stopped", "arguments": {}}},
        {"refusal": {"reason": "document.nothing", "arguments": {}}},
        {"document": {"parts": [], "notes": [{"reason": "document_note.cut", "arguments": {}}]}},
    ],
)
async def test_an_answer_that_makes_no_sense_is_a_refusal(reader, monkeypatch, answer):
    async def call(*_, **__):
        return json.dumps(answer).encode()

    monkeypatch.setattr(ForkServer, "call", call)
    with pytest.raises(Failed) as refused:
        await reader.read("a", b"x")
    assert str(refused.value) == saying("document.too_complex")


@pytest.mark.slow
def test_neither_the_daemon_nor_a_worker_imports_the_libraries():
    code = """
import sys, talkbridge.agents.attachments
from talkbridge.testing import Dialogue
with Dialogue(lambda request: request.attachments[0].text()) as dialogue:
    reply = dialogue.say("read", files={"a.txt": "café".encode("utf-16")}).reply
print(reply, *sys.modules)
"""
    answer, *loaded = (
        subprocess.check_output([sys.executable, "-Xutf8", "-c", code], timeout=120)
        .decode()
        .splitlines()[-1]
        .split()
    )
    assert answer == "café"
    assert {"talkbridge.daemon.bridge", "talkbridge.worker.tasks"} < set(loaded)
    assert set(loaded) & {"anydoc", "chardet", "PIL", "pi_heif", "pypdf", "pypdfium2"} == set()
