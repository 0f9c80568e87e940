"""Where and how often a reminder fires, with the whole daemon."""

from datetime import timedelta

import pytest

from talkbridge import Reminder, Reply
from talkbridge.common.clock import DAY, HOUR
from talkbridge.language import Message
from talkbridge.language.catalogue import catalogue
from talkbridge.reminders_and_notes.firing import RETRY_AFTER
from talkbridge.store.age_clock import UNSTEADY_FOR
from talkbridge.store.backup import open_backup, open_snapshot
from talkbridge.store.forgetting import forget
from tests.support.doubles.proxy import Answer
from tests.support.saying import contains, saying


def agent(request):
    how, _, text = request.text.partition(" ")
    if request.channel == "schedule":
        yield f"Did {request.text} for {request.user}."
        return
    soon = request.now + timedelta(hours=2)
    request.notes["last"] = text
    if how == "daily":
        yield Reminder(text, cron=f"{soon.minute} {soon.hour} * * *")
    else:
        yield Reminder(text, at=soon, ask=how == "ask")
    yield Reply("Noted.", sensitivity="private" if how == "private" else "personal")


@pytest.fixture
def bridge(harness):
    harness.use_chat_style()
    harness.match_rooms("direct")
    harness.serve_api()
    harness.start(agent)
    return harness


def fired(harness, seconds=0, room=None):
    """All the reminders that bob can see in the room, once this time has passed and none is due."""
    harness.clock.advance(seconds)
    harness.advance_until(lambda store: not store.reminders.rooms_due(harness.clock.now()), step=10)
    return reminders_in(harness, room)


def reminders_in(harness, room=None):
    return [text for text in harness.bot_texts(room, harness.bob) if text.startswith("⏰")]


def reminders_of(harness, person):
    return harness.bridge.call(lambda bridge: bridge.core.store.reminders.of_user(person.id))


def test_it_mentions_its_asker_and_nobody_else(bridge):
    bridge.ask(bridge.bob, "once tell **all** and `@all`")
    [text] = fired(bridge, 2 * HOUR)
    assert r"\*\*all\*\*" in text
    assert bridge.bob.was_mentioned(bridge.room)
    assert not bridge.alice.was_mentioned(bridge.room)


def test_a_private_one_and_the_list_are_not_said_in_the_group(bridge):
    chat = bridge.bob.direct_chat(bridge.bot)
    bridge.ask(bridge.bob, "private biopsy")
    bridge.ask(bridge.bob, "once doctor", chat)
    bridge.ask(bridge.bob, "reminders")
    assert not fired(bridge, 2 * HOUR)
    assert len(fired(bridge, room=chat)) == 2
    assert not any("doctor" in text for text in bridge.bot_texts())


def test_one_from_the_phone_is_confirmed_there_and_fires_in_the_direct_chat(bridge):
    assert "r1 is set for" in bridge.phone(bridge.bob.id).ask("ops", "ask the report").text
    chat = bridge.bob.direct_chat(bridge.bot)
    assert len(fired(bridge, 2 * HOUR, chat)) == 1
    assert f"Did the report for {bridge.bob.id}." in bridge.bot_texts(chat, bridge.bob)


def test_deleting_the_request_ends_it(bridge):
    request = bridge.bob.post(bridge.room, "once secret")
    bridge.answer_to(request)
    bridge.bob.delete(bridge.room, request.id)
    bridge.ask(bridge.bob, "once other")
    assert [each.text for each in reminders_of(bridge, bridge.bob)] == ["other"]


@pytest.mark.parametrize("loss", ["unlisted", "removed", "disabled"])
def test_it_ends_with_its_askers_rights(bridge, loss):
    bridge.ask(bridge.bob, "daily pills")
    if loss == "unlisted":
        bridge.restart(users=[bridge.alice.id])
    elif loss == "removed":
        bridge.moe.remove(bridge.room, bridge.bob)
    else:
        bridge.nextcloud.set_enabled(bridge.bob, False)
    bridge.clock.advance(2 * HOUR)
    bridge.wait_for_store(lambda store: not store.reminders.of_user(bridge.bob.id))
    assert not any(text.startswith("⏰") for text in bridge.bot_texts())


@pytest.mark.simulator
@pytest.mark.parametrize("status", [404, 503])
def test_an_outage_only_makes_it_late(bridge, status):
    bridge.ask(bridge.bob, "daily pills")
    outage = bridge.proxy.fail(Answer(status), "GET", "/participants", times=None)
    for _ in range(3):
        hits = outage.hits
        bridge.clock.advance(DAY)
        bridge.advance_until(lambda _, hits=hits: outage.hits > hits, step=RETRY_AFTER)
    outage.lift()
    [text] = fired(bridge)
    assert contains(text, saying("reminders.late"))


@pytest.mark.simulator
def test_a_date_that_is_wrong_for_a_moment_or_goes_back_fires_nothing(bridge):
    bridge.ask(bridge.bob, "daily pills")
    bridge.clock.set_forward(30 * DAY)
    bridge.clock.advance(UNSTEADY_FOR / 4)
    bridge.ask(bridge.bob, "cancel r99")  # so that the bridge has run
    bridge.clock.set_back(30 * DAY)
    assert not fired(bridge, 2 * UNSTEADY_FOR)
    assert len(fired(bridge, 2 * HOUR)) == 1
    bridge.clock.set_back(3 * HOUR)
    bridge.advance_until(lambda store: store.reminders.rooms_due(bridge.clock.now() + 4 * HOUR), step=10)
    assert len(fired(bridge, 4 * HOUR)) == 1
    assert len(fired(bridge, DAY)) == 2


