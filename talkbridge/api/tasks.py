"""`POST ask`, `POST tasks` and `GET tasks/{id}`."""

import secrets

from starlette.responses import JSONResponse, Response

from talkbridge.access import Access
from talkbridge.api import speech
from talkbridge.api.approvals import ApprovalRoutes
from talkbridge.api.calls import Call, KeyAuth
from talkbridge.api.digest import Digest
from talkbridge.api.ids import Ids
from talkbridge.api.quota import Quota
from talkbridge.api.waits import Waits
from talkbridge.api.wire import AskBody, DispatchBody, Json, Rejected, Utterance, parse, present, timestamp
from talkbridge.config.values import is_same_user
from talkbridge.core import Work
from talkbridge.language import Message, english
from talkbridge.store import Store
from talkbridge.store.origin import Origin, Person
from talkbridge.store.tasks import NewTask, Task

_MARGIN = 0.25  # seconds of an ask's timeout that are left for sending the 202


class TaskRoutes:
    """Takes requests from a key's holder, and reports on their work."""

    def __init__(
        self,
        store: Store,
        access: Access,
        auth: KeyAuth,
        ids: Ids,
        waits: Waits,
        approvals: ApprovalRoutes,
        quota: Quota,
    ) -> None:
        self._store = store
        self._access = access
        self._quota = quota
        self._ids = ids
        self._waits = waits
        self._approvals = approvals
        self.routes = [
            auth.route("POST", "ask", self._ask),
            auth.route("POST", "tasks", self._dispatch),
            auth.route("GET", "tasks/{id}", self._get),
        ]

    async def _ask(self, call: Call) -> Response:
        call.require("ask")
        ask = parse(AskBody, call.body)
        with self._store.transaction(synced=False):  # the task's start or the response syncs it
            task = self._submit(call, ask)
            call.remember(JSONResponse({"task": self._accepted(task, "working")}, 202))
        timeout = ask.timeout or self._access.config.agents[task.agent].ask_timeout
        await self._waits.until_answered(task, timeout - call.waited - _MARGIN)
        await call.authenticate_after_wait()
        work = Work(self._store, task.id)
        if work.proposals or not work.ended_at:
            return call.remember(JSONResponse({"task": self._view(work)}, 202))
        # An answer asked from the phone is shown and never spoken, so no limit on speech applies.
        on_screen = ask.context.source == "phone" and not ask.context.in_car
        digest = Digest(work, self._store)
        answer = present(
            spoken=speech.joined(digest.spoken(whole=on_screen)),
            detail_url=digest.detail_url,
            sensitivity=_sensitivity(work),
            text=digest.text,
            state=work.state,
            chat_id=task.chat,
        )
        return call.remember(JSONResponse({"answer": answer}))

    async def _dispatch(self, call: Call) -> Response:
        call.require("dispatch")
        dispatch = parse(DispatchBody, call.body)
        with self._store.transaction():
            task = self._submit(call, dispatch, mode=dispatch.mode)
            accepted = self._accepted(task, "submitted") | {
                "speech": {"ack": english(Message("api_speech.sent"))}
            }
            return call.remember(JSONResponse({"task": accepted}, 202))

    async def _get(self, call: Call) -> Response:
        call.require("ask", "dispatch")
        number = self._ids.task_number(call.id, call.user) or self._ids.task_number(call.id, call.key.user)
        work = Work(self._store, number) if number else None
        if number and not work:
            raise Rejected(410, Message("api_refusal.task_gone"))
        if not work or not is_same_user(work.root.user, call.user) or not call.key.covers(work.root.agent):
            raise Rejected(404, Message("api_refusal.no_task"))
        view = self._view if call.may_ask(work.root.agent) else self._state_only
        return JSONResponse({"task": view(work)})

    def _submit(self, call: Call, said: Utterance, **extra: str) -> Task:
        if not call.may_ask(said.agent_id):
            raise Rejected(422, Message("api_refusal.no_agent"))
        session = said.context.session_id or secrets.token_hex()  # with none, it is a chat of its own
        new = NewTask(
            agent=said.agent_id,
            origin=Origin.API,
            text=said.utterance,
            person=Person(call.user),
            chat=self._ids.chat(said.agent_id, call.user, session),
            context=said.context.model_dump(exclude_none=True) | extra,
        )
        return self._quota.submit(new)

    def _accepted(self, task: Task, state: str) -> Json:
        return {"id": self._ids.task(task), "agent_id": task.agent, "state": state, "chat_id": task.chat}

    def _state_only(self, work: Work) -> Json:
        """For an asker who may no longer ask the agent: how the work went, and none of the agent's words."""
        view = self._accepted(work.root, work.state)
        if work.ended_at:
            status, why = Digest(work, self._store).status, Message("api_speech.may_not_ask")
            view["speech"] = {"status": english(status), "digest": [english(why)]}
        return view

    def _view(self, work: Work) -> Json:
        served = work.root.agent in self._access.config.agents  # a reload can come during an ask
        waiting = next((each for each in work.proposals if each.is_open and served), None)
        digest = Digest(work, self._store)
        return self._accepted(work.root, work.state) | present(
            speech=_speech(work, digest) or None,
            sensitivity=_sensitivity(work),
            detail_url=digest.detail_url,
            text=digest.text or None,
            approval=self._approvals.view(waiting, work.root, work.root.user or "") if waiting else None,
        )


def _speech(work: Work, digest: Digest) -> Json:
    """The spec's `speech` of a task: its digest once it has ended, and its current step until then."""
    if work.ended_at:
        return {"status": english(digest.status), "digest": digest.spoken()}
    if work.state != "working":
        return {}
    latest = work.tasks[-1]
    if latest.ended_at:  # only its actions are left
        approved_at = max(proposal.decided_at or 0 for proposal in work.proposals)
        return {"step": english(Message("api_speech.running_action")), "step_at": timestamp(approved_at)}
    step = None if work.audience.is_private else speech.step(english(latest.step or ""))
    return {"step": step, "step_at": timestamp(latest.step_at)} if step and latest.step_at else {}


def _sensitivity(work: Work) -> str:
    return "private" if work.audience.is_private else "personal"
