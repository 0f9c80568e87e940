"""An attachment is the very file that was sent, or it is gone."""

import pytest

from tests.support.doubles.proxy import Hold
from tests.support.files import SCAN, pdf
from tests.support.saying import failure, saying

pytestmark = pytest.mark.chat_style

GONE = failure(saying("download.unshared", name="payslip.txt"))


@pytest.fixture
def reading(gate):
    def read(request):
        if request.text.endswith("later"):
            gate.pass_through()
        return request.attachments[0].read().decode()

    return read


def send_carols(harness):
    """It gets the path in the bot's files that a deleted file of that name has left free."""
    carol = harness.add_person("carol")
    carol.share_file(carol.direct_chat(harness.bot), "payslip.txt", b"carol's")


def test_a_name_with_the_punctuation_of_an_address_is_downloaded(harness, reading):
    harness.start(reading)
    assert harness.answer_to(harness.bob.share_file(harness.room, "a b#?%.txt", b"bob's")).text == "bob's"


def test_a_document_is_read_with_what_is_missing_named(harness):
    harness.start(lambda request: request.attachments[0].text())
    answer = harness.answer_to(harness.bob.share_file(harness.room, "offer.pdf", pdf("Total 42", SCAN))).text
    assert "Total 42" in answer
    assert saying("document_page_note.scanned_pages", count=1, pages=["2"]) in answer


def test_a_deleted_file_is_not_the_next_one_of_its_name(harness, gate):
    read = []
    harness.start(gate.before(lambda request: read.append(request.attachments[0].read())))
    sent = harness.bob.share_file(harness.room, "payslip.txt", b"bob's")
    gate.wait()
    harness.bob.delete(harness.room, sent.id)
    send_carols(harness)
    gate.open()
    harness.wait_until_idle()
    assert read == []


def test_a_quoted_file_that_its_owner_has_removed_is_gone(harness, reading, gate):
    harness.start(reading)
    harness.moe._session.send("PUT", harness.moe._dav("payslip.txt"), content=b"moe's")
    sent = harness.moe._share(harness.room, "payslip.txt")
    asked = harness.bob.post(harness.room, "read it later", reply_to=sent.id)
    gate.wait()
    harness.moe._session.send("DELETE", harness.moe._dav("payslip.txt"))  # which leaves no row in the room
    send_carols(harness)
    gate.open()
    assert harness.answer_to(asked).text == GONE


def test_a_file_cannot_be_swapped_between_finding_it_and_downloading_it(harness, reading):
    harness.start(reading)
    harness.moe._session.send("PUT", harness.moe._dav("payslip.txt"), content=b"moe's")
    sent = harness.moe._share(harness.room, "payslip.txt")
    download = harness.proxy.fail(Hold(), method="GET", path="/dav/files/")
    asked = harness.bob.post(harness.room, "read it", reply_to=sent.id)
    download.wait()
    harness.moe._session.send("DELETE", harness.moe._dav("payslip.txt"))
    send_carols(harness)
    download.release()
    assert harness.answer_to(asked).text == GONE


def test_a_file_that_is_saved_again_meanwhile_is_still_that_file(harness, reading):
    harness.start(reading)
    harness.moe._session.send("PUT", harness.moe._dav("plan.txt"), content=b"draft")
    sent = harness.moe._share(harness.room, "plan.txt")
    download = harness.proxy.fail(Hold(), method="GET", path="/dav/files/")
    asked = harness.bob.post(harness.room, "read it", reply_to=sent.id)
    download.wait()
    harness.moe._session.send("PUT", harness.moe._dav("plan.txt"), content=b"final plan")
    download.release()
    assert harness.answer_to(asked).text == "final plan"


def test_a_reply_to_a_threads_first_message_gets_its_text(harness):
    if not harness.has_threads:
        pytest.skip("this Talk has no threads")
    harness.start(lambda request: f"{len(request.quote)} characters")
    root = harness.moe.start_thread(harness.room, "Logs", "x" * 20_000)
    assert harness.ask(harness.bob, "sum it up", reply_to=root.id).text == "20000 characters"


def test_a_reply_to_a_threads_first_message_gets_its_file(harness, reading):
    if not harness.has_threads:
        pytest.skip("this Talk has no threads")
    harness.start(reading)
    harness.moe._session.send("PUT", harness.moe._dav("plan.txt"), content=b"the plan")
    root = harness.moe._share(harness.room, "plan.txt", threadTitle="Plan")
    assert harness.ask(harness.bob, "read it", thread=root.id).text == "the plan"
