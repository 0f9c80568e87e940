"""Rooms, people and webhooks: what may be combined, and the one error for each thing that may not."""

import pytest

from talkbridge.config import ConfigError, load_config

NEXTCLOUD = "nextcloud: {url: https://cloud.example.com, user: bot, app_password: hunter2}"
OPS = "ops: {token: a1b2c3d4, agent: ops}"
DIRECT = "direct: {match: direct, agent: ops}"


@pytest.fixture
def load(tmp_path):
    """Each part has a line of its own: the agent is on 4, rooms on 6, webhooks on 7 and schedules on 8."""

    def load(
        agent="users: [bob], approvers: [alice]", rooms=OPS, webhook="", schedule="", nextcloud=NEXTCLOUD
    ):
        path = tmp_path / "talkbridge.yaml"
        path.write_text(
            f"{nextcloud}\napi:\nagents:\n"
            f"  ops: {{handler: 'a:b', {agent}}}\n"
            "  other: {handler: 'a:b', users: everyone}\n"
            f"rooms: {{{rooms}}}\n"
            f"webhooks: {webhook and f'{{hook: {{secret: hunter2, {webhook}}}}}'}\n"
            f"schedules: {schedule and f'{{daily: {{cron: 0 7 * * *, timezone: UTC, {schedule}}}}}'}\n"
        )
        return load_config(path)

    return load


@pytest.mark.parametrize(
    ("keys", "style", "respond"),
    [
        ("token: a1b2c3d4", "snag", "always"),
        ("match: direct", "chat", "always"),
        ("match: group", "chat", "mention"),
        ("match: group, style: snag, respond: always", "snag", "always"),
        ("token: a1b2c3d4, style: chat, respond: mention", "chat", "mention"),
    ],
)
def test_a_rooms_defaults_follow_from_how_it_is_named(load, keys, style, respond):
    room = load(rooms=f"a: {{agent: ops, {keys}}}").rooms["a"]
    assert (room.style, room.respond) == (style, respond)


@pytest.mark.parametrize(
    "users",
    [
        "[group:IT staff]",
        "[group: IT staff]",
        "['group: IT staff']",
        "[Group:IT staff]",
        "group:IT staff",
        "{group: IT staff}",
    ],
)
def test_a_group_may_be_typed_with_or_without_a_space(load, users):
    config = load(
        f"users: {users}, approvers: {users}",
        f"a: {{match: group, agent: ops, users: {users}, approvers: {users}}}",
    )
    agent, room = config.agents["ops"], config.rooms["a"]
    assert agent.users == agent.approvers == room.users == room.approvers == ("group:IT staff",)


@pytest.mark.parametrize(
    "parts",
    [
        {"agent": "users: [group:staff]", "rooms": "a: {token: a1b2, agent: ops, users: [eve, group:it]}"},
        {"agent": "users: [], approvers: group:it", "rooms": "a: {token: a1b2, agent: ops, approvers: eve}"},
        {"rooms": "a: {token: a1b2, agent: ops, users: group:staff, approvers: group:it}"},
        {"agent": "users: [group:staff]", "webhook": "kind: capture, agent: ops, user: eve, room: ops"},
        {
            "rooms": "a: {token: a1b2, agent: ops, users: []}",
            "webhook": "kind: capture, agent: ops, user: alice, room: a",
        },
        {"agent": "users: bob, approval_room: a", "rooms": "a: {token: a1b2, agent: other}"},
        {"rooms": f"{OPS}, {DIRECT}, invited: {{match: group, agent: other}}"},
        {"webhook": "kind: alertmanager, room: ops"},
        {"webhook": "kind: uptime-kuma, room: ops"},
        {"webhook": "kind: json, room: ops, agent: ops"},
    ],
    ids=str,
)
def test_what_could_work_is_accepted(load, parts):
    assert list(load(**parts).agents) == ["ops", "other"]


