"""Doctor's check of the accounts behind the keys and the webhooks."""

from collections import defaultdict
from collections.abc import AsyncIterator, Set

from talkbridge.common.text import first_few
from talkbridge.sdk.agent import Finding
from talkbridge.talk.client.connection import HttpConnection, TalkError
from talkbridge.talk.client.directory import SHOWS_DISABLED_SINCE, find_account

_SUBJECT = "keys and webhooks"
_MISSING = "no Nextcloud account has the id {}: if that was a person who has left, revoke theirs"
_DISABLED = "those of {} are refused while the account is disabled"


async def check_holders(
    connection: HttpConnection, holders: Set[str], version: str
) -> AsyncIterator[Finding]:
    """Report the users of keys and webhooks whose account is missing or disabled.

    `version` is Nextcloud's.
    """
    if not holders:
        return
    noted = defaultdict(list)
    try:
        for user in sorted(holders):
            found = await find_account(connection, user)
            if not (found and found.is_enabled):
                noted[_DISABLED if found else _MISSING].append(user)
    except TalkError as error:
        yield Finding("note", f"{_SUBJECT}: a disabled account's keep working, as none can be read: {error}")
        return
    major = version.partition(".")[0]
    if major.isdecimal() and int(major) < SHOWS_DISABLED_SINCE:
        problem = f"Nextcloud {major} may not show that an account is disabled, so revoke its keys yourself"
        yield Finding("note", f"{_SUBJECT}: {problem}")
    elif not noted:
        yield Finding("ok", f"{_SUBJECT}: each one's account is enabled")
    for text, users in noted.items():
        yield Finding("note", f"{_SUBJECT}: {text.format(first_few(users, 10))}")
