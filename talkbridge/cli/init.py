"""`talkbridge init`: sets up a new bridge."""

import os
import shlex
import shutil
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from talkbridge.cli import schema, service, starter
from talkbridge.cli.starter import FirstAgent, InitChoices
from talkbridge.cli.terminal import choose, fail, plain
from talkbridge.common.styles import BuiltInStyle
from talkbridge.talk.styles import style_named

if TYPE_CHECKING:
    from talkbridge.cli.interview import InitAnswers

_AGENTS: dict[FirstAgent, str] = {
    "assistant": "a language model, from Ollama or any OpenAI-compatible server",
    "runbooks": "commands that you list in the config, each free or in need of approval",
    "python": "a small Python file to build on",
}
_STYLES: dict[BuiltInStyle, str] = {
    "chat": "people, in Talk",
    "snag": "the Snag phone app, which reads the answers aloud",
}
_FIRST_WORDS: dict[FirstAgent, str] = {
    "assistant": "ask it something in the room",
    "runbooks": "say `disk` in the room. Then say `drill`, and approve what it proposes",
    "python": "say `disk` in the room, and approve what it proposes",
}


def init(
    agent: Annotated[FirstAgent | None, typer.Option(help="Which first agent to write.")] = None,
    url: Annotated[str | None, typer.Option("--url", metavar="URL", help="Nextcloud's address.")] = None,
    user: Annotated[
        str | None,
        typer.Option(metavar="LOGIN", help="The bot's login name, to use a pasted app password."),
    ] = None,
    app_password_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Its app password; - is standard input.")
    ] = None,
    browser: Annotated[bool, typer.Option("--browser", help="Sign in with a browser.")] = False,
    room: Annotated[
        str | None, typer.Option(metavar="LINK", help="Use this room: its link, token or name.")
    ] = None,
    new_room: Annotated[str | None, typer.Option(metavar="NAME", help="Make a room with this name.")] = None,
    approver: Annotated[
        str | None, typer.Option(metavar="ID", help="Your own user id: who may ask and approve.")
    ] = None,
    style: Annotated[
        BuiltInStyle | None, typer.Option(help="chat if people read the room in Talk, snag for the Snag app.")
    ] = None,
    direct: Annotated[
        bool | None, typer.Option("--direct/--no-direct", help="Also answer direct chats with the bot.")
    ] = None,
    base_url: Annotated[
        str | None, typer.Option(metavar="URL", help="For assistant: an OpenAI-compatible endpoint.")
    ] = None,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="For assistant: its model.")] = None,
    api_key_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="For assistant: the endpoint's key, if it needs one.")
    ] = None,
    ca_file: Annotated[Path | None, typer.Option(metavar="FILE", help="A private CA to trust.")] = None,
    allow_http: Annotated[bool, typer.Option("--allow-http", help="Accept an http:// address.")] = False,
    folder: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where to write. Default: here, or ~/talkbridge if here is ~."),
    ] = None,
    as_service: Annotated[
        bool, typer.Option("--service", help="As root: set up a systemd service, in /etc/talkbridge.")
    ] = False,
) -> None:
    """Connect to Nextcloud, and write a config and a first agent.

    It asks for whatever no flag gives, and overwrites nothing. With no terminal and no --agent, it writes
    the Python agent, for Snag.
    """
    from talkbridge.cli.interview import InitFlags, interview
    from talkbridge.cli.models import choose_model

    for flags, clash in (
        ("--room and --new-room", room and new_room),
        ("--service and --folder", as_service and folder),
        ("--browser and --user or --app-password-file", browser and (user or app_password_file)),
    ):
        if clash:
            fail(f"{flags} do not go together: give one")
    if as_service:
        service.check_installable()
    folder = service.FOLDER if as_service else (folder or _default_folder()).expanduser().absolute()
    names = [service.PASSWORD, service.CONFIG, schema.FILE, *(["ca.pem"] if ca_file else [])]
    _check_free([folder / name for name in names] + ([service.UNIT] if as_service else []))

    about_a_model = bool(base_url or model or api_key_file)
    if not (agent or about_a_model or sys.stdin.isatty()):
        agent, style, direct = "python", style or "snag", bool(direct)
    agent = agent or ("assistant" if about_a_model else choose("Your first agent", "--agent", _AGENTS))
    if about_a_model and agent != "assistant":
        fail("--base-url, --model and --api-key-file go with --agent assistant")
    _check_free([folder / name for name in starter.OWN_FILES[agent]])
    endpoint = choose_model(base_url, model, api_key_file) if agent == "assistant" else None

    name = starter.name_of(agent)
    given = InitFlags(
        url, user, app_password_file, browser, room, new_room, approver, ca_file, allow_http, name
    )
    with interview(given) as answers:
        choices = InitChoices(
            agent, style or _ask_style(), _ask_direct() if direct is None else direct, endpoint
        )
        state_dir = service.STATE if as_service else Path("state")
        files = {folder / file: text for file, text in starter.files(answers, choices, state_dir).items()}
        if as_service:
            service.create_user_and_state()
            files[service.UNIT] = service.unit_text()
        _write(files, readable_by_all=as_service)
    if as_service and folder / starter.MODEL_KEY in files:  # it is not among the unit's credentials
        shutil.chown(folder / starter.MODEL_KEY, service.USER)
    _print_next_steps(answers, choices, folder, as_service)


