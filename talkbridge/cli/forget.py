"""`talkbridge forget`: erases what the bridge keeps of one person."""

import sys
from typing import Annotated

import typer

from talkbridge.cli.options import ConfigOption, open_state
from talkbridge.cli.terminal import fail, plain
from talkbridge.common.settings import suggest
from talkbridge.common.text import counted
from talkbridge.config.values import is_same_user
from talkbridge.store import forgetting

_KEPT = (
    "Kept: the audit trail, what each proposal would do, and the counts in `usage`.\n"
    "Not touched: the messages in Talk, your backups, and what agents keep in their memory or folders."
)


def forget(
    user: Annotated[str, typer.Argument(metavar="USER", help="The user id, as `talkbridge usage` shows it.")],
    config: ConfigOption = None,
) -> None:
    """Erase a person's texts, and keep the audit trail. This cannot be undone."""
    with open_state(config) as (_, store):
        with store.transaction():
            known = store.accounts.askers()
            erased = [counted(count, noun) for noun, count in forgetting.forget(store, user).items() if count]
            if not erased and not any(is_same_user(user, each) for each in known):
                fail(f"nothing is kept about {plain(user)}" + (f"; {suggest(user, known)}" if known else ""))
            store.audit.record("forgotten", None, user=user, detail=", ".join(erased))
        is_wiped = store.database.empty_log(wait=True)
    print(f"Erased for {plain(user)}: {', '.join(erased) or 'nothing that was not erased already'}.\n{_KEPT}")
    if not is_wiped:
        print("The database's log is in use, and may still hold the texts: run this again.", file=sys.stderr)
        raise typer.Exit(1)
