"""What `talkbridge init` asks about Nextcloud. Each answer is tried before the next is asked for."""

import getpass
import re
import sys
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path, PurePosixPath
from typing import Any, TypeVar
from urllib.parse import urlsplit

import anyio
from pydantic import SecretStr

from talkbridge.cli.terminal import fail, plain, prompt
from talkbridge.common.clock import Clock
from talkbridge.common.tls import trust_store
from talkbridge.config import NextcloudConfig
from talkbridge.config.values import is_loopback, room_token, server_url
from talkbridge.talk.client.connection import HttpConnection, TalkError
from talkbridge.talk.client.models import Room
from talkbridge.talk.client.ocs import OcsClient
from talkbridge.talk.setup import login, suitability

T = TypeVar("T")

_CERTIFICATE = re.compile("-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----")


@dataclass(frozen=True)
class InitFlags:
    """The answers that were given as flags, and the name to suggest for a new room."""

    url: str | None
    user: str | None
    app_password_file: Path | None
    browser: bool
    room: str | None
    new_room: str | None
    approver: str | None
    ca_file: Path | None
    allow_http: bool
    default_room: str


@dataclass(frozen=True)
class InitAnswers:
    """A working account, its user id (`bot`), the room's token, the approver, and a private CA's PEM."""

    nextcloud: NextcloudConfig
    certificates: str
    bot: str
    token: str
    approver: str


@contextmanager
def interview(flags: InitFlags) -> Iterator[InitAnswers]:
    """Ask for the server, account, room and approver.

    If this or the block fails, a new app password is revoked.
    """
    certificates = _certificates(flags.ca_file) if flags.ca_file else ""
    try:
        server = prompt("Nextcloud's address", "--url", flags.url, lambda text: _server(text, flags))
        account, issued = _sign_in(server, flags)
        try:
            bot = _call(account, lambda connection: OcsClient(connection).user_id())
            _call(account, suitability.check_talk)
            print(plain(f"Signed in as {bot}."))
            yield InitAnswers(account, certificates, bot, *_room_and_approver(account, bot, flags))
        except BaseException:
            if issued:
                _call(account, login.revoke_app_password)
            raise
    except TalkError as error:
        fail(str(error))


def _call(config: NextcloudConfig, function: Callable[..., Awaitable[T]], *arguments: Any) -> T:
    """Run `function(connection, *arguments)` in its own event loop, so that Ctrl-C works at a prompt."""

    async def connected() -> T:
        async with HttpConnection(config, Clock()) as connection:
            return await function(connection, *arguments)

    return anyio.run(connected)


def _certificates(path: Path) -> str:
    """The certificates in a PEM file, without any private key, since our copy of them is not secret."""
    try:
        trust_store(path)
        return "".join(f"{block}\n" for block in _CERTIFICATE.findall(path.read_text("latin-1")))
    except OSError as error:
        fail(f"--ca-file: {path} is not a readable PEM certificate: {error.strerror}")


def _server(text: str, flags: InitFlags) -> NextcloudConfig:
    """Find Nextcloud at or above the typed address. Raises `ValueError` with the reason."""
    url = server_url(text if "://" in text else f"https://{text}")
    parts = urlsplit(url)
    if parts.scheme == "http" and not is_loopback(parts.hostname or "") and not flags.allow_http:
        raise ValueError("plain http would send the app password unencrypted: use https, or --allow-http")
    # A page's address does not show where Nextcloud's own ends, so each shorter path is tried in turn.
    path, errors = PurePosixPath(parts.path or "/"), []
    for folder in (path, *path.parents):
        candidate = parts._replace(path=str(folder).rstrip("/")).geturl()
        server = NextcloudConfig.model_construct(
            url=candidate, user="", ca_file=flags.ca_file, allow_http=flags.allow_http
        )
        try:
            print(plain(f"Found Nextcloud {_call(server, suitability.check_server)} at {candidate}."))
        except suitability.NoNextcloud as error:
            errors.append(error)
        except TalkError as error:
            raise ValueError(f"{candidate}: {error}") from None
        else:
            return server
    raise ValueError(f"{url}: {errors[0]}")


