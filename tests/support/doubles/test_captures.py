"""With `version=19` the simulator answers as Nextcloud 29 with Talk 19 did, in every recorded exchange.

Each test stages what its recording left out. Every known difference is a `skip`, an `ignore` or a `partial`
here, with its reason; the delays that follow failed logins are not modelled at all.
"""

import hmac
import json
from concurrent.futures import ThreadPoolExecutor

from tests.support.doubles.receiver import Receiver

OCS = {"OCS-APIRequest": "true"}
NO_WAIT = {"timeout": 0}  # in place of a recorded wait that ends in 304


def while_waiting(replay, action, **options):
    with ThreadPoolExecutor() as pool:
        poll = pool.submit(replay.play_one, **options)
        replay.simulator.wait_until(lambda: replay.simulator.waiting_polls("agent-bot"))
        action()
        poll.result()


def upload(replay, user, name, content):
    url = f"/remote.php/dav/files/{user.id}/{name}"
    user._session.send("PUT", url, content=content)
    return url


def test_01_an_app_password_needs_the_exact_login_name(replay):
    password = replay.simulator.add_user("Mixed.Case")
    owner = replay._server.sign_in("Mixed.Case", password)
    app_password = owner._session.ocs("GET", "/ocs/v2.php/core/getapppassword")["apppassword"]

    profile = replay.exchanges[0]["response"]["body"]["ocs"]["data"]
    replay.play_one(ignore=[f"data.{key}" for key in profile.keys() - {"id", "displayname", "display-name"}])
    replay.play_one(auth=("mixed.case", app_password))
    replay.play_one(auth=("mixed.case", password))


def test_02_capabilities(replay):
    not_about_chat = ["bruteforce", "call", "federation", "previews", "signaling", "extendedSupport"]
    not_recorded = ["files_sharing", "notifications"]
    replay.play(ignore=[*not_about_chat, *not_recorded, "has-translation-providers", "typing-privacy"])


def test_03_ask_and_reply(replay):
    replay.room("sesv63ka", last=6)
    replay.play()


def test_04_a_poll_ends_on_a_message_or_in_304(replay):
    replay.room("sesv63ka", last=15)
    replay.play(3, query=NO_WAIT)
    while_waiting(replay, lambda: replay.say(16, "wake up"))
    while_waiting(replay, lambda: replay.say(17, "wake up"))
    replay.room("55jxow4i", last=11)
    replay.play(query=NO_WAIT)


def test_05_paging(replay):
    other = replay.room("elsewhere")
    replay.room("g9tcrfcn", members=["dana", "agent-bot"])
    for number in range(1, 6):
        replay.say(19 + number, f"m{number}")
    replay.play(7)
    replay.ids[25] = replay.dana.post(other, "in another room").id
    replay.say(26, "m6")
    replay.play(2)
    replay.skip()  # a message's context is not modelled
    replay.play()


def test_06_reference_ids_are_cut_and_never_deduplicated(replay):
    replay.room("sesv63ka")
    replay.play()


def test_07_only_a_live_comment_can_be_replied_to(replay):
    replay.room("elsewhere")
    replay.say(25, "in another room")
    token = replay.room("sesv63ka")
    replay.dana.delete(token, replay.say(33, "gone"))
    replay.newest_is(35)
    replay.play()


def test_08_length_is_counted_in_code_points_after_trimming(replay):
    replay.room("nf2yd5zu")
    replay.play(4)
    replay.play(data={"message": f"  {'a' * 32000}  "})


def test_09_awkward_text(replay):
    replay.room("nf2yd5zu")
    replay.play(len(replay.exchanges) - 3)
    form = {**OCS, "Content-Type": "application/x-www-form-urlencoded"}
    replay.play_one(content=b"message=a%FFb", headers=form)
    replay.play_one()
    replay.play_one(json={"message": "as json", "silent": True})


