"""Builds the core and its channels."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import httpx

from talkbridge.access import Access
from talkbridge.common.clock import Clock
from talkbridge.config import Config
from talkbridge.core import Core, Outlet, RoomService
from talkbridge.daemon.personal import build_personal
from talkbridge.daemon.reminders_and_notes import build_reminders_and_notes
from talkbridge.daemon.transcription import transcribe
from talkbridge.index.indexer import Indexer
from talkbridge.index.queries import IndexQueries
from talkbridge.personal.connecting import Connecting
from talkbridge.reminders_and_notes.firing import ReminderFiring
from talkbridge.runner import Workers
from talkbridge.sdk.documents import SearchDocuments
from talkbridge.store import Store
from talkbridge.store.health import Health
from talkbridge.talk.channel import TalkChannel, TalkPosts
from talkbridge.talk.client.directory import NextcloudDirectory
from talkbridge.talk.client.room_lookup import RoomLookup
from talkbridge.talk.client.session import Session

if TYPE_CHECKING:
    from talkbridge.api.channel import ApiChannel


class Parts(NamedTuple):
    core: Core
    talk: TalkChannel | None
    api: "ApiChannel | None"
    connecting: Connecting | None
    indexer: Indexer | None
    firing: ReminderFiring | None


class StandIns(NamedTuple):
    """What `Dialogue` and the demo put in place of the real thing. The defaults are a real bridge's."""

    transport: httpx.AsyncBaseTransport | None = None
    """Answers the requests to Nextcloud."""
    lookup: type[RoomLookup] = RoomLookup
    """Says who can read a room."""
    outlets: Sequence[Outlet] = ()
    """These hear the core's events too."""


_NO_STAND_INS = StandIns()


def build(
    config: Config, store: Store, workers: Workers, clock: Clock, stand_ins: StandIns = _NO_STAND_INS
) -> Parts:
    """Build the parts in order: the outlets, the core that tells them, and the channels that feed it."""
    if config.api:  # a bridge without it is megabytes smaller
        from talkbridge.api.channel import ApiChannel, ApiOutlets

    session = Session(config.nextcloud, clock, stand_ins.transport) if config.nextcloud else None
    access = Access(config, store, clock, NextcloudDirectory(session, clock) if session else None)
    posts = (
        TalkPosts(store, access, workers, clock, session, stand_ins.lookup(access, session, clock))
        if session
        else None
    )
    http = ApiOutlets(store, access, clock) if config.api else None
    outlets = [outlet for side in (posts, http) if side for outlet in side.outlets]
    outlets += stand_ins.outlets
    rooms = posts.rooms if posts else RoomService()
    core = Core(store, access, workers, clock, outlets=outlets, rooms=rooms, transcribe=transcribe)
    shared = store, access, workers, clock, core.tasks, core.proposals
    talk = TalkChannel(*shared, core.recovery, posts) if posts else None
    connecting = build_personal(core, talk, workers, is_real=not stand_ins.transport) if talk else None
    firing = build_reminders_and_notes(core, rooms, talk, clock)
    indexer = _index_documents(core, session, clock) if session else None
    if not http:
        return Parts(core, talk, None, connecting, indexer, firing)
    health = partial(health_of, talk, workers, clock)
    api = ApiChannel(*shared, http, talk, health)
    return Parts(core, talk, api, connecting, indexer, firing)


def _index_documents(core: Core, session: Session, clock: Clock) -> Indexer:
    folder = core.store.database.path.parent
    indexer = Indexer(core.store, folder, session, core.access.locales, clock, lambda: core.access.config)
    queries = IndexQueries(core.store, core.access, core.folders, indexer, session, clock)
    core.queries.register(SearchDocuments, queries.search)
    return indexer


def health_of(talk: TalkChannel | None, workers: Workers, clock: Clock) -> Health:
    health = talk.health() if talk else Health(at=clock.now())
    health.agents, health.workers, health.restarts = workers.faults(), len(workers.pids), workers.restarts
    health.unconfined = workers.unconfined()
    return health