def _sign_in(server: NextcloudConfig, flags: InitFlags) -> tuple[NextcloudConfig, bool]:
    """Return the account, and whether its app password was made just now.

    There is only one try, because Nextcloud throttles an address after failed logins.
    """
    if flags.browser:
        user = ""
    elif flags.app_password_file or flags.user:
        user = prompt("The bot's login name", "--user", flags.user, _required)
    else:
        print("The bridge needs a Nextcloud account of its own, not yours.")
        question = "Press Enter to sign it in with a browser, or type its login name to paste an app password"
        user = prompt(question, "--browser or --user", None, str)
    if not user:
        flow = _call(server, login.start_flow)
        print("Open this link in a private window, sign in as the bot account, and grant access:")
        print(f"  {plain(flow.login)}", flush=True)
        grant = _call(server, login.wait_for_grant, flow)
        return server.model_copy(update={"user": grant.login_name, "app_password": grant.app_password}), True
    account = server.model_copy(update={"user": user, "app_password": _password(flags.app_password_file)})
    try:
        issued = _call(account, login.trade_for_app_password)
    except TalkError as error:
        if error.status == HTTPStatus.UNAUTHORIZED:
            fail(f"{error}: an app password works only with the login name it was made under, case included")
        raise
    if issued:
        print("That is the account's own password, so a new app password will be stored in its place.")
    return account.model_copy(update={"app_password": issued or account.app_password}), bool(issued)


def _password(file: Path | None) -> SecretStr:
    try:
        if file and file != Path("-"):
            text = file.read_text("utf-8-sig")
        else:
            text = getpass.getpass("App password: ") if sys.stdin.isatty() else sys.stdin.readline()
    except (OSError, UnicodeDecodeError) as error:
        # The name is not shown, in case it is the password itself.
        fail(f"--app-password-file: cannot read the file: {getattr(error, 'strerror', 'it is not UTF-8')}")
    if not text.strip() or not text.strip().isprintable():
        fail("give the app password alone, on one line: paste it, or use --app-password-file")
    return SecretStr(text.strip())


def _room_and_approver(account: NextcloudConfig, bot: str, flags: InitFlags) -> tuple[str, str]:
    """The token of the chosen or newly made room, and the approver's user id."""
    room = None if flags.new_room else _choose_room(account, bot, flags.room)
    if room:
        users = _call(account, suitability.list_users, room.token) - {bot}
        return room.token, _ask_approver(bot, flags, lambda user: _member(user, users))
    name = prompt(
        f"The new room's name [{flags.default_room}]",
        "--new-room",
        flags.new_room,
        lambda text: text or flags.default_room,
    )

    def create(user: str) -> tuple[str, str]:
        if not (token := _call(account, suitability.create_room, name, user)):
            raise ValueError(f"there is no user {user}: give the user id, not the display name or e-mail")
        return token, _member(user, _call(account, suitability.list_users, token))

    return _ask_approver(bot, flags, create)


def _ask_approver(bot: str, flags: InitFlags, accept: Callable[[str], T]) -> T:
    def another(user: str) -> T:
        if _required(user).casefold() == bot.casefold():
            raise ValueError(
                f"{bot} is the account that the bridge signed in with, and it ignores its own "
                "messages: if that is you, make an account for the bot, and start again"
            )
        return accept(user)

    return prompt("Your own Nextcloud user id", "--approver", flags.approver, another)


def _choose_room(account: NextcloudConfig, bot: str, given: str | None) -> Room | None:
    """The existing room that the user chose, or None if they want a new one."""
    rooms = _call(account, suitability.list_rooms)
    numbered = {str(number): room for number, room in enumerate(rooms, 1)} if given is None else {}
    if given is None and not rooms:
        return None
    for number, room in numbered.items():
        print(plain(f"{number:>3}  {room.display_name} ({room.token})"))

    def choose(text: str) -> Room | None:
        if not text and given is None:
            return None
        room = numbered.get(text) or _find_room(text, rooms, bot)
        if problem := suitability.room_problem(room):
            raise ValueError(problem)
        if not _call(account, suitability.list_users, room.token) - {bot}:
            raise ValueError(f"{bot} is alone in that room: join it first, or choose another")
        return room

    return prompt("A room's number or link, or Enter for a new room", "--room", given, choose)


def _find_room(text: str, rooms: list[Room], bot: str) -> Room:
    found = []
    with suppress(ValueError):
        found = [room for room in rooms if room.token == room_token(text)]
    found = found or [room for room in rooms if room.display_name.casefold() == text.casefold()]
    if not found:
        raise ValueError(f"{bot} is in no room {text}: add {bot} to it first")
    if len(found) > 1:
        raise ValueError(f"{len(found)} rooms are called {text}: give the room's link")
    return found[0]


def _member(user: str, users: set[str]) -> str:
    """The user's id as Talk spells it. Raises `ValueError` if they are not among `users`."""
    if user in users:
        return user
    for member in users:
        if member.casefold() == user.casefold():
            return member
    raise ValueError(f"{user} is not in that room; its members' ids are {', '.join(sorted(users))}")


def _required(text: str) -> str:
    if not text:
        raise ValueError("this cannot be left empty")
    return text
