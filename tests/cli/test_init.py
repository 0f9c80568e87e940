import getpass
import os
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from talkbridge._simulator.nextcloud import HttpError
from talkbridge.cli import service
from talkbridge.config import load_config
from talkbridge.daemon.thread import BridgeThread
from talkbridge.talk.setup import login
from tests.agents.models.endpoint import Endpoint, Raw, says
from tests.support.doubles.snag import Snag


@pytest.fixture
def init(cli):
    """Runs init with the bot's app password piped in."""

    def run(stage, *flags, password=None):
        account = ["--url", stage.nextcloud.url, "--user", stage.bot.login, "--app-password-file", "-"]
        return cli("init", *account, *flags, stdin=password or stage.bot.app_password)

    return run


@pytest.fixture
def in_browser(cli, sim, monkeypatch):
    """Runs init while this person grants access. Returns what it did, and the app password."""
    monkeypatch.setattr(login, "POLL_EVERY", 0.01)

    def run(person, *flags, stdin=""):
        with ThreadPoolExecutor() as pool:
            granted = pool.submit(sim.simulator.grant_login, person.id)
            return cli("init", *flags, stdin=stdin), granted.result()

    return run


def written(stage):
    return load_config(stage.folder / "talkbridge.yaml")


def test_in_the_home_folder_init_makes_a_folder_of_its_own(sim, init, monkeypatch):
    monkeypatch.setenv("HOME", str(sim.folder))
    ran = init(sim, "--new-room", "Ops", "--approver", sim.alice.id)
    assert f"talkbridge run --config {sim.folder}/talkbridge/talkbridge.yaml" in ran.out
    assert load_config(sim.folder / "talkbridge/talkbridge.yaml").state_dir == sim.folder / "talkbridge/state"


def test_what_init_writes_passes_doctor_and_reaches_an_approved_action(stage, init, cli):
    ran = init(stage, "--new-room", "Ops: #1", "--approver", stage.alice.id)
    token = written(stage).rooms["ops"].token
    assert ran.code == 0
    assert f"Room token             {token}" in ran.out
    assert [room.style for room in written(stage).rooms.values()] == ["snag"]
    assert stage.bot.app_password not in ran.out + (stage.folder / "talkbridge.yaml").read_text()
    assert stat.S_IMODE((stage.folder / "app-password").stat().st_mode) == 0o600
    assert cli("doctor").code == 0
    stage.alice.add(token, stage.bob)  # she moderates it
    snag = Snag(stage.alice, token)
    with BridgeThread(written(stage)):
        snag.ask("disk")
        assert "GB free on /" in snag.approve(snag.wait_for_proposal().number)


def test_a_person_signs_in_with_a_browser_and_is_asked_again_after_a_slip(sim, in_browser):
    typed = [
        "ftp://x",
        f"{sim.nextcloud.url}/index.php/apps/files/",
        "",
        "7",
        "1",
        "al",
        sim.alice.id.upper(),
    ]
    ran, password = in_browser(sim.bot, stdin="\n".join(typed))
    config = written(sim)
    assert config.nextcloud.url == sim.nextcloud.url
    assert config.nextcloud.app_password.get_secret_value() == password
    assert (config.rooms["ops"].token, config.agents["ops"].approvers) == (sim.room, (sim.alice.id,))
    assert len(ran.err.splitlines()) == 3
    assert "Note to self" not in ran.out
    assert sim.simulator.failed_logins == 0


def test_granting_as_oneself_is_refused_and_the_app_password_revoked(sim, in_browser):
    flags = ["--url", sim.nextcloud.url, "--browser", "--new-room", "ops", "--approver", sim.alice.id]
    ran, password = in_browser(sim.alice, *flags)
    assert (ran.code, list(sim.folder.iterdir())) == (1, [])
    assert "make an account for the bot" in ran.err
    with pytest.raises(HttpError, match="401"):
        sim.nextcloud.sign_in(sim.alice.id, password).history(sim.room)


def test_the_accounts_own_password_is_never_stored(sim, init):
    sim.simulator.set_password(sim.bot.id, "the real one")
    init(sim, "--room", "OPS", "--approver", sim.alice.id, password="the real one\r\n")
    stored = written(sim).nextcloud.app_password.get_secret_value()
    assert stored != "the real one"
    assert sim.nextcloud.sign_in(sim.bot.id, stored).history(sim.room)


def test_a_login_and_a_token_that_yaml_could_misread_survive(sim, cli):
    password = sim.simulator.add_user("u-77", login="@bot #1")
    sim.simulator.add_room("x", ["u-77", sim.alice.id], token="01234567")
    flags = ["--room", f"{sim.nextcloud.url}/call/01234567#message_3", "--approver", sim.alice.id]
    ran = cli("init", "--url", sim.nextcloud.url, "--user", "@bot #1", *flags, stdin=password)
    assert (written(sim).nextcloud.user, written(sim).rooms["ops"].token) == ("@bot #1", "01234567")
    assert "bot_actor_id           u-77" in ran.out


@pytest.mark.parametrize("name", ["talkbridge.yaml", "my_agents.py", "app-password"])
def test_init_overwrites_nothing_and_says_so_before_any_question(cli, tmp_path, name):
    (tmp_path / name).write_text("mine")
    ran = cli("init")
    assert (ran.code, ran.out) == (1, "")
    assert f"{name} exists" in ran.err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_wrong_password_is_tried_once(sim, init):
    ran = init(sim, password="wrong")
    assert (ran.code, sim.simulator.failed_logins) == (1, 1)
    assert "login name" in ran.err


