"""Users, their groups, and the ways in which they sign in."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass, field

from talkbridge.testing.dav_account import MemoryAccount
from tests.support.simulator.files import Home

MAX_FAILURES = 10  # one more, and the address is blocked
BLOCK_SECONDS = 30 * 60


@dataclass(eq=False)
class User:
    id: str
    login: str
    display_name: str
    home: Home
    language: str = "en"
    timezone: str | None = "UTC"  # None if the profile is switched off
    cloud: MemoryAccount = field(init=False)

    def __post_init__(self) -> None:
        self.cloud = MemoryAccount(self.id, "", self.display_name)


@dataclass(eq=False)
class Credential:
    """An account's password or one of its app passwords, and the session cookie that it opens."""

    user: User
    login: str
    password: str
    is_app_password: bool
    cookie: str = field(default_factory=lambda: secrets.token_hex(16))
    name: str = ""  # of a device, as the login flow's User-Agent gave it
    is_suspended: bool = False

    def accepts(self, login: str) -> bool:
        if self.is_app_password:
            return login == self.login
        return login.lower() in (self.login.lower(), self.user.id.lower())


@dataclass
class LoginFlow:
    url: str
    started: float
    client: str
    granted: Credential | None = None


class Accounts:
    def __init__(self, now: Callable[[], float]) -> None:
        self._now = now
        self._users: dict[str, User] = {}  # by lower-case id: Nextcloud finds a user in any case
        self._credentials: dict[str, list[Credential]] = {}  # by password
        self._failures: list[tuple[float, str]] = []
        self.sessions: dict[str, Credential] = {}
        self.rejected_cookies: set[str] = set()
        self.groups: dict[str, list[User]] = {}
        self.flows: dict[str, LoginFlow] = {}  # by poll token
        self.failed_logins = 0
        self.disabled: set[User] = set()

    def find(self, user_id: str) -> User | None:
        return self._users.get(user_id.lower())

    def get(self, user_id: str) -> User:
        if user := self.find(user_id):
            return user
        raise LookupError(f"the simulator has no user {user_id!r}; call add_user first")

    def add(self, user_id: str, password: str, login: str = "", display_name: str = "") -> User:
        if self.find(user_id):
            raise ValueError(f"the simulator already has a user {user_id!r}")
        user = self._users[user_id.lower()] = User(
            user_id, login or user_id, display_name or user_id, Home(user_id)
        )
        self.set_password(user, password)
        return user

    def remove(self, user: User) -> None:
        self._sign_out(user)
        del self._users[user.id.lower()]
        for members in self.groups.values():
            if user in members:
                members.remove(user)

    def set_password(self, user: User, password: str) -> None:
        self._sign_out(user)
        self._admit(Credential(user, user.login, password, is_app_password=False))

    def issue_app_password(self, user: User, login: str) -> Credential:
        return self._admit(Credential(user, login, secrets.token_hex(36), is_app_password=True))

    def revoke(self, credential: Credential) -> None:
        self._credentials[credential.password].remove(credential)
        del self.sessions[credential.cookie]

    def reject_cookies(self) -> None:
        self.rejected_cookies.update(self.sessions)
        credentials, self.sessions = self.sessions.values(), {}
        for credential in credentials:
            credential.cookie = secrets.token_hex(16)
            self.sessions[credential.cookie] = credential

    @property
    def blocked(self) -> bool:
        """Failures count per client address, and every client here has the same one."""
        since = self._now() - BLOCK_SECONDS
        return sum(when > since for when, _ in self._failures) > MAX_FAILURES

    def sign_in(self, login: str, password: str) -> Credential | None:
        for credential in self._credentials.get(password, ()):
            if credential.accepts(login):
                self._failures = [failure for failure in self._failures if failure[1] != login]
                return credential
        self._failures.append((self._now(), login))
        self.failed_logins += 1
        return None

    def sign_in_with_token(self, token: str) -> Credential | None:
        """Bearer takes only an app password, and its failure does not count against the address."""
        known = self._credentials.get(token, ())
        return next((each for each in known if each.is_app_password and not each.is_suspended), None)

    def everyone(self) -> list[User]:
        return [*self._users.values()]

    def app_passwords(self, user: User) -> list[Credential]:
        return [each for each in self.sessions.values() if each.user is user and each.is_app_password]

    def _sign_out(self, user: User) -> None:
        for credential in [known for known in self.sessions.values() if known.user is user]:
            self.revoke(credential)

    def _admit(self, credential: Credential) -> Credential:
        self._credentials.setdefault(credential.password, []).append(credential)
        self.sessions[credential.cookie] = credential
        return credential
