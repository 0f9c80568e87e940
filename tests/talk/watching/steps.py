"""The steps that the tests of watching share. Each takes a harness on the simulator."""

import hashlib
import hmac
import json
from contextlib import suppress

from tests.support.doubles.proxy import Hold

SECRET = "a wake-up secret that is at least forty characters long"


def add_rooms(harness, count):
    """Listed rooms."""
    tokens = make_rooms(harness, count)
    harness.config["rooms"] |= {token: {"token": token, "agent": "ops"} for token in tokens}
    return tokens


def make_rooms(harness, count):
    members = [harness.moe.id, harness.alice.id, harness.bob.id, harness.bot.id]
    return [harness.simulator.add_room(f"room {index}", members) for index in range(count)]


def match(harness, kind):
    harness.config["rooms"][kind] = {"match": kind, "agent": "ops", "respond": "always"}


def without_polls(harness):
    harness.config["nextcloud"]["max_long_polls"] = 0


def requests(harness, kind):
    return harness.simulator.request_count(harness.bot.id, kind)


def reads_onward(harness):
    """Without the sweep's, which look back, and come whenever a wait has moved the clock far enough."""
    return sum("lookIntoFuture=1" in call.path for call in harness.proxy.calls)


def pass_time(harness, until, step=1):
    """Move the clock on in steps, with a moment for the bridge after each, until something holds."""
    for _ in range(100):
        harness.clock.advance(step)
        with suppress(AssertionError):
            return harness.simulator.wait_until(until, timeout=0.2)
    raise AssertionError(f"it did not happen within {100 * step} s")


def wait_for_more(harness, kind, count=1, step=1):
    for _ in range(count):
        before = requests(harness, kind)
        pass_time(harness, lambda before=before: requests(harness, kind) > before, step)
        if kind == "rooms":  # a step of the clock during a list would count as its cost, and slow the next
            harness.bridge.wait_until(has_finished_listing)


def has_finished_listing(bridge):
    room_list = bridge.talk._watcher.room_list
    return room_list.listed_at >= room_list._timer.started_at


def come_to_rest(harness):
    """Return once every room has been read, and has its notifications on."""

    def is_at_rest(bridge):
        watcher = bridge.talk._watcher
        is_set_up = watcher._subscriptions.are_complete and not watcher.room_list._is_wanted
        return is_set_up and not any(reader.is_behind for reader in watcher.readers.all)

    harness.bridge.wait_until(is_at_rest)


def watcher_of(harness):
    return harness.bridge.bridge.talk._watcher


def hold_the_room_list(harness):
    """From now on, nothing can be found through it."""
    come_to_rest(harness)
    return harness.proxy.fail(Hold(), path="/v4/room?", times=None)


def ping(harness, room, text="ping", **how):
    """The text of the answer that alice gets in this room."""
    return harness.ask(harness.alice, text, room, **how).text


def polled_rooms(harness):
    waiting = [call for call in harness.proxy.calls if "timeout=30" in call.path and call.status is None]
    return {call.path.partition("/chat/")[2].partition("?")[0] for call in waiting}


def wake(harness, token, secret=SECRET):
    body = json.dumps({"target": {"id": token}, "object": {"content": "go 1"}}).encode()
    signature = hmac.new(secret.encode(), b"random" + body, hashlib.sha256).hexdigest()
    return harness.bridge.call(lambda bridge: bridge.talk.wake("random", signature, body))


def install_bot(harness, name="talkbridge", **how):
    url = harness.bridge.call(lambda bridge: bridge.api.url)
    return harness.simulator.install_bot(f"{url}/talk/wake", SECRET, name, **how)
