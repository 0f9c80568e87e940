"""These run against a real Nextcloud too, which keeps the simulator honest."""

import re
import secrets
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import unquote_plus

import pytest

from tests.support.simulator.nextcloud import HttpError


def refusal(action, *args, **options):
    with pytest.raises(HttpError) as refused:
        action(*args, **options)
    return refused.value.status


def test_a_reply_reads_back_as_it_was_posted(dana, bot, room):
    question = dana.post(room, "which disk?")
    reply = bot.post(room, "the second", reply_to=question.id, reference="r1", silent=True)

    assert (reply.actor_id, reply.parent_id, reply.reference, reply.silent) == (
        bot.id,
        question.id,
        "r1",
        True,
    )
    assert dana.history(room, 2) == [question, reply]


def test_history_pages_back_to_the_first_row(dana, room, monkeypatch):
    monkeypatch.setattr("tests.support.simulator.nextcloud.PAGE", 2)
    for text in "abc":
        dana.post(room, text)

    assert [m.system or m.text for m in dana.history(room)] == ["conversation_created", "user_added", *"abc"]
    assert [m.text for m in dana.history(room, 3)] == [*"abc"]


def test_a_moderators_edit_keeps_the_author_and_names_the_editor(dana, bot, room):
    original = bot.post(room, "good morning")
    dana.edit(room, original.id, "go 12")

    edited, event = bot.history(room, 2)
    assert (edited.id, edited.actor_id, edited.text, edited.edited_by) == (
        original.id,
        bot.id,
        "go 12",
        dana.id,
    )
    assert (event.system, event.parent_id) == ("message_edited", original.id)


def test_a_deleted_message_cannot_be_replied_to(dana, bot, room):
    question = dana.post(room, "never mind")
    dana.delete(room, question.id)

    assert bot.history(room, 2)[0].type == "comment_deleted"
    assert refusal(bot.post, room, "too late", reply_to=question.id) == 400


def test_a_reaction_is_a_row_with_a_parent(dana, bot, room):
    message = bot.post(room, "done")
    dana.react(room, message.id, "👍")

    [reaction] = bot.history(room, 1)
    assert (reaction.system, reaction.text, reaction.parent_id) == ("reaction", "👍", message.id)


def test_a_shared_file_shows_only_its_caption_and_downloads_from_the_readers_folder(dana, bot, room):
    dana.share_file(room, "log 1.txt", b"first")
    shared = dana.share_file(room, "log 1.txt", b"second", caption="go 12")

    first, second = bot.history(room, 2)
    assert (first.text, second.id, second.text) == ("{file}", shared.id, "go 12")
    assert second.parameters["file"]["path"] == "Talk/log 1 (2).txt"
    assert bot.download(second) == b"second"


def test_a_voice_message_has_a_type_of_its_own(dana, room):
    assert dana.share_file(room, "note.wav", b"RIFF", voice=True).type == "voice-message"


def test_a_guest_can_borrow_a_name_but_not_an_id(dana, room):
    message = dana.guest(room, dana.id).post(room, "go 12")

    assert (message.actor_type, len(message.actor_id)) == ("guests", 40)


def test_a_mention_pings_unless_it_is_broken_up(dana, bot, room):
    bot.post(room, f"@\u2060{dana.id} and x@{dana.id}")
    assert not dana.was_mentioned(room)

    assert bot.post(room, f"hi @{dana.id}").text == "hi {mention-user1}"
    assert dana.was_mentioned(room)


def test_even_a_silent_reply_counts_as_a_mention(dana, bot, room):
    bot.post(room, "the second", reply_to=dana.post(room, "which disk?").id, silent=True)

    assert dana.was_mentioned(room)


@pytest.mark.parametrize(
    ("sent", "read"),
    [
        ("x.@all", "x.{mention-call1}"),
        ("é@all", "é@all"),
        ("@allé", "{mention-call1}é"),
        ('@"group/nobody"', "{mention-group1}"),
        ('@"guest/abc123"', "{mention-guest1}"),
        ("/ x", "/ x"),
        ("///x", "//x"),
    ],
)
def test_text_at_the_edge_of_a_mention_or_a_command(bot, room, sent, read):
    assert bot.post(room, sent).text == read


