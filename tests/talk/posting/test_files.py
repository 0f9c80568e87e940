"""A file is delivered, or waits aloud, or its asker hears why not."""

import pytest

from talkbridge import File, Reply
from talkbridge.common.clock import DAY
from tests.support.doubles.proxy import Answer, Hold
from tests.talk.posting.waiting import hurry_until, hurry_until_sent, lost

SIZE = 100_000


def export(request):
    """Sends a file for each word."""
    return [*(File(name, bytes(SIZE)) for name in request.text.split()), "Here."]


def files_in(team):
    rows = team.bob.history(team.room)
    return [row.parameters["file"]["name"] for row in rows if "file" in row.parameters]


def wait_notices(team):
    return [row.text for row in team.stage.said() if "have to wait" in row.text]


@pytest.mark.parametrize(
    "caption", ["я" * 6000, "a/" * 11_000, "🙂" * 40_000], ids=["Cyrillic", "/", "emoji"]
)
def test_a_caption_that_is_too_long_for_a_share_follows_it(team, caption):
    team.start(lambda request: File("c.txt", b"x", caption=caption))
    team.bob.post(team.room, "send it")
    shared = team.row(lambda row: "file" in row.parameters, person=team.bob)
    assert team.bob.download(shared) == b"x"
    assert "".join(team.said()) == "{file}" + caption


@pytest.mark.parametrize("status", [200, 403, 404])
def test_a_share_counts_only_once_it_is_seen_in_the_room(team, status):
    team.start(export)
    team.stage.proxy.fail(Answer(status, '{"ocs": {"data": {}}}'), "POST", "shares")
    team.ask(team.bob, "a.txt")
    assert team.said() == ["{file}", "Here."]


def test_a_share_that_the_server_stores_after_its_resend_leaves_the_file_readable(team):
    team.start(export)
    held = team.stage.proxy.fail(Hold(), "POST", "shares")
    asked = team.bob.post(team.room, "a.txt")
    held.wait()
    team.stage.bridge.kill()
    team.start()
    answer = team.answer_to(asked)
    held.release()
    team.until_read(team.row(lambda row: "file" in row.parameters, after=answer.id))
    team.rest()
    assert team.bob.download(team.row(lambda row: "file" in row.parameters, person=team.bob)) == bytes(SIZE)
    assert not any(call.method == "DELETE" and "/chat/" in call.path for call in team.stage.proxy.calls)


def test_files_past_the_limit_on_shares_wait_aloud_and_let_text_pass(sim_team):
    team = sim_team
    team.start(export)
    names = [f"{n}.txt" for n in range(24)]
    team.ask(team.bob, " ".join(names[:12]))
    asked = team.bob.post(team.room, " ".join(names[12:]))
    team.answer_to(asked)
    notice = team.row(lambda row: "have to wait" in row.text)
    assert (notice.parent_id, files_in(team)) == (asked.id, names[:20])
    team.stage.wait_for_health(lambda health: "limits how many files" in str(health.rooms["ops"].error))
    team.stage.bridge.stop()
    team.start()
    hurry_until_sent(team, step=30)
    assert (sorted(files_in(team)), wait_notices(team)) == (sorted(names), [notice.text])
    team.stage.wait_for_health(lambda health: health.healthy)


def test_a_file_waits_while_its_room_is_locked_and_does_not_use_up_the_shares(team, gate):
    team.start(lambda request: gate.pass_through() or export(request))
    team.bob.post(team.room, "a.txt")
    gate.wait()
    team.moe.set_read_only(team.room, True)
    gate.open()
    hurry_until(team, lambda store: any(post.failures > 3 for post in store.posts.waiting_in(team.room)))
    assert sum("shares" in call.path for call in team.stage.proxy.calls) == 1
    team.moe.set_read_only(team.room, False)
    hurry_until_sent(team)
    assert files_in(team) == ["a.txt"]


def test_a_file_waits_aloud_for_room_in_the_quota(team):
    team.stage.nextcloud.set_quota(team.bot, 1)
    team.start(export)
    team.ask(team.bob, "a.txt")
    assert "storage is full" in team.row(lambda row: "have to wait" in row.text).text
    team.stage.wait_for_health(lambda health: "storage is full" in str(health.rooms["ops"].error))
    team.stage.nextcloud.set_quota(team.bot, None)
    hurry_until_sent(team)
    assert files_in(team) == ["a.txt"]


