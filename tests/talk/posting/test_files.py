"""A file is delivered, or waits aloud, or its asker hears why not."""

import pytest

from talkbridge import File, Reply
from talkbridge.common.clock import DAY
from tests.support.doubles.proxy import Answer, Hold
from tests.support.saying import contains, saying

pytestmark = pytest.mark.chat_style

SIZE = 100_000


def export(request):
    """Sends a file for each word."""
    return [*(File(name, bytes(SIZE)) for name in request.text.split()), "Here."]


def files_in(harness):
    rows = harness.bob.history(harness.room)
    return [row.parameters["file"]["name"] for row in rows if "file" in row.parameters]


def wait_notices(harness):
    return [row.text for row in harness.bot_messages() if contains(row.text, saying("file_post.delayed"))]


@pytest.mark.parametrize(
    "caption", ["я" * 6000, "a/" * 11_000, "🙂" * 40_000], ids=["Cyrillic", "/", "emoji"]
)
def test_a_caption_that_is_too_long_for_a_share_follows_it(harness, caption):
    harness.start(lambda request: File("c.txt", b"x", caption=caption))
    harness.bob.post(harness.room, "send it")
    shared = harness.wait_for_row(lambda row: "file" in row.parameters, person=harness.bob)
    assert harness.bob.download(shared) == b"x"
    assert "".join(harness.bot_texts()) == "{file}" + caption


@pytest.mark.parametrize("status", [200, 403, 404])
def test_a_share_counts_only_once_it_is_seen_in_the_room(harness, status):
    harness.start(export)
    harness.proxy.fail(Answer(status, '{"ocs": {"data": {}}}'), "POST", "shares")
    harness.ask(harness.bob, "a.txt")
    assert harness.bot_texts() == ["{file}", "Here."]


def test_a_share_that_the_server_stores_after_its_resend_leaves_the_file_readable(harness):
    harness.start(export)
    held = harness.proxy.fail(Hold(), "POST", "shares")
    asked = harness.bob.post(harness.room, "a.txt")
    held.wait()
    harness.bridge.kill()
    harness.start()
    answer = harness.answer_to(asked)
    held.release()
    harness.wait_until_read(harness.wait_for_row(lambda row: "file" in row.parameters, after=answer.id))
    harness.wait_until_idle()
    assert harness.bob.download(
        harness.wait_for_row(lambda row: "file" in row.parameters, person=harness.bob)
    ) == bytes(SIZE)
    assert not any(call.method == "DELETE" and "/chat/" in call.path for call in harness.proxy.calls)


@pytest.mark.slow
@pytest.mark.simulator
def test_files_past_the_limit_on_shares_wait_aloud_and_let_text_pass(harness):
    harness.start(export)
    names = [f"{n}.txt" for n in range(24)]
    harness.ask(harness.bob, " ".join(names[:12]))
    asked = harness.bob.post(harness.room, " ".join(names[12:]))
    harness.answer_to(asked)
    notice = harness.wait_for_message(saying("file_post.delayed"))
    assert (notice.parent_id, files_in(harness)) == (asked.id, names[:20])
    harness.wait_for_health(lambda health: saying("file_post.rate_limited") in str(health.rooms["ops"].error))
    harness.bridge.stop()
    harness.start()
    harness.advance_until_sent(step=30)
    assert (sorted(files_in(harness)), wait_notices(harness)) == (sorted(names), [notice.text])
    harness.wait_for_health(lambda health: health.healthy)


def test_a_file_waits_while_its_room_is_locked_and_does_not_use_up_the_shares(harness, gate):
    harness.start(gate.before(export))
    harness.bob.post(harness.room, "a.txt")
    gate.wait()
    harness.moe.set_read_only(harness.room, True)
    gate.open()
    harness.advance_until(
        lambda store: any(post.failures > 3 for post in store.posts.waiting_in(harness.room))
    )
    assert sum("shares" in call.path for call in harness.proxy.calls) == 1
    harness.moe.set_read_only(harness.room, False)
    harness.advance_until_sent()
    assert files_in(harness) == ["a.txt"]


def test_a_file_waits_aloud_for_room_in_the_quota(harness):
    harness.nextcloud.set_quota(harness.bot, 1)
    harness.start(export)
    harness.ask(harness.bob, "a.txt")
    assert saying("file_post.storage_full") in harness.wait_for_message(saying("file_post.delayed")).text
    harness.wait_for_health(lambda health: saying("file_post.storage_full") in str(health.rooms["ops"].error))
    harness.nextcloud.set_quota(harness.bot, None)
    harness.advance_until_sent()
    assert files_in(harness) == ["a.txt"]


