"""The Talk server under a run: the real one that the environment names, or else the simulator."""

import os
import secrets
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import httpx

from tests.support.simulator import TalkSimulator
from tests.support.simulator.nextcloud import Account, Nextcloud


class Server:
    """Makes users and rooms. On a real server they are deleted when `cleanup` closes."""

    def __init__(
        self, url: str, admin: tuple[str, str], cleanup: ExitStack, simulator: TalkSimulator | None = None
    ) -> None:
        self.url = url
        self.simulator = simulator
        self.cleanup = cleanup
        self._admin = admin
        self._nextcloud = cleanup.enter_context(Nextcloud(url, *admin))

    def create_user(self, name: str) -> Account:
        account = self._nextcloud.create_user(f"{name}-{secrets.token_hex(3)}")
        if not self.simulator:
            self.cleanup.callback(self._delete_user, account)
        return account

    def sign_in(self, user: str, password: str) -> Account:
        return self._nextcloud.sign_in(user, password)

    def create_group(self, *members: Account) -> str:
        return self._nextcloud.create_group(f"group-{secrets.token_hex(3)}", *members)

    def set_email(self, account: Account, email: str) -> None:
        self._nextcloud.set_email(account, email)

    def create_rooms(self, count: int, owner: Account, members: Sequence[Account] = ()) -> list[str]:
        if self.simulator:
            ids = [account.id for account in (owner, *members)]
            return [self.simulator.add_room(f"room {n}", ids) for n in range(count)]
        tokens: list[str] = []
        self.cleanup.callback(_delete_rooms, owner, tokens)
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(lambda n: tokens.append(owner.create_room(f"room {n}", *members)), range(count)))
        return tokens

    def _delete_user(self, account: Account) -> None:
        httpx.delete(
            f"{self.url}/ocs/v2.php/cloud/users/{account.id}",
            auth=self._admin,
            headers={"OCS-APIRequest": "true"},
            timeout=120,
            trust_env=False,
        ).raise_for_status()


def _delete_rooms(owner: Account, tokens: list[str]) -> None:
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda token: owner.talk("DELETE", f"/v4/room/{token}"), tokens))


def real_url() -> str:
    return os.environ.get("TALKBRIDGE_TEST_URL", "").rstrip("/")


@contextmanager
def simulated_server(tick: float = 0) -> Iterator[Server]:
    with TalkSimulator(tick=tick) as simulator, ExitStack() as cleanup:
        yield Server(simulator.url, simulator.admin, cleanup, simulator)


@contextmanager
def chosen_server() -> Iterator[Server]:
    with ExitStack() as cleanup:
        if url := real_url():
            admin = os.environ["TALKBRIDGE_TEST_ADMIN"], os.environ["TALKBRIDGE_TEST_PASSWORD"]
            yield Server(url, admin, cleanup)
        else:
            yield cleanup.enter_context(simulated_server(tick=1))  # polls look once a second, as Talk's do