@pytest.mark.parametrize(
    ("parts", "problem"),
    [
        ({"rooms": "a: {agent: ops}"}, "6: rooms.a.token: is missing: add the room's link, or `match"),
        ({"rooms": "a: {token: a1b2, match: group, agent: ops}"}, "6: rooms.a.match: a room has `token` or"),
        ({"rooms": "a: {match: all, agent: ops}"}, "6: rooms.a.match: should be 'direct' or 'group'"),
        ({"rooms": f"{DIRECT}, b: {{match: direct, agent: other}}"}, "6: rooms.b.match: room `direct` has"),
        (
            {
                "rooms": f"{OPS}, b: {{token: a1b2c3d4, agent: other}}",
                "webhook": "kind: capture, agent: ops, user: bob, room: ops",
            },
            "6: rooms.b.token: room `ops` has the same token",
        ),
        ({"rooms": DIRECT, "schedule": "room: direct, text: x"}, "8: schedules.daily.room: `direct` has"),
        ({"rooms": DIRECT, "webhook": "kind: alertmanager, room: direct"}, "7: webhooks.hook.room: `direct`"),
        ({"rooms": DIRECT, "agent": "users: bob, approval_room: direct"}, "4: agents.ops.approval_room: `di"),
        ({"agent": "users: bob, approval_room: opps"}, "4: agents.ops.approval_room: no such room; did you"),
        (
            {"agent": "users: [group:it]", "nextcloud": "", "rooms": ""},
            "4: agents.ops.users: groups are read",
        ),
        ({"agent": "users: ['group:']"}, "4: agents.ops.users: write each entry as a user id or as group:"),
        ({"agent": "users: [groups:it]"}, "4: agents.ops.users: write each entry"),
        ({"agent": "users: [team: it]"}, "4: agents.ops.users: write each entry"),
        (
            {"agent": "users: group:it", "rooms": "a: {token: a1b2, agent: ops, users: everyone}"},
            "6: rooms.a.users: a room can only narrow",
        ),
        (
            {"agent": "users: group:it", "rooms": "a: {token: a1b2, agent: ops, approvers: group:it}"},
            "6: rooms.a.approvers: a room can only narrow",
        ),
        ({"rooms": "a: {token: a1b2, agent: ops, approvers: everyone}"}, "6: rooms.a.approvers: cannot be"),
        ({"webhook": "kind: alertmanager"}, "7: webhooks.hook.room: is missing: add the name of a room"),
        ({"webhook": "kind: json, room: ops"}, "7: webhooks.hook.agent: is missing: add the name of"),
        ({"webhook": "kind: json, room: ops, agent: other"}, "7: webhooks.hook.room: that room is ops's"),
        ({"webhook": "kind: uptime-kuma, room: ops, user: bob"}, "7: webhooks.hook.user: a webhook of kind"),
        ({"webhook": "kind: command, agent: ops"}, "7: webhooks.hook.user: is missing: add the user id"),
        ({"webhook": "kind: capture, user: bob"}, "7: webhooks.hook.agent: is missing"),
        (
            {"webhook": "kind: capture, agent: ops, user: group:it"},
            "7: webhooks.hook.user: a webhook acts as",
        ),
        (
            {
                "rooms": "a: {token: a1b2, agent: ops, users: []}",
                "webhook": "kind: capture, agent: ops, user: bob, room: a",
            },
            "7: webhooks.hook.user: bob may not ask in that room",
        ),
        (
            {"agent": "users: bob, transcribe: {base_url: http://localhost, model: m, api_key_file: gone}"},
            "4: agents.ops.transcribe.api_key_file: cannot read the file",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_one_mistake_gives_one_error(load, tmp_path, parts, problem):
    with pytest.raises(ConfigError) as raised:
        load(**parts)
    [line] = str(raised.value).splitlines()
    assert line.startswith(f"{tmp_path}/talkbridge.yaml:{problem}")


def test_the_transcription_key_is_read_like_any_secret(load, tmp_path, monkeypatch):
    def key():
        config = load("users: bob, transcribe: {base_url: http://localhost, model: m, api_key_file: key}")
        return config.agents["ops"].transcribe.api_key.get_secret_value()

    (tmp_path / "key").write_text("from-file\n")
    assert key() == "from-file"
    monkeypatch.setenv("TALKBRIDGE_AGENTS__OPS__TRANSCRIBE__API_KEY", "from-variable")
    assert key() == "from-variable"