def test_10_mentions_become_placeholders_and_ping(replay):
    token = replay.room("sesv63ka")
    replay.simulator.add_group("oncall", ["erin"])
    replay.dana.talk("POST", f"/v4/room/{token}/participants", newParticipant="oncall", source="groups")
    for exchange in replay.exchanges:
        replay.erin.post(token, "caught up")
        replay.play_one()
        room = replay.erin.talk("GET", f"/v4/room/{token}")
        flags = f"unreadMention={room['unreadMention']}, unreadMentionDirect={room['unreadMentionDirect']}"
        assert exchange["note"].endswith(flags), exchange["request"]["form"]


def test_11_silent(replay):
    replay.room("sesv63ka")
    replay.play()


def test_12_editing_your_own_message(replay):
    replay.room("sesv63ka", last=87)
    replay.play()


def test_13_a_moderator_rewrites_other_peoples_messages(replay):
    replay.dana.promote(replay.room("sesv63ka"), replay.moe)
    replay.newest_is(89)
    replay.play()


def test_14_deleting(replay):
    replay.room("sesv63ka", last=93)
    replay.play()


def test_15_reactions(replay):
    replay.room("sesv63ka")
    replay.play()


def test_16_file_shares(replay):
    token = replay.room("up2hbe57", last=104)
    upload(replay, replay.dana, "log 1.txt", b"hello log\n")
    upload(replay, replay.dana, "cap.txt", b"x")
    replay.play(7)
    replay.erin.share_file(token, "cap.txt", b"from erin")
    replay.play(ignore=["referenceId"])  # `share_file` sets one


def test_17_a_voice_message_and_its_removal(replay):
    replay.room("up2hbe57", last=108)
    url = upload(replay, replay.dana, "note.wav", bytes(1644))
    replay.play(3)
    replay.dana._session.send("DELETE", url)
    replay.play()


def test_18_polls_and_locations_can_be_staged(replay):
    replay.room("up2hbe57", last=110)
    replay.skip(2)  # creating them is not modelled
    for row in replay.exchanges[2]["response"]["body"]["ocs"]["data"]:
        replay.say(row["id"], "{object}", messageParameters=row["messageParameters"])
    replay.play(ignore=["icon-url"])


def test_19_a_guest_picks_any_name(replay):
    guest = replay.dana.guest(replay.room("m9z55qpr"), "")
    replay.newest_is(117)
    [cookie] = guest._session._http.cookies.jar
    replay.play_one(headers={**OCS, "Cookie": f"{cookie.name}={cookie.value}"}, ignore=["data.actorId"])
    replay.play(ignore=["data.0.actorId"])  # random


def test_20_read_only_lobby_and_no_permission(replay):
    token = replay.room("tmfxg5jn", last=125, name="states")
    replay.dana.set_read_only(token, True)
    replay.play(2)
    replay.dana.set_read_only(token, False)
    replay.dana.set_lobby(token, True)
    replay.play(3)
    replay.dana.set_lobby(token, False)
    replay.dana.set_may_post(token, replay.bot, False)
    replay.newest_is(129)
    replay.play()


def test_21_removal_and_deletion_do_not_interrupt_a_poll(replay):
    token = replay.room("tmfxg5jn", last=129)
    while_waiting(replay, lambda: replay.dana.remove(token, replay.bot))
    replay.play(2)
    replay.say(131, "while you were out")
    replay.dana.add(token, replay.bot)
    replay.play(1)
    while_waiting(replay, lambda: replay.dana.talk("DELETE", f"/v4/room/{token}"), query={"timeout": 1})
    replay.play()


def test_22_expired_rows_leave_an_empty_page_with_a_cursor(replay):
    expiry = f"/v4/room/{replay.room('jjftd82f')}/message-expiration"
    replay.dana.talk("POST", expiry, seconds=2)
    replay.newest_is(138)
    replay.play(1)
    replay.dana.talk("POST", expiry, seconds=0)
    replay.clock.time += 3
    replay.play()


def test_23_a_cursor_outlives_cleared_history(replay):
    replay.room("34bqpirs")
    replay.say(147, "soon gone")
    replay.play()