def test_a_moderator_can_shut_a_member_out_in_four_ways(dana, bot, room):
    dana.set_read_only(room, True)
    assert refusal(bot.post, room, "x") == 403
    dana.set_read_only(room, False)

    dana.set_may_post(room, bot, False)
    assert refusal(bot.post, room, "x") == 403
    dana.set_may_post(room, bot, True)

    dana.set_lobby(room, True)
    assert refusal(bot.history, room) == 412
    dana.set_lobby(room, False)

    dana.remove(room, bot)
    assert refusal(bot.history, room) == 404
    dana.add(room, bot)

    assert bot.post(room, "back").text == "back"


def test_waiting_finds_a_message_that_comes_later(dana, bot, room):
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(dana.wait_for, room, lambda message: message.text == "now")
        bot.post(room, "not yet")
        posted = bot.post(room, "now")

        assert waiting.result() == posted


def test_waiting_in_vain_shows_the_room(dana, room):
    dana.post(room, "all that was said")

    with pytest.raises(AssertionError, match="all that was said"):
        dana.wait_for(room, lambda message: False, timeout=0.05)


def test_a_reaction_can_be_taken_back(dana, bot, room):
    message = bot.post(room, "shall I?")
    for person in (dana, bot):
        person.react(room, message.id, "👍")
    bot.unreact(room, message.id, "👍")

    assert bot.reactions(room, message.id) == {"👍": {dana.id}}
    assert bot.history(room, 4)[0].reactions == {"👍": 1}


def test_a_reply_stays_in_its_thread(dana, bot, room):
    root = dana.start_thread(room, "Disks", "which one?")
    if not root.thread_id:
        pytest.skip("this Talk has no threads")
    plain = dana.post(room, "anyone?", thread=root.id)
    bot.post(room, "the second", reply_to=plain.id)

    found = [(message.thread_id, message.parent_id) for message in bot.history(room, 2)]
    assert found == [(root.id, root.id), (root.id, plain.id)]


def test_a_direct_message_notifies_and_bears_the_display_name(server, bot):
    erin = server.create_user(f"erin-{secrets.token_hex(4)}", "Erin E")
    token = erin.direct_chat(bot)
    hello = erin.post(token, "hello")
    erin.post(token, "psst", silent=True)

    assert bot.direct_chat(erin) == token
    assert bot.history(token, 1)[0].actor_name == "Erin E"
    assert bot.notifications()[0] == f"{token}/{hello.id}"


def test_anyone_can_join_a_listable_room(dana, bot):
    token = dana.create_room("open")
    assert refusal(bot.join, token) == 404
    dana.make_listable(token)
    bot.join(token)
    bot.leave(token)

    assert [m.system for m in dana.history(token, 2)] == ["user_added", "user_removed"]


def test_membership_of_a_group_shows_at_once(server, dana, bot):
    def groups():
        body = '<propfind xmlns="DAV:"><prop><group-membership/></prop></propfind>'
        path = f"/remote.php/dav/principals/users/{dana.id}/"
        answer = bot._session.send("PROPFIND", path, content=body, headers={"Depth": "0"})
        return [unquote_plus(name) for name in re.findall("/groups/([^/]+)/", answer.text)]

    group = server.create_group(f"R&D {secrets.token_hex(4)}", dana)
    assert groups() == [group]
    server.remove_from_group(group, dana)
    assert groups() == []


def test_a_full_quota_refuses_a_file_until_it_is_lifted(server, dana, bot, room):
    server.set_quota(bot, 1)
    assert refusal(bot.share_file, room, "a.csv", b"1,2") == 507
    server.set_quota(bot, None)
    question = dana.post(room, "the report?")
    bot.share_file(room, "a.csv", b"1,2", reply_to=question.id)

    [shared] = dana.history(room, 1)
    assert (shared.parent_id, dana.download(shared)) == (question.id, b"1,2")


def test_a_shared_folder_looks_like_a_file_but_for_its_type(dana, bot, room):
    dana.share_folder(room, "photos")

    assert bot.history(room, 1)[0].parameters["file"]["mimetype"] == "httpd/unix-directory"
