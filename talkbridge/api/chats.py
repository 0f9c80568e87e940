"""`GET chats` and `GET chats/{id}`: the caller's own conversations over the API, with nothing cut."""

import re
from collections.abc import Iterator

from starlette.responses import JSONResponse, Response

from talkbridge.access import Access
from talkbridge.api.calls import Call, KeyAuth
from talkbridge.api.digest import answer_of
from talkbridge.api.ids import Ids
from talkbridge.api.wire import Json, Rejected, present, timestamp
from talkbridge.common.text import one_line, shorten
from talkbridge.core.descriptions import result_text
from talkbridge.language import Message, english
from talkbridge.store import Store
from talkbridge.store.chats import ChatSummary
from talkbridge.store.tasks import Task

CHATS_A_PAGE = 50
TASKS_A_PAGE = 20


class ChatRoutes:
    """Serves the list of a user's chats, and each one's transcript, a page at a time."""

    def __init__(self, store: Store, access: Access, auth: KeyAuth, ids: Ids) -> None:
        self._store = store
        self._access = access
        self._table = store.chats
        self._ids = ids
        self.routes = [
            auth.route("GET", "chats", self._list),
            auth.route("GET", "chats/{id}", self._get),
        ]

    async def _list(self, call: Call) -> Response:
        call.require("ask", "dispatch")
        agents = [agent for agent in self._access.config.agents if call.may_ask(agent)]
        chats = self._table.of_user(call.user, agents, before=_before(call), limit=CHATS_A_PAGE)
        before = chats[-1].latest_task if len(chats) == CHATS_A_PAGE else None
        return JSONResponse(present(chats=[self._view(chat) for chat in chats], before=before))

    async def _get(self, call: Call) -> Response:
        call.require("ask", "dispatch")
        chat = self._table.get(call.id, call.user)
        if not chat and self._ids.is_chat(call.id, call.user):
            raise Rejected(410, Message("api_refusal.chat_gone"))
        if not chat or not call.may_ask(chat.agent):
            raise Rejected(404, Message("api_refusal.no_chat"))
        tasks = self._table.tasks(chat.id, before=_before(call), limit=TASKS_A_PAGE)
        todos = self._table.plan(chat.id)
        transcript = present(
            chat=self._view(chat),
            messages=[message for task in tasks for message in self._messages(task)],
            plan=None if todos is None else {"todos": todos},
            before=tasks[0].id if len(tasks) == TASKS_A_PAGE else None,
        )
        return JSONResponse(transcript)

    def _view(self, chat: ChatSummary) -> Json:
        return {
            "id": chat.id,
            "agent_id": chat.agent,
            "title": shorten(one_line(chat.opening), 80),
            "status": "running" if chat.working else "idle" if chat.settled else "waiting",
            "sensitivity": "private" if chat.is_private else "personal",
            "created_at": timestamp(chat.created_at),
            "updated_at": timestamp(chat.updated_at),
        }

    def _messages(self, task: Task) -> Iterator[Json]:
        asked = [] if task.resumes else [{"type": "text", "text": task.text}]
        for role, parts, at in (
            ("user", asked, task.created_at),
            ("assistant", list(self._parts(task)), task.ended_at or task.created_at),
        ):
            if parts:
                yield {
                    "id": f"m_{task.id}_{role}",
                    "role": role,
                    "parts": parts,
                    "task_id": self._ids.task(task),
                    "created_at": timestamp(at),
                }

    def _parts(self, task: Task) -> Iterator[Json]:
        for part in self._store.tasks.parts(task):
            yield {"type": part.kind, "text": english(part.text), "ok": bool(part.ok)}
        if answer := english(answer_of(task, self._store)):
            yield present(type="text", text=answer, ok=task.state == "completed", detail_url=task.detail_url)
        for proposal in self._store.proposals.of_task(task.id):
            yield present(
                type="approval",
                text=english(proposal.title),
                approval_id=self._ids.approval(proposal),
                result=english(result_text(proposal)) if proposal.ended_at else None,
            )


def _before(call: Call) -> int:
    text = call.request.query_params.get("before", "9" * 18)
    if not re.fullmatch(r"[0-9]{1,18}", text):
        raise Rejected(400, Message("api_refusal.unreadable"), detail="before: pass the last page's `before`")
    return int(text)
