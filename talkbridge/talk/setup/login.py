"""Getting an app password: by Login Flow v2, or from one that was pasted."""

from contextlib import suppress
from http import HTTPStatus
from urllib.parse import quote

from pydantic import SecretStr, ValidationError

from talkbridge.common.clock import MINUTE
from talkbridge.talk.client.connection import HttpConnection, TalkError
from talkbridge.talk.client.models import ApiModel
from talkbridge.talk.client.ocs import OcsClient

POLL_EVERY = 1
FLOW_LASTS = 20 * MINUTE

APP_PASSWORD = "/ocs/v2.php/core/apppassword"

_FLOW = "/index.php/login/v2"


class _Poll(ApiModel):
    token: str


class LoginFlow(ApiModel):
    """A Login Flow v2 that has been started."""

    login: str
    """The page where a person grants access."""
    poll: _Poll


class Grant(ApiModel):
    """The credentials that a finished login flow gives."""

    login_name: str
    app_password: SecretStr


async def start_flow(connection: HttpConnection, *, name: str = "") -> LoginFlow:
    """The `name` is what the person sees on the sign-in page, and later in their list of devices."""
    headers = {"User-Agent": quote(name, safe=" ()@")} if name else None
    try:
        return LoginFlow.model_validate_json((await connection.request("POST", _FLOW, headers=headers)).body)
    except ValidationError:
        raise TalkError("the server did not start a sign-in: a proxy may be in the way") from None


async def poll_flow(connection: HttpConnection, poll_token: str) -> Grant | None:
    """The flow's grant, or None if it has none yet or has expired. Raises `TalkError`.

    It polls the configured address, because behind a proxy the one that Nextcloud names is often wrong.
    """
    try:
        answer = await connection.request("POST", f"{_FLOW}/poll", form={"token": poll_token})
        return Grant.model_validate_json(answer.body)
    except ValidationError:
        raise TalkError("the server sent no app password: a proxy may be in the way") from None
    except TalkError as error:
        if error.status != HTTPStatus.NOT_FOUND and not error.unclear:
            raise
    return None


async def wait_for_grant(connection: HttpConnection, flow: LoginFlow) -> Grant:
    """Poll until a person has granted access. Raises `TalkError`."""
    with connection.clock.move_on_after(FLOW_LASTS):
        while not (grant := await poll_flow(connection, flow.poll.token)):
            await connection.clock.sleep(POLL_EVERY)
        return grant
    raise TalkError(f"nobody granted access within {FLOW_LASTS / MINUTE:g} minutes")


async def trade_for_app_password(connection: HttpConnection) -> SecretStr | None:
    """Get an app password in place of the account's own, or None if the connection already uses one."""
    try:
        issued = await OcsClient(connection).call("GET", "/ocs/v2.php/core/getapppassword")
    except TalkError as error:
        if error.status == HTTPStatus.FORBIDDEN:  # it is an app password already
            return None
        raise
    return SecretStr(issued["apppassword"])


async def revoke_app_password(connection: HttpConnection) -> None:
    """Revoke the app password that the connection uses, ignoring any failure."""
    with suppress(TalkError):
        await OcsClient(connection).call("DELETE", APP_PASSWORD)