def test_24_creating_rooms(replay):
    replay.play(7)
    replay.token = replay.tokens["qb9fubm9"]
    replay.say(152, "mine")
    replay.play()


def test_25_the_read_marker(replay):
    replay.room("q23aht8s")
    replay.say(159, "a")
    replay.say(160, "b")
    replay.play()


def test_26_a_login_flow_is_404_until_granted(replay):
    flow = replay.play_one(ignore=["login", "token"]).json()  # random
    replay.play_one(data={"token": flow["poll"]["token"]})


def test_27_request_mistakes(replay):
    replay.dana.promote(replay.room("pzbdd76b"), replay.moe)
    replay.play(2, headers={})
    replay.play_one(headers={**OCS, "Accept": "application/json"})
    assert replay.play_one(ignore=["body"]).text.startswith('<?xml version="1.0"?>\n<ocs>\n <meta>\n')
    replay.play()


def test_28_the_room_list_shows_messages_but_not_edits_or_reactions(replay):
    dana, token = replay.dana, replay.room("qpnxpdt4", name="watch")
    replay.say(None, "earlier")
    hello = replay.say(361, "hello")
    # The release notes are one short message, not 52.
    replay.play_one(query={"modifiedSince": 0}, ignore=["1.unreadMessages", "1.lastMessage.message"])
    for change in [
        lambda: None,
        lambda: dana.post(token, "quiet", silent=True),
        lambda: dana.edit(token, hello, "edited"),
        lambda: dana.react(token, hello, "👍"),
        lambda: dana.delete(token, hello),
        lambda: dana.talk("PUT", f"/v4/room/{token}", roomName="watch2"),
        lambda: dana.remove(token, replay.bot),
        lambda: dana.add(token, replay.bot),
    ]:
        replay.clock.time += 1
        change()
        replay.play_one(query={"modifiedSince": replay.clock.time}, partial=True)  # as recorded


def test_29_a_webhook_bot_gets_signed_calls(replay):
    replay.room("swg4ezap", name="hook")
    with Receiver() as receiver:
        replay.simulator.install_bot(receiver.url, "secret")
        replay.play(4)

    for exchange, (path, headers, body) in zip(replay.skip(3), receiver.calls, strict=True):
        recorded = exchange["request"]
        id = json.loads(recorded["body"])["object"]["id"]
        assert (path, body) == ("/hook", recorded["body"].replace(id, str(replay.ids[int(id)])))
        assert set(recorded["headers"]) <= set(headers)
        signature = hmac.new(b"secret", (headers["X-Nextcloud-Talk-Random"] + body).encode(), "sha256")
        assert headers["X-Nextcloud-Talk-Signature"] == signature.hexdigest()


def test_30_an_unknown_room_is_404(replay):
    replay.room("qpnxpdt4", last=368)
    replay.play()


def test_31_eleven_wrong_passwords_block_everyone_without_a_cookie(replay):
    token = replay.room("hviug7o4", last=587)
    replay.bot.history(token)
    [cookie] = replay.bot._session._http.cookies.jar
    for exchange in replay.exchanges[:-1]:
        replay.play_one(**{"auth": ("agent-bot", "wrong")} if "wrong" in exchange["note"] else {})
    replay.play_one(headers={**OCS, "Cookie": f"{cookie.name}={cookie.value}"})
    assert replay.simulator.failed_logins == 13


def test_32_rows_are_ordered_by_timestamp_before_id(replay):
    replay.room("dmhtrj59", last=1258)
    replay.say(1261, "A: lower id, later timestamp", timestamp=replay.clock.time + 2)
    replay.say(1262, "B: higher id, earlier timestamp", timestamp=replay.clock.time + 1)
    replay.play()


def test_33_an_old_message_cannot_be_edited(replay):
    replay.room("dmhtrj59")
    replay.say(1263, "old", timestamp=replay.clock.time - 25 * 3600)
    replay.play()


def test_34_a_leading_slash_swallows_the_message(replay):
    replay.room("c3ewnayw")
    replay.say(1315, "which disk?")
    replay.play()