def test_the_oldest_sent_files_make_room_once_they_are_a_day_old(sim_team):
    team = sim_team
    team.stage.nextcloud.set_quota(team.bot, 7 * SIZE // 2)
    team.start(export)
    for name in ("a.txt", "b.txt", "c.txt"):
        team.ask(team.bob, name)
        team.rest()
        team.clock.advance(2)
    team.ask(team.bob, "d.txt")
    team.row(lambda row: "have to wait" in row.text)
    assert files_in(team) == ["a.txt", "b.txt", "c.txt"]
    team.clock.advance(DAY + 60)
    hurry_until_sent(team)
    assert files_in(team) == ["b.txt", "c.txt", "d.txt"]
    assert team.stage.simulator.trash_size(team.bot.id) == 0


def test_a_file_that_did_not_fit_is_not_uploaded_again_until_the_free_space_changes(team):
    team.stage.nextcloud.set_quota(team.bot, SIZE // 2)
    team.start(export)
    team.ask(team.bob, "a.txt")
    hurry_until(team, lambda store: store.posts.waiting_in(team.room)[0].failures > 5)
    assert sum(call.method == "PUT" and "/dav/" in call.path for call in team.stage.proxy.calls) == 1


def test_a_file_that_never_fits_harms_no_other_and_is_given_up_aloud(sim_team):
    team = sim_team
    team.stage.nextcloud.set_quota(team.bot, 3 * SIZE)
    team.start(lambda request: [File(request.text, bytes(SIZE * len(request.text))), "Here."])
    team.ask(team.bob, "a")
    team.rest()
    team.ask(team.bob, "large")
    team.row(lambda row: "have to wait" in row.text)
    team.stage.proxy.fail(Answer(429), "POST", "shares")
    team.ask(team.bob, "b")
    hurry_until(team, lambda store: len(store.posts.waiting_in(team.room)) == 1)
    team.clock.advance(7 * DAY + 60)
    hurry_until_sent(team)
    assert files_in(team) == ["a", "b"]
    assert team.said()[-1] == "I could not send large: my Nextcloud account's storage is full."


def test_sharing_that_is_off_is_named_and_the_rest_arrives(sim_team):
    sim_team.stage.simulator.settings.sharing = False
    sim_team.start(export)
    sim_team.ask(sim_team.bob, "a.csv")
    assert sim_team.said() == ["Here.", "I could not send a.csv: sharing is turned off on the server."]
    assert lost(sim_team) == [("file", "sharing is turned off on the server")]


def test_no_file_goes_into_a_folder_that_someone_has_shared_under_the_bots_own_name(team):
    team.moe.share_folder_with(team.bot, "talkbridge")
    team.start(export)
    team.ask(team.bob, "a.txt")
    assert "belongs to someone else" in team.row(lambda row: "have to wait" in row.text).text
    assert not any(call.method in ("PUT", "MKCOL") for call in team.stage.proxy.calls)


@pytest.fixture
def alone(team):
    """A room with only moe and the bot, whose agent sends a private file."""
    team.stage.snag = None  # it would listen as alice
    team.moe.remove(team.room, team.alice)
    team.moe.remove(team.room, team.bob)
    team.start(lambda request: [Reply("Here.", sensitivity="private"), File("a", b"1")], users=[team.moe.id])
    return team


def test_a_private_file_is_withheld_if_someone_joins_while_it_is_uploaded(alone):
    upload = alone.stage.proxy.fail(Hold(), "PUT", "/dav/")
    asked = alone.moe.post(alone.room, "payslip")
    upload.wait()
    alone.moe.add(alone.room, alone.bob)
    upload.release()
    assert "withheld" in alone.answer_to(asked).text
    assert (len(alone.said()), files_in(alone)) == (1, [])
    assert any(call.method == "DELETE" and "/dav/" in call.path for call in alone.stage.proxy.calls)


def test_its_asker_hears_when_a_private_file_is_withheld_after_the_answer(alone):
    limit = alone.stage.proxy.fail(Answer(429), "POST", "shares", times=None)
    assert alone.ask(alone.moe, "payslip").text == "Here."
    alone.row(lambda row: "have to wait" in row.text)
    alone.moe.add(alone.room, alone.bob)
    hurry_until_sent(alone)
    limit.lift()
    assert ("withheld" in alone.said()[-1], files_in(alone)) == (True, [])
    assert lost(alone) == [("file", "it is private, and others can read the room")]
