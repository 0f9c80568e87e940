"""The simulator answers as Nextcloud 32 with Talk 22 did, in every recorded exchange.

Each test stages what its recording left out. Every known difference is an `ignore` here, with its reason.
"""

import json
import re

from tests.support.doubles import test_captures
from tests.support.doubles.receiver import Receiver
from tests.support.doubles.replay import CAPTURES

PAIR = ["dana", "agent-bot"]


def token_in(replay, position=0):
    return re.search(r"/v\d/\w+/(\w+)", replay.exchanges[position]["request"]["path"])[1]


def data(replay, position):
    return replay.exchanges[position]["response"]["body"]["ocs"]["data"]


def all_but(recorded, *modelled):
    return [f".{key}" for key in recorded.keys() - set(modelled)]


def test_every_capture_is_replayed():
    names = [*globals(), *vars(test_captures)]
    replayed = {name.split("_")[1] for name in names if re.match(r"test_\d", name)}
    assert replayed == {capture.name[:2] for capture in CAPTURES.iterdir()}


def test_35_reactions(replay):
    replay.room(token_in(replay))
    replay.play()


def test_36_edits_and_the_causes_of_errors(replay):
    replay.room(token_in(replay))
    replay.play(ignore=["icon-url"])  # it has the version of the room's picture


def test_37_threads(replay):
    replay.room(token_in(replay))
    replay.play()


def test_38_a_direct_chat_appears_with_its_first_message(replay):
    replay.bot.talk("GET", "/v4/room")
    replay.clock.time += 2
    replay.play(1)
    replay.play_one(query={"modifiedSince": replay.clock.time})
    replay.play(3)
    replay.play_one(query={"modifiedSince": replay.clock.time})
    replay.play()


def test_39_being_added_and_open_rooms(replay):
    replay.room(token_in(replay), members=["dana"])
    replay.play(ignore=["sessionId", "lastPing"])  # sessions are not modelled


def test_40_groups(replay):
    replay.play()


def test_41_sending_files(replay):
    replay.room(token_in(replay))
    replay.play(ignore=[f"data{key}" for key in all_but(data(replay, 7), "id", "share_type", "file_target")])


def test_42_files_that_are_refused(replay):
    token = replay.room(replay.exchanges[-1]["request"]["form"]["shareWith"])
    replay.play(len(replay.exchanges) - 2)
    replay.dana.set_read_only(token, True)
    replay.play(1)
    replay.dana.set_read_only(token, False)
    replay.simulator.settings.sharing = False
    replay.play()


def test_43_notifications(replay):
    for_display = ["Rich", "RichParameters", "link", "icon", "shouldNotify", "actions"]
    replay.play(1)
    token = replay.room(token_in(replay, 3), members=PAIR)
    replay.play(9, ignore=for_display)
    replay.play_one(ignore=[*for_display, "1.message"])  # a mention is not turned into a name
    replay.play(16, ignore=for_display)
    replay.dana.talk("DELETE", f"/v4/room/{token}")
    replay.play(1)
    replay.tokens[token_in(replay, 28)] = replay.dana.direct_chat(replay.bot)
    replay.play(ignore=for_display)


def test_44_the_owner_of_a_direct_chat_enables_a_bot(replay):
    replay.room(token_in(replay), members=PAIR)
    direct = replay.tokens[token_in(replay, 2)] = replay.dana.direct_chat(replay.bot)
    with Receiver() as receiver:
        recorded_id = data(replay, 3)[0]["id"]
        replay.ids[recorded_id] = replay.simulator.install_bot(receiver.url, "secret", reactions=True)
        replay.play(10)

    def without_ids(body):
        return json.loads(re.sub(r'(?<="id":")\d+|(?<=bot-)[0-9a-f]{40}', "", body))

    recorded = [call["request"]["body"].replace(token_in(replay, 2), direct) for call in replay.skip(6)]
    assert [without_ids(call.body) for call in receiver.calls] == list(map(without_ids, recorded))


def test_45_a_reaction_does_not_clear_the_poll_cache(replay):
    replay.simulator.settings.poll_cache = True
    replay.room(token_in(replay), last=data(replay, 0)["id"] - 1)
    replay.play()


def test_46_capabilities(replay):
    config = data(replay, 0)["capabilities"]["spreed"]["config"]
    unused = all_but(config["chat"] | config["conversations"], "max-length", "read-privacy", "can-create")
    replay.play_one(ignore=[*unused, "extendedSupport"])
    replay.play()


def test_47_the_automatic_rooms_include_a_group_room(replay):
    replay.play()


def test_48_changing_a_room_and_mistakes(replay):
    replay.room(token_in(replay))
    replay.play()
