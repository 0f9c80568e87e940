"""The config as people really save it gives the same result, or a message that names the cause."""

import sys

import pytest

from talkbridge.config import ConfigError, find_config, load_config
from tests.support.loading import load_agents

CLEAN = """\
nextcloud:
  url: https://cloud.example.com
  user: ops-bot
  app_password_file: app-password
agents:
  ops:
    handler: my_agents:ops
    users: [bob]
    approvers: [alice]
    timeout: 600
rooms:
  ops:
    token: "01234567"
    agent: ops
"""

AGENTS = """\
from pathlib import Path
from pydantic import BaseModel, SecretStr
from talkbridge import Action, Agent

class Options(BaseModel):
    api_key: SecretStr | None = None
    limit: int = 1
    folder: Path | None = None
    logs: list[Path] = []

class Restart(Action):
    summary = "restart it"
    def check(self): ...
    def run(self): ...

def plain(request): ...
def deaf(): ...

ops = Agent(plain, actions=[Restart], options=Options)
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "app-password").write_text("hunter2")
    (tmp_path / "my_agents.py").write_text(AGENTS)

    def load(text=CLEAN, encoding="utf-8"):
        path = tmp_path / "talkbridge.yaml"
        path.write_bytes(text.encode(encoding))
        return load_config(path)

    yield load
    sys.modules.pop("my_agents", None)


def changed(old, new):
    assert old in CLEAN
    return CLEAN.replace(old, new)


def with_options(text):
    return changed("    timeout: 600\n", f"    options: {text}\n")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8-sig"),
        (CLEAN, "utf-16"),
        (CLEAN.replace("\n", "\r\n"), "utf-8"),
        (CLEAN.replace("\n", "  \n").rstrip(), "utf-8"),
        (changed('"01234567"', "01234567"), "utf-8"),
        (changed('"01234567"', "https://cloud.example.com/index.php/call/01234567#message_5"), "utf-8"),
        (changed(".com", ".com/"), "utf-8"),
        (changed(".com", ".com/index.php/apps/spreed/"), "utf-8"),
        (changed(".com", ".com/settings/user/security"), "utf-8"),
        (changed(".com", ".com/remote.php/dav/files/ops-bot/"), "utf-8"),
        (f"---\n{CLEAN}---\n# the end\n", "utf-8"),
        (f"{CLEAN}...\n", "utf-8"),
        ("x-team: &team {users: [bob], timeout: 5}\n" + changed("users: [bob]", "<<: *team"), "utf-8"),
        (changed("users: [bob]", "<<: [{<<: {users: bob}}, {users: eve}]"), "utf-8"),
        (changed("[alice]", "alice"), "utf-8"),
        (changed("[alice]", "\n      - alice"), "utf-8"),
        (changed("600", "10m"), "utf-8"),
        (CLEAN + "schedules:\n  # none yet\n", "utf-8"),
    ],
)
def test_forms_that_people_save_give_the_same_config(load, text, encoding):
    assert load(text, encoding).model_dump() == load().model_dump()


@pytest.mark.parametrize("token", ["12345678", "1e345678", "0x123456", "true"])
def test_a_token_that_looks_like_something_else_stays_text(load, token):
    assert load(changed('"01234567"', token)).rooms["ops"].token == token


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("", ":1: the file has no `key: value` lines"),
        (changed("approvers", "aprovers"), ":9: agents.ops.aprovers: unknown key; did you mean `approvers`?"),
        (changed("rooms", "room"), ":11: room: unknown key; did you mean `rooms`?"),
        (
            changed("  user: ops-bot\n", ""),
            ":1: nextcloud.user: is missing: add the bot account's login name",
        ),
        (changed("  user:", "\tuser:"), ":3: YAML does not allow a tab here: use spaces"),
        (changed("  user: ops-bot", "  user: a\n  user: b"), ":4: this key is already set above"),
        (changed("_file: app-password", ": hunter2: x"), ":4: not valid YAML"),
        (changed("_file: app-password", ": [hunter2]"), ":4: nextcloud.app_password: needs one value"),
        (changed("app-password", "hunter2"), ":4: nextcloud.app_password_file: cannot read the file"),
        (changed("  app_password_file: app-password\n", ""), "TALKBRIDGE_NEXTCLOUD__APP_PASSWORD"),
        (changed("https://", "http://"), ":2: nextcloud.url: plain http would send the app password"),
        (changed("https://", ""), ":2: nextcloud.url: write the server's full address"),
        (changed("https://", "https://bot:hunter2@"), ":2: nextcloud.url: take the login out"),
        (changed("600", "soon"), ":10: agents.ops.timeout: write a number of seconds"),
        (changed(" [alice]", ""), ":9: agents.ops.approvers: is empty: give a list"),
        (changed("[alice]", "everyone"), ":9: agents.ops.approvers: cannot be everyone"),
        (changed("[bob]", "[ops-bot]"), ":8: agents.ops.users: ops-bot is the bridge's own account"),
        (changed("rooms:\n  ops", "rooms:\n  Ops"), ":12: rooms.Ops: a name takes small letters"),
        (changed('"01234567"', "Ops Room"), ":13: rooms.ops.token: give the room's link"),
        (changed("agent: ops", "agent: opps"), ":14: rooms.ops.agent: no such agent; did you mean `ops`?"),
        (CLEAN + "    approvers: [bob]\n", ":15: rooms.ops.approvers: a room can only narrow"),
        (CLEAN + "  b: {token: 01234567, agent: ops}\n", ":15: rooms.b.token: room `ops` has the same token"),
        (
            CLEAN + "schedules:\n  a: {room: ops, cron: daily, timezone: UTC, text: x}\n",
            "a.cron: wrong number",
        ),
        (
            CLEAN + "schedules:\n  a: {room: ops, cron: 0 7 * * *, timezone: Mars, text: x}\n",
            "not a time zone",
        ),
        (
            CLEAN + "api:\nwebhooks:\n  a: {kind: capture, agent: ops, user: bob}\n",
            "webhooks.a.secret: is missing",
        ),
        (
            CLEAN + "api:\nwebhooks:\n  a: {kind: capture, agent: ops, user: eve}\n",
            "eve may not ask this agent",
        ),
        (CLEAN + "schedules:\n  a:\n    cron: @daily\n", ":17: YAML needs quotes around a value that starts"),
        (CLEAN + "schedules:\n  a:\n    cron: */5 * * * *\n", ":17: no `&name` above matches this `*`"),
        (CLEAN + "schedules:\n  a:\n    cron: * * * * *\n", ":17: no `&name` above matches this `*`"),
        (CLEAN + "schedules:\n  a: {cron: '@reboot'}\n", ":16: schedules.a.cron: choose from @hourly"),
        (changed("600", "soon") + "---\n", ":10: agents.ops.timeout: write a number"),
        (CLEAN + "---\napi:\n", ":16: a `---` above this line starts a second document"),
        ("x-a: &a\n  timeout: soon\n" + changed("timeout: 600", "<<: *a"), ":2: agents.ops.timeout: write"),
        ("x-a: &a {timeout: 5}\n" + changed("600", "soon\n    <<: *a"), ":11: agents.ops.timeout: write"),
        (changed("timeout: 600", "<<: team"), ":10: `<<` merges keys"),
        (changed("timeout: 600", "options: &a {<<: *a}"), "an anchor is used inside itself"),
        (changed("app-password", "{{ hunter2 }}"), ":4: YAML reads these brackets as keys"),
        (changed("[alice]", "\n      - alice\n      - [carol]"), ":11: agents.ops.approvers.1: needs one"),
        (f"```yaml\n{CLEAN}```\n", ":1: YAML does not allow a backtick here"),
        (changed("user: ", "user:\u00a0"), "has a no-break space"),
        (
            CLEAN + "api:\nwebhooks:\n  a: {kind: command, agent: ops, user: bob, secret: whsec_hunter2}",
            "base64",
        ),
        (CLEAN + "api: {ntfy_url: 'http://ntfy:80800/hunter2'}", ":15: api.ntfy_url: write a full address"),
        (CLEAN + "_env_file: x\n", ":15: _env_file: unknown key"),
        (changed(":ops", ":opps"), "has no `opps`; did you mean `ops`?"),
        (changed("my_agents", "their_agents"), "no module their_agents: put their_agents.py in"),
        (changed(":ops", ":deaf"), "a handler must be a callable that takes one argument"),
        (changed("    approvers: [alice]\n", ""), ":6: agents.ops.approvers: is missing, and this agent has"),
        (with_options("{limt: 2}"), ":10: agents.ops.options.limt: unknown key; did you mean `limit`?"),
        (with_options("{limit: hunter2}"), ":10: agents.ops.options.limit: should be a valid integer"),
        (with_options("{api_key:hunter2}"), "agents.ops.options.api_key: unknown key; put a space after"),
        (with_options("{a: b}").replace(":ops", ":plain"), "this agent takes no options"),
    ],
    ids=lambda value: value if "\n" not in value else "",
)
def test_an_error_names_the_file_the_line_the_key_and_the_fix_but_no_secret(load, tmp_path, text, problem):
    with pytest.raises(ConfigError) as raised:
        load_agents(load(text))
    assert str(raised.value).startswith(f"{tmp_path}/talkbridge.yaml:")
    assert problem in str(raised.value)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("page", ["", "/", "/apps/files/files/12", "/index.php/apps/calendar"])
def test_an_install_in_a_folder_called_apps_keeps_its_path(load, page):
    config = load(changed(".com", f".com/apps/nextcloud{page}"))
    assert config.nextcloud.url == "https://cloud.example.com/apps/nextcloud"


@pytest.mark.parametrize(
    ("typed", "read"),
    [
        ("@daily", "0 0 * * *"),
        ("@Weekly", "0 0 * * 0"),
        ("0 7 * * fri-sun", "0 7 * * 5,6,0"),
        ("0 7 * * Mon-Sun", "0 7 * * 1,2,3,4,5,6,0"),
        ("0 7 * * wed,6-1", "0 7 * * wed,6,0,1"),
        ("0 7 * * mon-sun/2", "0 7 * * 1,3,5,0"),
        ("0 7 * * Mon-Fri", "0 7 * * Mon-Fri"),
    ],
)
def test_cron_takes_nicknames_and_ranges_across_sunday(load, typed, read):
    config = load(CLEAN + f"schedules:\n  a: {{room: ops, cron: '{typed}', timezone: UTC, text: x}}\n")
    assert config.schedules["a"].cron == read


def test_an_agent_that_cannot_be_imported_is_shown_with_its_line(load, tmp_path):
    (tmp_path / "my_agents.py").write_text("\nimport missing_library\n")
    with pytest.raises(ConfigError, match=r"my_agents\.py:2: ModuleNotFoundError: .*missing_library"):
        load_agents(load())


@pytest.mark.parametrize(
    "url", ["http://127.0.0.1:8080", "http://localhost", "http://nas\n  allow_http: true"]
)
def test_plain_http_is_allowed_on_loopback_or_when_asked_for(load, url):
    assert load(changed("https://cloud.example.com", url)).nextcloud.url == url.split()[0]


@pytest.mark.parametrize("saved", [b"hunter2\n", b"hunter2\r\n", b"\xef\xbb\xbfhunter2", b" hunter2 \n\n"])
def test_a_password_file_may_be_saved_by_any_editor(load, tmp_path, saved):
    (tmp_path / "app-password").write_bytes(saved)
    assert load().nextcloud.app_password.get_secret_value() == "hunter2"


def test_the_environment_wins_over_a_credential_and_both_over_the_file(load, tmp_path, monkeypatch):
    def secrets():
        config = load(with_options("{api_key_file: app-password}"))
        key = load_agents(config)["ops"].options.api_key
        return config.nextcloud.app_password.get_secret_value(), key.get_secret_value()

    assert secrets() == ("hunter2", "hunter2")
    credentials = tmp_path / "credentials"
    credentials.mkdir()
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(credentials))
    for name in ("nextcloud__app_password", "agents__ops__options__api_key"):
        (credentials / name).write_text("0123\n")
    assert secrets() == ("0123", "0123")
    for name in ("NEXTCLOUD__APP_PASSWORD", "AGENTS__OPS__OPTIONS__API_KEY"):
        monkeypatch.setenv(f"TALKBRIDGE_{name}", "4567")
    assert secrets() == ("4567", "4567")


def test_paths_start_at_the_configs_folder(load, tmp_path):
    assert load().state_dir == tmp_path / "state"


def test_options_follow_the_same_rules_for_paths_and_lists(load, tmp_path, monkeypatch):
    def options():
        return load_agents(load(with_options("{folder: data, logs: a.log}")))["ops"].options

    assert (options().folder, options().logs) == (tmp_path / "data", [tmp_path / "a.log"])
    monkeypatch.setenv("TALKBRIDGE_AGENTS__OPS__OPTIONS__LOGS", "/a, /b")
    assert list(map(str, options().logs)) == ["/a", "/b"]
    monkeypatch.setenv("TALKBRIDGE_AGENTS__OPS__OPTIONS__LIMIT", "many")
    with pytest.raises(ConfigError, match=r"^\$TALKBRIDGE_AGENTS__OPS__OPTIONS__LIMIT: "):
        options()


def test_an_agent_file_named_like_another_module_is_explained(load, tmp_path):
    (tmp_path / "email.py").write_text(AGENTS)
    with pytest.raises(ConfigError, match="another module is already called email: rename"):
        load_agents(load(changed("my_agents", "email")))


def test_the_config_is_found_by_flag_then_environment_then_folder(load, tmp_path, monkeypatch):
    load()
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("TALKBRIDGE_CONFIG", raising=False)
    assert str(find_config()) == "talkbridge.yaml"
    monkeypatch.setenv("TALKBRIDGE_CONFIG", "named.yaml")
    assert (str(find_config()), find_config(tmp_path)) == ("named.yaml", tmp_path)


def test_a_list_or_an_address_may_come_from_the_environment(load, monkeypatch):
    monkeypatch.setenv("TALKBRIDGE_API__LISTEN", "127.0.0.1:9000")
    monkeypatch.setenv("TALKBRIDGE_AGENTS__OPS__USERS", "bob, carol")
    config = load()
    assert (config.api.listen.port, config.agents["ops"].users) == (9000, ("bob", "carol"))


def test_a_variable_reaches_a_key_with_dashes_or_capitals(load, monkeypatch):
    monkeypatch.setenv("TALKBRIDGE_AGENTS__MY_OPS__OPTIONS__ENV__GITHUB_TOKEN", "new")
    agent = "{handler: my_agents:ops, users: bob, options: {env: {GITHUB_TOKEN: old}}}"
    config = load(changed("agents:\n", f"agents:\n  my-ops: {agent}\n"))
    assert config.agents["my-ops"].options == {"env": {"GITHUB_TOKEN": "new"}}


def test_secrets_that_the_file_has_no_use_for_are_ignored(load, tmp_path, monkeypatch):
    clean = load().model_dump()
    (credentials := tmp_path / "credentials").mkdir()
    (credentials / "webhooks__gone__secret").write_text("left over")
    (credentials / "client.p12").write_bytes(b"\x30\x82\xff\xfe")
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(credentials))
    monkeypatch.setenv("TALKBRIDGE_AGENTS__GONE__OPTIONS__API_KEY", "left over")
    assert load().model_dump() == clean


def test_a_password_in_a_malformed_address_is_not_quoted(load):
    with pytest.raises(ConfigError, match="full address") as raised:
        load(changed("https://", "https://bot:Hunter2#@"))
    assert "Hunter2" not in str(raised.value)


@pytest.mark.parametrize("blank", ["", "~", "null"])
@pytest.mark.parametrize("line", ["state_dir: {}\nrooms:", "    refusal: {}\nrooms:"])
def test_a_blank_is_not_taken_for_a_folder_or_a_message(load, line, blank):
    with pytest.raises(ConfigError, match="is empty: give it a value, or remove the line"):
        load(changed("rooms:", line.format(blank)))