def test_an_unknown_user_leaves_no_room_and_no_file(stage, init):
    ran = init(stage, "--new-room", "stray", "--approver", "no-such-user")
    assert "there is no user no-such-user" in ran.err
    assert "stray" not in [room["displayName"] for room in stage.bot.talk("GET", "/v4/room")]
    assert not list(stage.folder.iterdir())


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ([], "give --url"),
        (["--url", "http://cloud.invalid"], "unencrypted"),
        (["--room", "a", "--new-room", "b"], "do not go together"),
        (["--agent", "python", "--model", "x"], "go with --agent assistant"),
        (["--agent", "assistant"], "give --base-url"),
        (["--base-url", "ftp://x"], "write an address"),
        (["--base-url", "127.0.0.1:9", "--api-key-file", "nope"], "give a readable file"),
        (["--ca-file", "missing.pem"], "not a readable PEM"),
    ],
)
def test_bad_flags_are_refused_with_the_reason(cli, flags, reason):
    ran = cli("init", *flags)
    assert ran.code == 1
    assert reason in ran.err


@pytest.fixture
def endpoint():
    with Endpoint() as endpoint:
        yield endpoint


def answer(stage, room, text):
    asked = stage.alice.post(room, text)
    return stage.alice.wait_for(room, lambda message: message.parent_id == asked.id, asked.id, 30)


def test_the_runbooks_that_init_writes_run_in_the_room_and_in_a_direct_chat(stage, init):
    ran = init(stage, "--agent", "runbooks", "--room", stage.room, "--approver", stage.alice.id)
    assert (ran.code, "Snag" in ran.out, (stage.folder / "my_agents.py").exists()) == (0, False, False)
    with BridgeThread(written(stage)):
        assert "Filesystem" in answer(stage, stage.alice.direct_chat(stage.bot), "disk").text
        proposal = answer(stage, stage.room, "drill")
        stage.alice.react(stage.room, proposal.id, "👍")
        stage.alice.wait_for(stage.room, lambda message: message.text.startswith("This ran"), proposal.id)


def test_a_person_chooses_a_model_from_the_servers_list_and_it_answers(sim, cli, endpoint, monkeypatch):
    endpoint.listing = Raw({"data": [{"id": "tiny: #1"}, {"id": "large"}]})
    endpoint.usual = lambda body: says(f"I am {body['model']}")
    (password := sim.folder / "password").write_text(sim.bot.app_password)
    monkeypatch.setattr(getpass, "getpass", lambda _: " sk-123 ")
    account = ["--url", sim.nextcloud.url, "--user", sim.bot.login, "--app-password-file", password]
    typed = ["7", "", endpoint.url.removeprefix("http://").removesuffix("/v1"), "huge", "2", "1"]
    ran = cli("init", *account, stdin="\n".join([*typed, sim.alice.id, "chat", "n"]), terminal=True)
    assert (ran.code, len(ran.err.splitlines()), list(written(sim).rooms)) == (0, 2, ["assistant"])
    assert stat.S_IMODE((sim.folder / "model-key").stat().st_mode) == 0o600
    assert "sk-123" not in ran.out + (sim.folder / "talkbridge.yaml").read_text()
    with BridgeThread(written(sim)):
        assert answer(sim, sim.room, "who are you?").text == "I am tiny: #1"
    assert {request.headers["Authorization"] for request in endpoint.requests} == {"Bearer sk-123"}


@pytest.mark.parametrize(
    ("listing", "flags", "reason"),
    [
        (Raw({}, 401), [], "needs an API key"),
        (Raw("<html>"), [], "no OpenAI-compatible endpoint"),
        (Raw({"data": None}), [], "has no model yet"),
        (Raw({"data": [{"id": "a"}, {"id": "b"}]}), [], "give --model; choose from a, b"),
        (Raw({"data": [{"id": "qwen3:latest"}]}), ["--model", "qwen:latest"], "did you mean `qwen3:latest`?"),
        (Raw({"data": [{"id": "qwen3:latest"}]}), ["--model", "qwen3"], "give --url"),
        (Raw("", 404), ["--model", "unlisted"], "give --url"),
    ],
)
def test_the_model_is_checked_before_anyone_signs_in(cli, endpoint, tmp_path, listing, flags, reason):
    endpoint.listing = listing
    assert reason in cli("init", "--base-url", endpoint.url, *flags).err
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_a_services_model_key_is_its_users_alone(sim, init, endpoint, monkeypatch):
    (key := sim.folder / "key").write_text("sk-123\r\n")
    places = {"FOLDER": sim.folder / "etc", "UNIT": sim.folder / "unit", "USER": "nobody"}
    for name, value in (places | dict.fromkeys(("check_installable", "create_user_and_state"), list)).items():
        monkeypatch.setattr(service, name, value)
    model = ["--base-url", endpoint.url, "--api-key-file", key]
    assert init(sim, "--service", *model, "--room", sim.room, "--approver", sim.alice.id).code == 0
    copy = sim.folder / "etc" / "model-key"
    assert (copy.owner(), stat.S_IMODE(copy.stat().st_mode), copy.read_text()) == (
        "nobody",
        0o600,
        "sk-123\n",
    )
