"""An attachment is the very file that was sent, or it is gone."""

import pytest

from tests.support.doubles.proxy import Hold

GONE = "Failed: payslip.txt is no longer shared here."


@pytest.fixture
def reading(gate):
    def read(request):
        if request.text.endswith("later"):
            gate.pass_through()
        return request.attachments[0].read().decode()

    return read


def send_carols(team):
    """It gets the path in the bot's files that a deleted file of that name has left free."""
    carol = team.person("carol")
    carol.share_file(carol.direct_chat(team.bot), "payslip.txt", b"carol's")


def test_a_name_with_the_punctuation_of_an_address_is_downloaded(team, reading):
    team.start(reading)
    assert team.answer_to(team.bob.share_file(team.room, "a b#?%.txt", b"bob's")).text == "bob's"


def test_a_deleted_file_is_not_the_next_one_of_its_name(team, gate):
    read = []
    team.start(lambda request: gate.pass_through() or read.append(request.attachments[0].read()))
    sent = team.bob.share_file(team.room, "payslip.txt", b"bob's")
    gate.wait()
    team.bob.delete(team.room, sent.id)
    send_carols(team)
    gate.open()
    team.rest()
    assert read == []


def test_a_quoted_file_that_its_owner_has_removed_is_gone(team, reading, gate):
    team.start(reading)
    team.moe._session.send("PUT", team.moe._dav("payslip.txt"), content=b"moe's")
    sent = team.moe._share(team.room, "payslip.txt")
    asked = team.bob.post(team.room, "read it later", reply_to=sent.id)
    gate.wait()
    team.moe._session.send("DELETE", team.moe._dav("payslip.txt"))  # which leaves no row in the room
    send_carols(team)
    gate.open()
    assert team.answer_to(asked).text == GONE


def test_a_file_cannot_be_swapped_between_finding_it_and_downloading_it(team, reading):
    team.start(reading)
    team.moe._session.send("PUT", team.moe._dav("payslip.txt"), content=b"moe's")
    sent = team.moe._share(team.room, "payslip.txt")
    download = team.stage.proxy.fail(Hold(), method="GET", path="/dav/files/")
    asked = team.bob.post(team.room, "read it", reply_to=sent.id)
    download.wait()
    team.moe._session.send("DELETE", team.moe._dav("payslip.txt"))
    send_carols(team)
    download.release()
    assert team.answer_to(asked).text == GONE


def test_a_file_that_is_saved_again_meanwhile_is_still_that_file(team, reading):
    team.start(reading)
    team.moe._session.send("PUT", team.moe._dav("plan.txt"), content=b"draft")
    sent = team.moe._share(team.room, "plan.txt")
    download = team.stage.proxy.fail(Hold(), method="GET", path="/dav/files/")
    asked = team.bob.post(team.room, "read it", reply_to=sent.id)
    download.wait()
    team.moe._session.send("PUT", team.moe._dav("plan.txt"), content=b"final plan")
    download.release()
    assert team.answer_to(asked).text == "final plan"


def test_a_reply_to_a_threads_first_message_gets_its_text(team):
    if not team.stage.has_threads:
        pytest.skip("this Talk has no threads")
    team.start(lambda request: f"{len(request.quote)} characters")
    root = team.moe.start_thread(team.room, "Logs", "x" * 20_000)
    assert team.ask(team.bob, "sum it up", reply_to=root.id).text == "20000 characters"


def test_a_reply_to_a_threads_first_message_gets_its_file(team, reading):
    if not team.stage.has_threads:
        pytest.skip("this Talk has no threads")
    team.start(reading)
    team.moe._session.send("PUT", team.moe._dav("plan.txt"), content=b"the plan")
    root = team.moe._share(team.room, "plan.txt", threadTitle="Plan")
    assert team.ask(team.bob, "read it", thread=root.id).text == "the plan"