def _default_folder() -> Path:
    """The current folder, or `talkbridge` in it if this is ~, / or /tmp, where agents need to write."""
    shared = {os.path.realpath(one) for one in (os.path.expanduser("~"), "/", tempfile.gettempdir())}  # noqa: PTH111
    return Path("talkbridge") if str(Path.cwd()) in shared else Path()


def _ask_style() -> BuiltInStyle:
    return choose("Who reads this room", "--style", _STYLES) if sys.stdin.isatty() else "chat"


def _ask_direct() -> bool:
    return not sys.stdin.isatty() or typer.confirm(
        "Also answer your direct chats with the bot?", default=True
    )


def _check_free(paths: list[Path]) -> None:
    """Exit unless all these files can be created. Call it before any question, so nobody signs in in vain."""
    for path in paths:
        if os.path.lexists(path):
            fail(f"{path} exists, and init overwrites nothing: move it away, or use another folder")
        nearest = next(place for place in path.parents if os.path.exists(place))  # noqa: PTH110
        if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
            fail(f"cannot write to {nearest}: choose another place with --folder")


def _write(files: dict[Path, str], *, readable_by_all: bool) -> None:
    """Write all the files or none of them, so that init can be run again."""
    umask = os.umask(0o022) if readable_by_all else None  # the service reads what root writes
    written: list[Path] = []
    try:
        for path, text in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch(0o600 if path.name in starter.SECRETS else 0o644, exist_ok=False)
            written.append(path)
            path.write_text(text, "utf-8")
    except BaseException as error:  # Ctrl-C and SIGTERM too
        for done in written:
            done.unlink()
        if not isinstance(error, OSError):
            raise
        fail(f"cannot write {path}: {error.strerror}")
    finally:
        if umask is not None:
            os.umask(umask)
    print("\nWrote:", *(plain(str(path)) for path in written), sep="\n  ")


def _print_next_steps(answers: "InitAnswers", choices: InitChoices, folder: Path, as_service: bool) -> None:
    if as_service:
        start = "systemctl enable --now talkbridge"
    elif folder == Path.cwd():
        start = "talkbridge run"
    else:
        start = f"talkbridge run --config {shlex.quote(str(folder / service.CONFIG))}"
    lines = [
        "",
        "Start the bridge:",
        f"  {start}",
        "",
        f"Then, as {answers.approver}, {_FIRST_WORDS[choices.agent]}:",
        f"  {answers.nextcloud.url}/index.php/call/{answers.token}",
    ]
    if choices.direct:
        lines += [f"A direct message to {answers.bot} works too."]
    if choices.direct and choices.agent == "assistant":
        lines += ['Say `connect` there, and it can answer "what is on tomorrow?" from your own Nextcloud.']
    style = style_named(choices.style)
    lines += style.setup_steps(answers.approver, answers.token, starter.name_of(choices.agent), answers.bot)
    print(*map(plain, lines), sep="\n")