@pytest.mark.simulator
@pytest.mark.parametrize("how", ["once", "daily"])
def test_a_date_that_stays_ahead_of_nextclouds_fires_nothing_early_and_sets_nothing(bridge, how):
    bridge.ask(bridge.bob, f"{how} pills")
    bridge.simulator.settings.date_error = -30 * DAY
    bridge.clock.set_forward(30 * DAY)
    assert contains(bridge.ask(bridge.bob, "once other").text, saying("reminders.wrong_date"))
    bridge.advance_until(lambda store: store.age_clock.is_steady, step=10)
    bridge.clock.advance(10)
    bridge.ask(bridge.bob, "cancel r99")  # so that the bridge has run
    assert not reminders_in(bridge)
    bridge.clock.advance(2 * HOUR - 2 * UNSTEADY_FOR)
    bridge.advance_until(
        lambda store: not store.reminders.rooms_due(bridge.clock.now() - 30 * DAY + HOUR), step=5
    )
    assert not contains(reminders_in(bridge)[0], saying("reminders.late"))
    bridge.clock.set_back(30 * DAY)
    bridge.simulator.settings.date_error = 0
    assert len(fired(bridge, 2 * UNSTEADY_FOR)) == 1
    assert len(fired(bridge, DAY)) == (2 if how == "daily" else 1)


@pytest.mark.simulator
def test_a_wrong_date_on_nextcloud_alone_delays_nothing(bridge):
    bridge.ask(bridge.bob, "once pills")
    bridge.simulator.settings.date_error = -DAY
    assert len(fired(bridge, 2 * HOUR)) == 1


def test_it_fires_in_its_thread_and_so_does_the_answer(bridge):
    bridge.answer_to(root := bridge.bob.start_thread(bridge.room, "Plans", "ask the report"))
    fired(bridge, 2 * HOUR)
    bridge.ask(bridge.bob, "cancel r99")
    posts = [each for each in bridge.bob.history(bridge.room) if each.text.startswith(("⏰", "Did"))]
    assert [each.thread_id for each in posts] == [root.thread_id] * 2


@pytest.mark.simulator
@pytest.mark.parametrize("in_thread", [False, True])
def test_it_fires_in_its_askers_language(bridge, in_thread):
    bridge.simulator.set_locale(bridge.bob.id, "de_DE", "Europe/Berlin")
    root = bridge.alice.start_thread(bridge.room, "Plans", "once other")
    bridge.answer_to(bridge.bob.post(bridge.room, "once Bank", thread=root.id if in_thread else None))
    [text] = [each for each in fired(bridge, 2 * HOUR) if "Bank" in each]
    assert catalogue("de").render(Message("reminders.due", id="r1", text="Bank", late="")) in text


@pytest.mark.simulator
@pytest.mark.parametrize("place", ["group", "phone"])
def test_its_asker_is_told_of_one_that_a_restore_lost(bridge, place):
    state, backup = bridge.folder / "state", bridge.folder / "backup.db"
    bridge.ask(bridge.bob, "once kept")
    with open_snapshot(state) as snapshot:
        snapshot.save(backup)
    if place == "group":
        room, request = bridge.room, bridge.bob.post(bridge.room, "once bank")
        bridge.answer_to(request)
    else:
        bridge.phone(bridge.bob.id).ask("ops", "once bank")
        room, request = bridge.bob.direct_chat(bridge.bot), None
        bridge.advance_until(lambda store: not store.posts.rooms_waiting())
    bridge.bridge.stop()
    with open_backup(backup) as opened:
        opened.restore(state)
    bridge.start()
    bridge.ask(bridge.bob, "cancel r99", room)  # so that the bridge has run
    [told] = [each for each in bridge.bob.history(room) if contains(each.text, saying("reminders.lost"))]
    assert not request or told.parent_id == request.id  # Talk notifies of a reply to one's own message


@pytest.mark.slow
@pytest.mark.simulator
def test_a_restore_repeats_nothing_revives_nothing_and_says_what_it_lost(bridge):
    state, backup = bridge.folder / "state", bridge.folder / "backup.db"
    for text in ("once bank", "daily pills", "ask report", "daily unwanted"):
        bridge.ask(bridge.bob, text)
    with open_snapshot(state) as snapshot:
        snapshot.save(backup)
    bridge.ask(bridge.bob, "cancel r4")
    bridge.ask(bridge.bob, "once over")
    assert len(fired(bridge, 2 * HOUR)) == 4
    bridge.ask(bridge.bob, "once forgotten")
    bridge.ask(bridge.bob, "forget notes")
    bridge.bridge.stop()
    with open_backup(backup) as opened:
        opened.restore(state)
    bridge.start()
    bridge.ask(bridge.bob, "cancel r99")  # so that the bridge has run
    assert len(fired(bridge)) == 4
    assert sum(contains(text, saying("reminders.lost")) for text in bridge.bot_texts()) == 1
    assert sum(text.startswith("Did report") for text in bridge.bot_texts()) == 1
    assert not bridge.bridge.call(lambda each: each.core.store.notes.of_user(bridge.bob.id))
    [again] = fired(bridge, DAY)[4:]
    assert "pills" in again


@pytest.mark.parametrize("how", ["forget", "delete"])
def test_forgetting_a_person_erases_their_reminders_and_notes(bridge, how):
    for person in (bridge.alice, bridge.bob):
        bridge.ask(person, "daily pills")
    if how == "forget":
        counts = bridge.bridge.call(lambda each: forget(each.core.store, bridge.bob.id))
        assert (counts["reminder"], counts["note"]) == (1, 1)
    else:
        bridge.nextcloud.delete_user(bridge.bob)
    sql = "SELECT user FROM reminders UNION ALL SELECT user FROM notes"
    bridge.advance_until(lambda store: [row[0] for row in store.database.rows(sql)] == [bridge.alice.id] * 2)
