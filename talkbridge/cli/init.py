"""`talkbridge init`."""

import json
import os
import shlex
from pathlib import Path
from string import Template
from typing import TYPE_CHECKING, Annotated

import typer

from talkbridge.cli import schema, service
from talkbridge.cli.terminal import fail, plain

if TYPE_CHECKING:
    from talkbridge.cli.interview import Answers

_AGENT = "my_agents.py"


def init(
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
    ca_file: Annotated[Path | None, typer.Option(metavar="FILE", help="A private CA to trust.")] = None,
    allow_http: Annotated[bool, typer.Option("--allow-http", help="Accept an http:// address.")] = False,
    folder: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where to write. Default: the current folder.")
    ] = None,
    as_service: Annotated[
        bool, typer.Option("--service", help="As root: set up a systemd service, in /etc/talkbridge.")
    ] = False,
) -> None:
    """Connect to Nextcloud, and write a config and a first agent.

    It asks for whatever no flag gives, and overwrites nothing.
    """
    from talkbridge.cli.interview import Flags, interview

    for flags, clash in (
        ("--room and --new-room", room and new_room),
        ("--service and --folder", as_service and folder),
        ("--browser and --user or --app-password-file", browser and (user or app_password_file)),
    ):
        if clash:
            fail(f"{flags} do not go together: give one")
    if as_service:
        service.check_installable()
    folder = service.FOLDER if as_service else (folder or Path()).expanduser().absolute()
    names = [service.PASSWORD, service.CONFIG, schema.FILE, _AGENT, *(["ca.pem"] if ca_file else [])]
    _check_free([folder / name for name in names] + ([service.UNIT] if as_service else []))
    given = Flags(url, user, app_password_file, browser, room, new_room, approver, ca_file, allow_http)
    with interview(given) as answers:
        files = {folder / name: text for name, text in _files(answers, as_service).items()}
        if as_service:
            service.create_user_and_state()
            files[service.UNIT] = service.unit_text()
        _write(files, readable_by_all=as_service)
    _print_next_steps(answers, folder, as_service)


def _check_free(paths: list[Path]) -> None:
    """Before any question, so that nobody signs in for nothing."""
    for path in paths:
        if os.path.lexists(path):
            fail(f"{path} exists, and init overwrites nothing: move it away, or use another folder")
        nearest = next(place for place in path.parents if os.path.exists(place))  # noqa: PTH110
        if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
            fail(f"cannot write to {nearest}: choose another place with --folder")


def _files(answers: "Answers", as_service: bool) -> dict[str, str]:
    nextcloud = answers.nextcloud
    assert nextcloud.app_password
    files = {service.PASSWORD: nextcloud.app_password.get_secret_value() + "\n"}
    transport = "  allow_http: true\n" if nextcloud.allow_http else ""
    if nextcloud.ca_file:  # a copy, because the service may not be able to read the original
        files["ca.pem"] = answers.certificates
        transport += "  ca_file: ca.pem\n"
    values = {
        "url": nextcloud.url,
        "user": nextcloud.user,
        "approver": answers.approver,
        "token": answers.token,
    }
    files[schema.FILE] = schema.schema_text()
    files[_AGENT] = service.template(_AGENT)
    files[service.CONFIG] = Template(service.template(service.CONFIG)).substitute(
        {name: json.dumps(value, ensure_ascii=False) for name, value in values.items()},  # JSON is YAML
        schema_file=schema.FILE,
        transport=transport,
        state_dir=service.STATE if as_service else "state",
    )
    return files


def _write(files: dict[Path, str], *, readable_by_all: bool) -> None:
    """All or none, so that init can be run again."""
    umask = os.umask(0o022) if readable_by_all else None  # the service reads what root writes
    written: list[Path] = []
    try:
        for path, text in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch(0o600 if path.name == service.PASSWORD else 0o644, exist_ok=False)
            written.append(path)
            path.write_text(text, "utf-8")
    except OSError as error:
        for done in written:
            done.unlink()
        fail(f"cannot write {path}: {error.strerror}")
    finally:
        if umask is not None:
            os.umask(umask)
    print("\nWrote:", *(plain(str(path)) for path in written), sep="\n  ")


def _print_next_steps(answers: "Answers", folder: Path, as_service: bool) -> None:
    if as_service:
        start = "systemctl enable --now talkbridge"
    elif folder == Path.cwd():
        start = "talkbridge run"
    else:
        start = f"talkbridge run --config {shlex.quote(str(folder / service.CONFIG))}"
    for line in (
        "",
        "Start the bridge:",
        f"  {start}",
        "",
        f"Then, as {answers.approver}, say `disk` in the room, and approve what it proposes:",
        f"  {answers.nextcloud.url}/index.php/call/{answers.token}",
        "",
        f"In Snag, signed in as {answers.approver}, open Control, add an agent and pick Nextcloud Talk:",
        f"  Room token             {answers.token}",
        "  Its name               ops",
        "  It asks for approvals  on",
        f"  bot_actor_id           {answers.bot}  (optional, in the talk_rooms JSON)",
    ):
        print(plain(line))
