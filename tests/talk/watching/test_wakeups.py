"""Wake-ups from Talk's webhook bot, and how the bridge enables that by itself."""

from talkbridge.common.clock import MINUTE
from tests.support.doubles.proxy import Answer, Hold
from tests.talk.watching.steps import (
    SECRET,
    hold_the_room_list,
    install_bot,
    match,
    ping,
    polled_rooms,
    requests,
    wake,
    without_polls,
)


def test_a_wake_up_needs_the_signature_and_only_causes_a_read(wakeable, ops):
    snag = wakeable.start_with_snag(ops.agent)
    snag.ask("restart web-1")
    assert not wake(wakeable, wakeable.room, secret="another secret")
    assert not wakeable.wait_for_health(lambda health: health).wakeups
    assert wake(wakeable, wakeable.room)
    wakeable.wait_until_caught_up()
    assert ops.ran == []


def test_while_wake_ups_arrive_no_poll_is_held_and_when_they_stop_polling_resumes(wakeable, ops):
    harness = wakeable
    snag = harness.start_with_snag(ops.agent)
    wake(harness, harness.room)
    for text in ("ends the poll", "woken"):
        question = snag.say(text)
        wake(harness, harness.room)
        assert snag.hear(question) == f"You said {text}"
        assert harness.wait_for_health(lambda health: health.wakeups and not health.polls)
    harness.clock.advance(10)
    unannounced = snag.say("unannounced")
    harness.clock.advance(10)
    assert snag.hear(unannounced) == "You said unannounced"
    harness.simulator.wait_until(lambda: harness.simulator.waiting_polls(harness.bot.id) == 1)
    assert not harness.wait_for_health(lambda health: health).wakeups


def test_a_room_where_the_bot_is_not_enabled_keeps_its_poll(wakeable, ops):
    harness = wakeable
    enabled = harness.add_room("enabled")
    snag = harness.start_with_snag(ops.agent)
    wake(harness, enabled)
    harness.clock.advance(5)
    snag.ask("unannounced")
    harness.clock.advance(6)
    harness.wait_for_health(lambda health: not health.wakeups)
    wake(harness, enabled)
    harness.moe.post(enabled, "ends its poll")
    assert harness.proxy.wait_until(lambda: polled_rooms(harness) == {harness.room})
    assert snag.ask("ping") == "You said ping"


def test_a_wake_up_that_comes_before_the_cache_is_cleared_is_enough(wakeable, ops):
    harness = wakeable
    without_polls(harness)
    harness.simulator.settings.notifications = False
    harness.start(ops.agent)
    install_bot(harness, rooms=[harness.room])
    hold_the_room_list(harness)
    assert [ping(harness, harness.room, text) for text in "ab"] == ["You said a", "You said b"]


def test_an_empty_read_after_a_wake_up_is_repeated(wakeable, ops):
    harness = wakeable
    without_polls(harness)
    harness.start(ops.agent)
    hold_the_room_list(harness)
    question = harness.alice.post(harness.room, "ping", silent=True)
    harness.proxy.fail(Answer(304), path="lookIntoFuture=1")
    wake(harness, harness.room)
    assert harness.answer_to(question, harness.alice, harness.room).text == "You said ping"


def enabled_in(person, room):
    return {bot["name"] for bot in person.talk("GET", f"/v1/bot/{room}") if bot["state"]}


def test_the_bot_is_enabled_once_in_each_direct_chat_and_nowhere_that_it_may_not_be(wakeable, ops):
    harness = wakeable
    match(harness, "direct")
    harness.start(ops.agent)
    install_bot(harness, "someone else's")
    bot = install_bot(harness)
    chat = harness.alice.direct_chat(harness.bot)
    ping(harness, chat)
    harness.wait_for_store(lambda store: store.fact("webhook bot"))
    assert (enabled_in(harness.alice, chat), enabled_in(harness.moe, harness.room)) == ({"talkbridge"}, set())
    ping(harness, chat)
    harness.wait_for_health(lambda health: health.wakeups)

    harness.alice.talk("DELETE", f"/v1/bot/{chat}/{bot}")
    harness.bridge.stop()
    harness.start()
    assert ping(harness, chat) == "You said ping"
    assert enabled_in(harness.alice, chat) == set()


def test_of_two_bots_with_the_usual_name_neither_is_enabled_until_one_has_the_accounts_name(wakeable, ops):
    harness = wakeable
    match(harness, "direct")
    harness.start(ops.agent)
    install_bot(harness), install_bot(harness)
    chat = harness.alice.direct_chat(harness.bot)
    ping(harness, chat)
    harness.simulator.wait_until(lambda: requests(harness, "bots"))
    install_bot(harness, harness.bot.id)
    harness.advance_until(lambda store: store.fact("webhook bot"), step=MINUTE)
    assert enabled_in(harness.alice, chat) == {harness.bot.id}


def test_a_bot_that_was_turned_off_stays_off_after_a_stop_half_way(wakeable, ops):
    harness = wakeable
    match(harness, "direct")
    people = {person.direct_chat(harness.bot): person for person in (harness.alice, harness.bob)}
    for chat, person in people.items():
        person.post(chat, "long ago")
    harness.start(ops.agent)
    harness.simulator.wait_until(lambda: requests(harness, "bots"))
    url = harness.api_url
    harness.bridge.stop()
    bot = harness.simulator.install_bot(f"{url}/talk/wake", SECRET, "talkbridge")
    held = {chat: harness.proxy.fail(Hold(), method="POST", path=f"/v1/bot/{chat}/") for chat in people}
    harness.start()
    harness.proxy.wait_until(lambda: any(rule.hits for rule in held.values()))
    first, second = sorted(held, key=lambda chat: -held[chat].hits)
    held[first].release()
    held[second].wait()
    people[first].talk("DELETE", f"/v1/bot/{first}/{bot}")
    harness.bridge.stop()
    harness.start()
    harness.wait_for_store(lambda store: second in (store.fact("webhook bot") or {"rooms": ()})["rooms"])
    assert enabled_in(people[first], first) == set()
