"""`GET attention` and `POST approvals/{id}`: what only the phone can tell about a decision.

The core has the other rules. The API calls a proposal an approval.
"""

import anyio
from starlette.responses import JSONResponse, Response

from talkbridge.access import Access
from talkbridge.api import speech
from talkbridge.api.calls import Call, KeyAuth, groups_or_503
from talkbridge.api.devices import DeviceRoutes, Proof
from talkbridge.api.ids import Ids
from talkbridge.api.prompts import prompt_for
from talkbridge.api.talk import TalkGateway
from talkbridge.api.waits import Waits
from talkbridge.api.wire import Json, Rejected, Verdict, parse, present, timestamp
from talkbridge.common.clock import Clock
from talkbridge.core import Decision, Refusal, Refused
from talkbridge.core.decisions import needs_face_id
from talkbridge.core.descriptions import RESULT_WINDOW, result_text, still_needed, verification_text
from talkbridge.core.privacy import as_spoken_to
from talkbridge.core.proposals import Proposals
from talkbridge.language import Message, english
from talkbridge.store import Store
from talkbridge.store.origin import Origin, Person
from talkbridge.store.proposals import OPEN, StoredProposal
from talkbridge.store.tasks import Task

TALK_DEADLINE = 8  # seconds for Talk to say who is in a room, and what its proposals look like now

_STANDS_IN_FOR_PHRASE = ("screen", "face_id", "code_word")
_STATES = {"pending": "pending", "held": "held", "denied": "denied"}
_STATES |= dict.fromkeys(("approved", "running", "done", "failed", "unknown"), "approved")
_STATES |= dict.fromkeys(("expired", "withdrawn", "stale"), "expired")