@pytest.mark.simulator
def test_the_oldest_sent_files_make_room_once_they_are_a_day_old(harness):
    harness.nextcloud.set_quota(harness.bot, 7 * SIZE // 2)
    harness.start(export)
    for name in ("a.txt", "b.txt", "c.txt"):
        harness.ask(harness.bob, name)
        harness.wait_until_idle()
        harness.clock.advance(2)
    harness.ask(harness.bob, "d.txt")
    harness.wait_for_message(saying("file_post.delayed"))
    assert files_in(harness) == ["a.txt", "b.txt", "c.txt"]
    harness.clock.advance(DAY + 60)
    harness.advance_until_sent()
    assert files_in(harness) == ["b.txt", "c.txt", "d.txt"]
    assert harness.simulator.trash_size(harness.bot.id) == 0


def test_a_file_that_did_not_fit_is_not_uploaded_again_until_the_free_space_changes(harness):
    harness.nextcloud.set_quota(harness.bot, SIZE // 2)
    harness.start(export)
    harness.ask(harness.bob, "a.txt")
    harness.advance_until(lambda store: store.posts.waiting_in(harness.room)[0].failures > 5)
    assert sum(call.method == "PUT" and "/dav/" in call.path for call in harness.proxy.calls) == 1


@pytest.mark.simulator
def test_a_file_that_never_fits_harms_no_other_and_is_given_up_aloud(harness):
    harness.nextcloud.set_quota(harness.bot, 3 * SIZE)
    harness.start(lambda request: [File(request.text, bytes(SIZE * len(request.text))), "Here."])
    harness.ask(harness.bob, "a")
    harness.wait_until_idle()
    harness.ask(harness.bob, "large")
    harness.wait_for_message(saying("file_post.delayed"))
    harness.proxy.fail(Answer(429), "POST", "shares")
    harness.ask(harness.bob, "b")
    harness.advance_until(lambda store: len(store.posts.waiting_in(harness.room)) == 1)
    harness.clock.advance(7 * DAY + 60)
    harness.advance_until_sent()
    assert files_in(harness) == ["a", "b"]
    not_sent = saying("file_post.not_sent", name="large", why=saying("file_post.storage_full"))
    assert harness.bot_texts()[-1] == not_sent


@pytest.mark.simulator
def test_only_the_admin_is_told_the_error_of_a_file_that_failed_for_a_week(harness):
    harness.proxy.fail(Answer(500), "PUT", "/dav/", times=None)
    harness.start(export)
    harness.ask(harness.bob, "a.csv")
    harness.advance_until(lambda store: len(store.posts.waiting_in(harness.room)) == 1)
    harness.clock.advance(7 * DAY + 60)
    harness.advance_until_sent()
    assert harness.bot_texts()[-1] == saying("file_post.not_sent", why=saying("file_post.kept_failing"))
    [(kind, reason)] = harness.lost_posts()
    assert (kind, "500" in reason) == ("file", True)


@pytest.mark.simulator
def test_sharing_that_is_off_is_named_and_the_rest_arrives(harness):
    harness.simulator.settings.sharing = False
    harness.start(export)
    harness.ask(harness.bob, "a.csv")
    not_sent = saying("file_post.not_sent", name="a.csv", why=saying("file_post.sharing_off"))
    assert harness.bot_texts() == ["Here.", not_sent]
    assert harness.lost_posts() == [("file", saying("file_post.sharing_off"))]


def test_no_file_goes_into_a_folder_that_someone_has_shared_under_the_bots_own_name(harness):
    harness.moe.share_folder_with(harness.bot, "talkbridge")
    harness.start(export)
    harness.ask(harness.bob, "a.txt")
    assert contains(
        harness.wait_for_message(saying("file_post.delayed")).text, saying("file_post.folder_not_ours")
    )
    assert not any(call.method in ("PUT", "MKCOL") for call in harness.proxy.calls)


@pytest.fixture
def alone(harness):
    """A room with only moe and the bot, whose agent sends a private file."""
    harness.snag = None  # it would listen as alice
    harness.moe.remove(harness.room, harness.alice)
    harness.moe.remove(harness.room, harness.bob)
    harness.start(
        lambda request: [Reply("Here.", sensitivity="private"), File("a", b"1")], users=[harness.moe.id]
    )
    return harness


def test_a_private_file_is_withheld_if_someone_joins_while_it_is_uploaded(alone):
    upload = alone.proxy.fail(Hold(), "PUT", "/dav/")
    asked = alone.moe.post(alone.room, "payslip")
    upload.wait()
    alone.moe.add(alone.room, alone.bob)
    upload.release()
    assert saying("post.withheld") in alone.answer_to(asked).text
    assert (len(alone.bot_texts()), files_in(alone)) == (1, [])
    assert any(call.method == "DELETE" and "/dav/" in call.path for call in alone.proxy.calls)


def test_its_asker_hears_when_a_private_file_is_withheld_after_the_answer(alone):
    limit = alone.proxy.fail(Answer(429), "POST", "shares", times=None)
    assert alone.ask(alone.moe, "payslip").text == "Here."
    alone.wait_for_row(lambda row: contains(row.text, saying("file_post.delayed")))
    alone.moe.add(alone.room, alone.bob)
    alone.advance_until_sent()
    limit.lift()
    assert (saying("post.withheld") in alone.bot_texts()[-1], files_in(alone)) == (True, [])
    assert alone.lost_posts() == [("file", "it is private, and others can read the room")]
