"""Wake-ups from Talk's webhook bot, and how the bridge enables that by itself."""

from talkbridge.common.clock import MINUTE
from tests.support.doubles.proxy import Answer, Hold
from tests.talk.watching.watched import (
    SECRET,
    answer_to,
    ask,
    hold_the_room_list,
    install_bot,
    match,
    pass_time,
    polled_rooms,
    requests,
    wake,
    without_polls,
)


def test_a_wake_up_needs_the_signature_and_only_causes_a_read(wakeable, ops):
    snag = wakeable.start(ops.agent)
    snag.ask("restart web-1")
    assert not wake(wakeable, wakeable.room, secret="another secret")
    assert not wakeable.wait_for_health(lambda health: health).wakeups
    assert wake(wakeable, wakeable.room)
    wakeable.settle()
    assert ops.ran == []


def test_while_wake_ups_arrive_no_poll_is_held_and_when_they_stop_polling_resumes(wakeable, ops):
    sim = wakeable
    snag = sim.start(ops.agent)
    wake(sim, sim.room)
    for text in ("ends the poll", "woken"):
        question = snag.say(text)
        wake(sim, sim.room)
        assert snag.hear(question) == f"You said {text}"
        assert sim.wait_for_health(lambda health: health.wakeups and not health.polls)
    sim.clock.advance(10)
    unannounced = snag.say("unannounced")
    sim.clock.advance(10)
    assert snag.hear(unannounced) == "You said unannounced"
    sim.simulator.wait_until(lambda: sim.simulator.waiting_polls(sim.bot.id) == 1)
    assert not sim.wait_for_health(lambda health: health).wakeups


def test_a_room_where_the_bot_is_not_enabled_keeps_its_poll(wakeable, ops):
    sim = wakeable
    enabled = sim.add_room("enabled")
    snag = sim.start(ops.agent)
    wake(sim, enabled)
    sim.clock.advance(5)
    snag.ask("unannounced")
    sim.clock.advance(6)
    sim.wait_for_health(lambda health: not health.wakeups)
    wake(sim, enabled)
    sim.moe.post(enabled, "ends its poll")
    assert sim.proxy.wait_until(lambda: polled_rooms(sim) == {sim.room})
    assert snag.ask("ping") == "You said ping"


def test_a_wake_up_that_comes_before_the_cache_is_cleared_is_enough(wakeable, ops):
    sim = wakeable
    without_polls(sim)
    sim.simulator.settings.notifications = False
    sim.start(ops.agent)
    install_bot(sim, rooms=[sim.room])
    hold_the_room_list(sim)
    assert [ask(sim, sim.room, text) for text in "ab"] == ["You said a", "You said b"]


def test_an_empty_read_after_a_wake_up_is_repeated(wakeable, ops):
    sim = wakeable
    without_polls(sim)
    sim.start(ops.agent)
    hold_the_room_list(sim)
    question = sim.alice.post(sim.room, "ping", silent=True)
    sim.proxy.fail(Answer(304), path="lookIntoFuture=1")
    wake(sim, sim.room)
    assert answer_to(sim, question, sim.room) == "You said ping"


def enabled_in(person, room):
    return {bot["name"] for bot in person.talk("GET", f"/v1/bot/{room}") if bot["state"]}


def test_the_bot_is_enabled_once_in_each_direct_chat_and_nowhere_that_it_may_not_be(wakeable, ops):
    sim = wakeable
    match(sim, "direct")
    sim.start(ops.agent)
    install_bot(sim, "someone else's")
    bot = install_bot(sim)
    chat = sim.alice.direct_chat(sim.bot)
    ask(sim, chat)
    sim.wait_for_store(lambda store: store.fact("webhook bot"))
    assert (enabled_in(sim.alice, chat), enabled_in(sim.moe, sim.room)) == ({"talkbridge"}, set())
    ask(sim, chat)
    sim.wait_for_health(lambda health: health.wakeups)

    sim.alice.talk("DELETE", f"/v1/bot/{chat}/{bot}")
    sim.bridge.stop()
    sim.start()
    assert ask(sim, chat) == "You said ping"
    assert enabled_in(sim.alice, chat) == set()


def test_of_two_bots_with_the_usual_name_neither_is_enabled_until_one_has_the_accounts_name(wakeable, ops):
    sim = wakeable
    match(sim, "direct")
    sim.start(ops.agent)
    install_bot(sim), install_bot(sim)
    chat = sim.alice.direct_chat(sim.bot)
    ask(sim, chat)
    sim.simulator.wait_until(lambda: requests(sim, "bots"))
    install_bot(sim, sim.bot.id)
    pass_time(sim, lambda: requests(sim, "bots") >= 3, step=MINUTE)
    sim.wait_for_store(lambda store: store.fact("webhook bot"))
    assert enabled_in(sim.alice, chat) == {sim.bot.id}


def test_a_bot_that_was_turned_off_stays_off_after_a_stop_half_way(wakeable, ops):
    sim = wakeable
    match(sim, "direct")
    people = {person.direct_chat(sim.bot): person for person in (sim.alice, sim.bob)}
    for chat, person in people.items():
        person.post(chat, "long ago")
    sim.start(ops.agent)
    sim.simulator.wait_until(lambda: requests(sim, "bots"))
    url = sim.bridge.bridge.api.url
    sim.bridge.stop()
    bot = sim.simulator.install_bot(f"{url}/talk/wake", SECRET, "talkbridge")
    held = {chat: sim.proxy.fail(Hold(), method="POST", path=f"/v1/bot/{chat}/") for chat in people}
    sim.start()
    sim.proxy.wait_until(lambda: any(rule.hits for rule in held.values()))
    first, second = sorted(held, key=lambda chat: -held[chat].hits)
    held[first].release()
    held[second].wait()
    people[first].talk("DELETE", f"/v1/bot/{first}/{bot}")
    sim.bridge.stop()
    sim.start()
    sim.wait_for_store(lambda store: second in (store.fact("webhook bot") or {"rooms": ()})["rooms"])
    assert enabled_in(people[first], first) == set()
