"""Sends a private post to its reader's direct chat, when others can read the room that it was meant for."""

import hashlib
from dataclasses import replace

from talkbridge.access import Access
from talkbridge.access.public_url import public_url
from talkbridge.common.text import one_line, shorten
from talkbridge.language import Message, Text
from talkbridge.store import Store
from talkbridge.store.operations import ReferralContent, ReplyContent, ResultContent, Send, Share, TextContent
from talkbridge.store.posts import Post
from talkbridge.store.tasks import room_chat
from talkbridge.talk.direct_chats import DirectChats
from talkbridge.talk.posting.context import subjects_of
from talkbridge.talk.posting.losses import WITHHELD, drop
from talkbridge.talk.styles import style_of
from talkbridge.talk.styles.escaping import escape_markdown

_ANSWERS = ("reply", "card", "confirmation", "notice", "file", "result", "due")
_LONGEST_QUOTE = 200


class Forwarding:
    """Decides what becomes of a post that its room may not read. The room is told once for each request."""

    def __init__(self, store: Store, access: Access, direct_chats: DirectChats) -> None:
        self._store = store
        self._posts = store.posts
        self._forwarded = store.forwarded
        self._access = access
        self._direct_chats = direct_chats

    async def destination(self, post: Post) -> str | None:
        """The direct chat that should get this post in place of its own room. Raises `TalkError`."""
        rooms, reader = self._access.rooms, post.audience.recipient
        if not reader or post.kind not in _ANSWERS or not style_of(rooms, post.room).forwards_answers:
            return None
        if post.room in rooms.direct or not (chat := await self._direct_chats.of(reader)):
            return None
        return chat if chat != post.room and style_of(rooms, chat).forwards_answers else None

    def divert(self, post: Post, chat: str | None) -> bool:
        """Move the post to `chat`, or end it. False if its room is to get it without its private words."""
        proposals = subjects_of(post, self._store)
        own = [each for each in proposals if each.asker_decides]
        # The direct chat has already heard how one of its own proposals came to nothing.
        is_news = any(each.state == "done" for each in own) or any(
            own or (each.agents_words and each.result) for each in proposals if each not in own
        )
        if chat and (is_news or not proposals):
            self._move(post, chat)
            return True
        return bool(own) and self._hide(post, is_shown_elsewhere=own[0].room != post.room)

    def note_found(self, post: Post, room: str) -> Post:
        """The post, now that its message has been seen in `room`. A restore may have undone its move."""
        if post.room == room or post.state != "waiting" or not post.audience.recipient:
            return post
        self._forwarded.move(post, room, post.operation)
        return replace(post, room=room)

    def note_sent(self, post: Post) -> None:
        """Tell the room that a post was moved from. Not sooner, or a restore would take it for answered."""
        if post.audience.recipient and (origin := self._forwarded.origin_of(post)):
            self._tell(*origin, Message("forwarded.answered"))

    def _hide(self, post: Post, *, is_shown_elsewhere: bool) -> bool:
        """End a post about a proposal that is its asker's alone, since even its terms are private."""
        if not isinstance(post.operation, Send):  # an edit shows only what its message has shown already
            return False
        if post.kind == "proposal":
            drop(self._store, post, "it is private, and others can read the room")
        else:
            self._posts.end(post, "replaced")
        if post.reply_to and not is_shown_elsewhere:
            self._tell(post.room, post.reply_to, WITHHELD)
        elif post.reply_to and isinstance(post.content, ReferralContent):
            self._tell(post.room, post.reply_to, Message("forwarded.answered"))
        return True

    def _move(self, post: Post, chat: str) -> None:
        content, copy = post.content, None
        assert isinstance(post.operation, Send | Share)
        if isinstance(content, ResultContent):
            copy = max(
                (each.id for each in self._store.copies.of(content.number) if each.room == chat), default=None
            )
            content = replace(content, is_named=content.is_named or not copy)
        elif isinstance(content, TextContent):
            content = replace(content, text=self._introduced(post, content.text))
        moved = replace(post.operation, content=content, reply_to=None, parent=copy)  # type: ignore[arg-type]
        self._forwarded.move(post, chat, moved)
        task = self._store.tasks.get(post.task) if post.task else None
        if task and task.user and task.ended_at:
            self._forwarded.move_chat(task.id, room_chat(task.agent, task.user, chat))

    def _introduced(self, post: Post, text: Text) -> Text:
        """The text under a link to its request, if it is the first that the direct chat gets of that task."""
        task = self._store.tasks.get(post.task) if post.task else None
        if not (task and task.message_id) or self._forwarded.has_any_for(task.id):
            return text
        server = public_url(self._access.config, self._store)
        url = f"{server}/index.php/call/{post.room}#message_{task.message_id}"
        request = escape_markdown(shorten(one_line(task.text), _LONGEST_QUOTE))
        return Message(
            "joined.paragraphs", parts=[Message("forwarded.asked", url=url, request=request), text]
        )

    def _tell(self, room: str, message_id: int, text: Message) -> None:
        reference = hashlib.sha256(f"{room} {message_id}".encode()).hexdigest()[:32]
        self._forwarded.add_once(room, Send(ReplyContent(text), message_id), reference)
