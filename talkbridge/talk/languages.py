"""Chooses the language in which a person is answered, and in which a post is worded."""

from collections.abc import Collection

from talkbridge.access import Access
from talkbridge.access.rooms import Rooms
from talkbridge.config.sections import AUTO
from talkbridge.language.catalogue import ENGLISH, catalogue
from talkbridge.store import Store
from talkbridge.store.operations import DueContent, Edit
from talkbridge.store.posts import Post
from talkbridge.store.tasks import Task


def fixed_language(rooms: Rooms, room: str | None) -> str | None:
    """The room's one language, or None if it answers each person in their own."""
    settings = rooms.get(room)
    return ENGLISH if not settings else None if settings.language == AUTO else settings.language


async def languages_of(users: Collection[str], room: str, access: Access) -> dict[str, str]:
    """The language in which each of these users is answered in the room."""
    if fixed := fixed_language(access.rooms, room):
        return dict.fromkeys(users, fixed)
    await access.locales.load_languages(users)
    return {user: catalogue(access.locales.of(user).language).language for user in users}


def language_of_task(task: Task, store: Store, rooms: Rooms) -> str:
    """The language of the answers to a task's message."""
    asked_in = store.rooms.language_of(task.room, task.message_id)
    return fixed_language(rooms, task.room) or asked_in or ENGLISH


def language_of_proposal(number: int, store: Store) -> str:
    """The language of the newest message that shows the proposal."""
    shown = [copy.language for copy in store.copies.of(number) if copy.language]
    return shown[-1] if shown else ENGLISH


async def language_of_post(post: Post, store: Store, access: Access) -> str:
    """The language of the person whom the post answers, or else the bot's. An edit keeps its message's."""
    if isinstance(post.operation, Edit):
        post = store.posts.get(post.operation.post) or post
    language = post.language or fixed_language(access.rooms, post.room) or _language_above(post, store)
    if not language:
        reader = _reader_of(post, store)
        await access.locales.load_languages([reader])
        language = access.locales.of(reader).language
    return catalogue(language).language


def _language_above(post: Post, store: Store) -> str | None:
    """The language of the message or proposal that the post goes under, which is where it is answered."""
    if isinstance(post.content, DueContent):  # its thread may be anyone's
        return None
    if language := store.rooms.language_of(post.room, post.reply_to):
        return language
    parent = store.posts.get(post.parent) if post.parent else None
    above = store.copies.at(post.room, post.reply_to) if post.reply_to else parent
    return above.language if above else None


def _reader_of(post: Post, store: Store) -> str | None:
    """The one person whom the post is for. A proposal away from its request is for all its approvers."""
    if isinstance(post.content, DueContent):
        return post.content.user
    if proposal := store.proposals.get(post.proposal) if post.proposal else None:
        return proposal.asker if proposal.asker_decides or proposal.asked_in == post.room else None
    task = store.tasks.get(post.task) if post.task else None
    return task.user if task else post.audience.recipient
