"""Puts together the parts that act as the asker, and joins them to the core and to Talk."""

from talkbridge.core import Core
from talkbridge.language import Message
from talkbridge.personal.account import AccountOpener
from talkbridge.personal.actions import register_writes
from talkbridge.personal.asker_sessions import AskerSessions
from talkbridge.personal.connecting import Connecting
from talkbridge.personal.reads import PersonalReads
from talkbridge.runner import Workers
from talkbridge.talk.channel import TalkChannel


def build_personal(core: Core, talk: TalkChannel, workers: Workers, *, is_real: bool) -> Connecting:
    """Register the commands, queries and actions. Returns the one part that has to be run."""
    store, access, connection = core.store, core.access, talk.posts.session.connection

    def why_unavailable() -> Message | None:
        if not is_real:
            return Message("connection_fault.no_nextcloud")
        return Message("connection_fault.unconfined") if workers.exposed() else None

    connecting = Connecting(store, access, connection, talk.posts.direct_chats, why_unavailable)
    for command in connecting.commands:
        talk.commands.register(command)
    opener = AccountOpener(AskerSessions(store, access, connection, connecting.offer), access.locales)
    PersonalReads(opener, core.document_reader, connection.config.max_attachment_size).register(core.queries)
    register_writes(core.actions, core.queries, opener)
    return connecting