class ApprovalRoutes:
    """Shows open proposals to a phone, and takes its decisions."""

    def __init__(
        self,
        store: Store,
        access: Access,
        clock: Clock,
        proposals: Proposals,
        auth: KeyAuth,
        ids: Ids,
        waits: Waits,
        devices: DeviceRoutes,
        talk: TalkGateway | None,
    ) -> None:
        self._store = store
        self._access = access
        self._clock = clock
        self._proposals = proposals
        self._ids = ids
        self._waits = waits
        self._devices = devices
        self._nonces = store.devices
        self._talk = talk
        self.routes = [
            auth.route("GET", "attention", self._attention),
            auth.route("POST", "approvals/{id}", self._decide),
        ]

    def view(self, proposal: StoredProposal, task: Task | None, user: str) -> Json:
        """The proposal as the spec's approval object, with only what this user's phone may say."""
        config, proposers = self._access.config, self._store.tasks.proposers(proposal.number)
        proposal = as_spoken_to(user, proposal, proposers)
        asker = None if proposal.asker == user else proposal.asker
        return {"class": proposal.approval_class} | present(
            id=self._ids.approval(proposal),
            task_id=self._ids.task(task) if task else None,
            action=proposal.action,
            target=proposal.target,
            spoken_prompt=prompt_for(proposal, config, asker=asker).text,
            confirm_phrase=None if proposal.approval_class == "routine" else proposal.confirm_phrase,
            car_allowed=self._car_allowed(proposal),
            expires_at=timestamp(proposal.expires_at),
            state=_STATES[proposal.state],
            requires="face_id" if needs_face_id(proposal, config) else None,
            auth_nonce=self._nonce(proposal),
            number=proposal.number,
            title=english(proposal.title),
            evidence=english(proposal.evidence),
            reason=proposal.reason or None,
            verification=english(verification_text(proposal)),
        )

    def _car_allowed(self, proposal: StoredProposal) -> bool:
        config = self._access.config
        return prompt_for(proposal, config).fit_for_car and not needs_face_id(proposal, config)

    async def _attention(self, call: Call) -> Response:
        joined: set[str | None] = {None}

        async def look_in(room: str) -> None:
            if self._talk and call.user in (await self._talk.members(room) or ()):
                joined.add(room)

        with groups_or_503():
            for each in self._store.proposals.in_state(*OPEN):  # a room's own list may name a group
                await self._access.load_approver(call.user, each.rule, fresh=False)
        rooms = {proposal.room for proposal in self._open_for(call) if proposal.room}
        with self._clock.move_on_after(TALK_DEADLINE):
            async with anyio.create_task_group() as group:
                for room in rooms:
                    group.start_soon(look_in, room)
        call.authenticate_again()
        items = [
            {
                "type": "approval",
                "agent_id": each.agent,
                "approval": self.view(each, self._task(call, each), call.user),
            }
            for each in self._open_for(call)
            if each.room in joined
        ]
        return JSONResponse({"items": items})

    def _open_for(self, call: Call) -> list[StoredProposal]:
        now = self._clock.now()
        proposals = self._store.proposals.in_state(*OPEN)
        return [each for each in proposals if each.is_approvable_at(now) and call.may_approve(each.rule)]

    def _task(self, call: Call, proposal: StoredProposal) -> Task | None:
        """The caller's own task, if one made this proposal."""
        tasks = self._store.tasks.proposers(proposal.number)
        return next((task for task in tasks if task.origin is Origin.API and task.user == call.user), None)

    async def _decide(self, call: Call) -> Response:
        verdict, proposal = parse(Verdict, call.body), self._ids.proposal(call.id)
        if not proposal:
            raise Rejected(409, Refusal.UNKNOWN.text)
        with groups_or_503():
            await self._proposals.load_approvers(proposal.number, call.user)
        objection = await self._objection(call, verdict, proposal)
        with self._store.transaction():
            call.authenticate_again()
            if replayed := call.replay():  # a copy of this request got ahead while we asked Talk
                return replayed
            response = call.remember(self._apply(call, verdict, proposal, objection))
        if verdict.decision != "approve" or response.status_code != 200:
            return response
        proposal = await self._waits.until_ended(proposal, RESULT_WINDOW - call.waited)
        if not proposal.ended_at:  # with no `spoken`, Snag says that it will tell when it is done
            return response
        proposal = as_spoken_to(call.user, proposal, self._store.tasks.proposers(proposal.number))
        spoken = speech.spoken(english(result_text(proposal, aloud=True)), speech.CHUNK)
        spoken = spoken or english(Message("action_result.done"))
        return call.remember(JSONResponse({"spoken": spoken, "state": _STATES[proposal.state]}))

    async def _objection(self, call: Call, verdict: Verdict, proposal: StoredProposal) -> Message | None:
        """A reason to refuse the decision that only this channel can see, or None."""
        rules = proposal.rules_to_deny if verdict.decision == "deny" else [proposal.rule]
        if not (rules := list(filter(call.may_decide, rules))):
            return Message("api_refusal.key_cannot_decide")
        approving = verdict.decision == "approve"
        if approving and verdict.context.in_car and not self._car_allowed(proposal):
            return Refusal.DRIVING.text
        if not proposal.room or not proposal.is_open:
            return None
        with self._clock.move_on_after(TALK_DEADLINE):
            if self._talk:
                members = [await self._talk.members(rule.room) for rule in rules if rule.room]
                if any(call.user in (each or ()) for each in members):
                    if not approving or await self._talk.inspect(proposal):
                        return None
                elif None not in members:
                    return Message("api_refusal.not_in_room")
        return Message("api_refusal.talk_unreachable")

    def _apply(
        self, call: Call, verdict: Verdict, proposal: StoredProposal, objection: Message | None
    ) -> Response:
        # Someone who cannot approve it must not be able to spend its nonce.
        approving = verdict.decision == "approve" and call.may_approve(proposal.rule)
        proof = self._devices.proof(call, verdict, self._nonce(proposal)) if approving else Proof()
        if proof.verified:
            self._nonces.replace_nonce(proposal.number)
        decision = Decision(
            number=proposal.number,
            verb=verdict.decision,
            person=Person(call.user),
            channel="api",
            at=call.at,
            phrase=verdict.heard_phrase or "",
            asserted=proof.method in _STANDS_IN_FOR_PHRASE,
            face_id=proof.method == "face_id",
            driving=verdict.context.driving,
            objection=objection,
        )
        try:
            decided = self._proposals.decide(decision)
        except Refused as refused:
            failed_check = verdict.auth is not None and proof.method is None
            nonce = self._nonce(proposal) if verdict.decision == "approve" else None
            return JSONResponse(
                self._refusal(refused, proposal, failed_check) | present(auth_nonce=nonce), 409
            )
        if approving and not proof.verified:
            self._nonces.replace_nonce(proposal.number)
        if approving and decided.is_open:  # Snag takes any 200 for "approved"
            needed = still_needed(decided.quorum - len(self._proposals.approvers(decided)))
            spoken = english(Message("api_speech.counted", needed=needed))
            return JSONResponse({"spoken": spoken, "auth_nonce": self._nonce(proposal)}, 409)
        return JSONResponse({"state": _STATES[decided.state]})

    def _refusal(self, refused: Refused, proposal: StoredProposal, failed_check: bool) -> Json:
        spoken = english(refused.text)
        match refused.refusal:
            case Refusal.FACE_ID:
                spoken = english(Message("api_refusal.bad_assertion")) if failed_check else spoken
                return {"spoken": spoken, "requires": "face_id"}
            case Refusal.EXPIRED:  # the store may be a second behind
                return {"spoken": spoken, "state": "expired"}
            case Refusal.DECIDED | Refusal.WITHDRAWN:
                latest = self._store.proposals.get(proposal.number) or proposal
                return {"spoken": spoken, "state": _STATES[latest.state]}
        return {"spoken": spoken}

    def _nonce(self, proposal: StoredProposal) -> str:
        return self._ids.nonce(proposal, self._nonces.nonce_turn(proposal.number))
