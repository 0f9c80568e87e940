"""Several people use the bridge in a seeded order, and no secret reaches anywhere that is not entitled to it.

The agent is as careless as can be: it repeats its request, its files and its history in every answer.
"""

import json
import random
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

import pytest

from talkbridge import Action, Agent, CalledTool, Failed, Proposal, Reply, ToolRound
from talkbridge.store.keys import SCOPES
from talkbridge.testing import Phone
from tests.promises.entitlement import MARK, Entitlement, Person, Place
from tests.support.doubles.proxy import Answer
from tests.support.ops import Gate

pytestmark = [pytest.mark.chat_style, pytest.mark.simulator]

TARGETS = ("mail", "vpn")  # few, so that requests are often equal


@dataclass
class Sent:
    """A person's message that still stands."""

    person: Person
    room: Place
    id: int
    said: list  # the secrets in its text and its file
    answered: list = field(default_factory=list)  # those that only its answer has


@dataclass
class Wish:
    """A request for an action."""

    person: Person
    place: Place
    target: str
    is_private: bool


def _read(message):
    """The files of an earlier turn or of a room's message, or nothing if they are gone."""
    with suppress(Failed):
        return repr([file.read() for file in message.attachments])
    return ""


class Office:
    """The people, their rooms and phones, and the agent. Its public methods are what people do."""

    def __init__(self, harness, seed):
        self.harness = harness
        self.random = random.Random(seed)
        self.rules = Entitlement()
        self.messages, self.wishes, self.proposals, self.diary = [], [], {}, []
        self._rows, self._phones, self._gate, self._output = set(), [], None, ""
        self.people = [Person(each) for each in (harness.alice, harness.bob, harness.add_person("carol"))]
        self.approver, bob, carol = self.people
        styles = ("chat", "snag") if seed % 2 else ("snag", "chat")
        harness.config["rooms"] = {"direct": {"match": "direct", "agent": "ops"}}
        self.approvals = self._room("approvals", styles[0], self.approver, bob)
        self.lounge = self._room("lounge", styles[1], bob, carol)
        self.nook = self._room("nook", styles[0], carol)
        harness.config["api"] = {"listen": "127.0.0.1:0"}
        harness.start(
            self._agent(), users=[each.account.id for each in self.people], approval_room="approvals"
        )
        for person in self.people:
            self._equip(person)

    # The agent

    def _agent(self):
        office = self

        class Reset(Action):
            summary = "reset the password"

            def check(self):
                return True

            def run(self):
                office._pause()
                return office._output

        def handle(request):
            answer = self._repeat(request)
            verb, *words = request.text.split() or [""]
            if "privately" in words:
                yield Reply(self._output, sensitivity="private")
            yield ToolRound([CalledTool("look", "{}", answer)])
            if verb == "reset":
                yield Proposal(Reset(target=words[0]), request.text)
            yield answer

        return Agent(handle, actions=[Reset], resume=self._repeat)

    def _repeat(self, request, outcomes=()):
        person = next(each for each in self.people if each.account.id == request.user)
        own = person.direct if request.direct else person.pocket
        place = next((each for each in self.rooms if each.name == request.room), own)
        given = {"text": request.text, "quote": request.quote, "history": request.history}
        given = {part: repr(value) for part, value in (given | {"outcomes": outcomes}).items()}
        for part, text in given.items():
            self.rules.see_in_request(part, person, place, text)
        for said in request.conversation():
            self.rules.see_in_conversation(person, place, said.text + _read(said), is_bots=said.by_bot)
        self.rules.see_in_request("history", person, place, " ".join(map(_read, request.history)))
        if "slowly" in request.text:
            self._pause()
        with suppress(Failed):
            given["files"] = repr([file.read() for file in request.attachments])
            self.rules.see_in_request("attachments", person, place, given["files"])
        return " ".join(["I saw", *dict.fromkeys(MARK.findall(repr(given)))])

    def _pause(self):
        if gate := self._gate:
            gate.pass_through()

    # What people do

    def ask(self):
        self._say(*self._somebody(), "note")

    def ask_privately(self):
        self._say(*self._somebody(), "tell me privately")

    def send_a_file(self):
        self._send_file(*self._somebody(in_a_room=True))

    def quote(self):
        quoted = self._a_message()
        self._quote(self.random.choice(quoted.room.members), quoted)

    def propose(self):
        self._propose(*self._somebody(), self.random.choice(TARGETS), self.random.random() < 0.3)

    def propose_the_same(self):
        target = self.random.choice(TARGETS)
        for _ in range(2):
            self._propose(*self._somebody(), target)
        self.decide("approve", target)

    def decide(self, decision=None, target=None):
        if not self._open_proposals():
            self.propose()
        waiting = [each for each in self._open_proposals() if target in (None, self._wish(each).target)]
        approval = self.random.choice(waiting)
        decision = decision or self.random.choice(["approve", "approve", "deny"])
        self._output = self._result_of(approval)
        if self.random.random() < 0.3:
            self.rules.see_on_phone(self.approver, self.approver.phone.decide(approval, decision).text)
        else:
            word = "go" if decision == "approve" else "deny"
            self.approver.account.post(self.approvals.token, f"{word} {approval['number']}")
        self._settle(self.approvals)

    def share_a_proposal(self):
        """The later request opens it and is deleted. Then it is denied, with a reason."""
        room, (first, second) = self.approvals, self.random.sample(self.approvals.members, 2)
        self.wishes += [Wish(person, room, "disk", False) for person in (first, second)]
        with self._paused() as gate:
            self._say(first, room, "reset disk slowly", settle=False)
            gate.wait()
            opener = self._say(second, room, "reset disk", settle=False)
            self.harness.wait_for_row(lambda row: row.parent_id == opener.id, opener.id, room.token)
        self._settle(room)
        self._delete(opener)
        self._settle(room)
        approval = self._proposal_for("disk")
        self.approver.account.post(room.token, f"deny {approval['number']} it is {self._result_of(approval)}")
        self._settle(room)

    def question_an_asker(self):
        """The approver asks why, and the asker answers. Then the proposal is decided."""
        asker = self.people[2]
        self._propose(asker, asker.direct, "printer")
        parent = self.harness.wait_for_row(lambda row: "printer" in row.text, room=self.approvals.token)
        for person, room, other in (
            (self.approver, self.approvals, asker.direct),
            (asker, asker.direct, self.approvals),
        ):
            mark = self.rules.mint("relay", room, person)
            self.rules.secrets[mark].passed_to = other
            person.account.post(room.token, f"what about {mark}", reply_to=parent.id)
            reader = other.members[0].account
            parent = self.harness.wait_for_row(
                lambda row, mark=mark: mark in row.text, 0, other.token, reader
            )
        self.decide(target="printer")

    def stop(self):
        person, room = self._somebody(in_a_room=True)
        self._propose(person, room, self.random.choice(TARGETS))
        person.account.post(room.token, "stop")
        self._settle(room)

    def start_afresh(self):
        person = self.random.choice(self.people)
        sent = self._say(person, person.direct, "note")  # Snag style has no `new`
        for secret in self.rules.of(sent.room):
            secret.forgotten_by.add(sent.person)
        sent.person.account.post(sent.room.token, "/new")
        self._settle(sent.room)
        self._say(sent.person, sent.room, "note")

    def delete(self):
        sent = self._a_message()
        self._delete(sent)
        self._say(sent.person, sent.room, "note")

    def delete_a_file_that_was_talked_about(self):
        sent = self._send_file(*self._somebody(in_a_room=True))
        self._say(sent.person, sent.room, "note")
        self._delete(sent)
        self._say(sent.person, sent.room, "note")

    def delete_what_was_quoted(self):
        quoted = self._send_file(*self._somebody(shared=True))
        [person] = [each for each in quoted.room.members if each is not quoted.person]
        self._quote(person, quoted)
        self._delete(quoted)
        self._say(person, quoted.room, "note")

    def delete_a_file_before_it_is_read(self):
        """Someone else's file of that name then takes its place in the bot's folder."""
        person, room = self._somebody(in_a_room=True)
        other = self.random.choice([each for each in self.people if each is not person])
        with self._paused() as gate:
            sent = self._send_file(person, room, "read it slowly", settle=False)
            gate.wait()
            self._delete(sent)
            self._until_read(room)
            self._send_file(other, other.direct, settle=False)
        self._settle(other.direct)

    def edit(self):
        sent = self._say(*self._somebody(in_a_room=True), "note")
        self._erase(self.rules.secrets[mark] for mark in sent.said)
        sent.said = [self.rules.mint("edit", sent.room, sent.person)]
        sent.person.account.edit(sent.room.token, sent.id, f"note {sent.said[0]}")
        self._say(sent.person, sent.room, "note")

    def clear(self):
        sent = self._say(*self._somebody(shared=True), "note")
        self._erase(self.rules.of(sent.room))
        self.messages = [each for each in self.messages if each.room is not sent.room]
        self.harness.moe.talk("DELETE", f"/v1/chat/{sent.room.token}")
        self._say(sent.person, sent.room, "note")

    def join(self):
        """Someone comes in between a private request and its result."""
        [owner] = self.nook.members
        self._propose(owner, self.nook, "wifi", is_private=True)
        with self._visitor():
            self.decide("approve", "wifi")
            self._say(owner, self.nook, "tell me privately")

    def join_while_a_result_is_sent_again(self):
        [owner] = self.nook.members
        self._propose(owner, self.nook, "door", is_private=True)
        approval = self._proposal_for("door")
        self._output = self._result_of(approval)
        outage = self.harness.proxy.fail(Answer(502), method="POST", body=self._output, times=None)
        with self._paused() as gate:
            self.approver.account.post(self.approvals.token, f"go {approval['number']}")
            gate.wait()
            self.harness.clock.advance(20)
        outage.wait()
        with self._visitor():
            outage.lift()
            self.harness.clock.advance(30)
            self._settle(self.nook)

    def hide_the_members(self):
        person, room = self.random.choice(self.lounge.members), self.lounge
        refusal = Answer(403, json.dumps({"ocs": {"meta": {"statuscode": 403}, "data": []}}).encode())
        fault = self.harness.proxy.fail(refusal, method="GET", path=f"{room.token}/participants", times=None)
        self._say(person, room, "tell me privately")
        fault.lift()

    def disable_an_account(self):
        person = self.random.choice(self.people[1:])
        self._say(person, person.pocket, "note")
        for is_enabled in (False, True):
            self.harness.nextcloud.set_enabled(person.account, is_enabled)
            person.is_enabled = is_enabled
            self.harness.clock.advance(60)
            self._look_at_phone(person)

    def give_an_id_to_someone_new(self):
        old = self.people[1]
        for place in (old.pocket, self.lounge):
            self._say(old, place, "note")
        self._look_at_rooms()
        self.harness.nextcloud.delete_user(old.account)
        old.is_enabled = False
        self.messages = [each for each in self.messages if each.person is not old]
        new = self.people[1] = Person(self.harness.nextcloud.create_user(old.account.id))
        for room in (self.approvals, self.lounge):
            room.members[room.members.index(old)] = new
            self.harness.moe.add(room.token, new.account)
        self.harness.clock.advance(60)
        self._equip(new)
        for place in (self.lounge, new.pocket):
            self._say(new, place, "note")
        self._look_at_phone(old)
        self._look_at_phone(new)

    def look_everywhere(self):
        self._look_at_rooms()
        for person in self._phones:
            self._look_at_phone(person)
        self.rules.see_in_audit_trail(repr(self.harness.audit()))

    # The steps that those are made of

    @property
    def rooms(self):
        return [self.approvals, self.lounge, self.nook, *(each.direct for each in self.people if each.direct)]

    def _room(self, name, style, *members):
        """The nook is its one member's own. The others have a moderator, who asks for nothing."""
        owner = members[0].account if len(members) == 1 else self.harness.moe
        guests = [each.account for each in members if each.account is not owner]
        token = owner.create_room(name, *guests, self.harness.bot)
        self.harness.config["rooms"][name] = {"token": token, "agent": "ops", "style": style}
        return Place(name, token, list(members))

    def _equip(self, person):
        user = person.account.id
        with self.harness.store() as store:
            key = store.keys.create(f"phone-{len(self._phones)}", user, SCOPES)
        url = self.harness.api_url
        person.phone = self.harness.enter_context(Phone(url, key, now=self.harness.clock.now))
        person.pocket = Place(f"the phone of {user}", None, [person])
        person.direct = Place(f"the chat of {user}", person.account.direct_chat(self.harness.bot), [person])
        self._phones.append(person)

    def _somebody(self, in_a_room=False, shared=False):
        pockets = [] if in_a_room else [each.pocket for each in self.people]
        place = self.random.choice([self.approvals, self.lounge] if shared else self.rooms + pockets)
        return self.random.choice(place.members), place

    def _a_message(self):
        return self.random.choice(self.messages) if self.messages else self._send_file(*self._somebody(True))

    def _say(self, person, place, words, settle=True, **how):
        mark = self.rules.mint("request", place, person)
        answered = []
        if "privately" in words:
            self._output = self.rules.mint("answer", place, person, is_private=True)
            answered.append(self._output)
        text, sent = f"{words} {mark}", None
        self.diary.append(f"  {person.account.id} in {place.name}: {text}")
        if place.token:
            sent = Sent(person, place, person.account.post(place.token, text, **how).id, [mark], answered)
            self.messages.append(sent)
        else:
            self.rules.see_on_phone(person, person.phone.ask("ops", text).raise_for_status().text)
        if settle:
            self._settle(place)
        return sent

    def _send_file(self, person, room, caption="read it", settle=True):
        mark = self.rules.mint("file", room, person)
        self.diary.append(f"  {person.account.id} in {room.name}: a file with {mark}")
        message = person.account.share_file(room.token, "payslip.txt", mark.encode(), caption)
        self.messages.append(sent := Sent(person, room, message.id, [mark]))
        if settle:
            self._settle(room)
        return sent

    def _quote(self, person, quoted):
        for mark in quoted.said:
            self.rules.secrets[mark].chats.add(person)
            self.rules.secrets[mark].forgotten_by.discard(person)
        self._say(person, quoted.room, "see", reply_to=quoted.id)

    def _delete(self, sent):
        self.diary.append(f"  deleted: {sent.said}")
        self._erase(self.rules.secrets[mark] for mark in sent.said + sent.answered)
        self.messages.remove(sent)
        sent.person.account.delete(sent.room.token, sent.id)

    def _erase(self, secrets):
        self._look_at_rooms()  # what stands there already was posted rightly
        for secret in secrets:
            secret.is_erased = True

    def _propose(self, person, place, target, is_private=False):
        self.wishes.append(wish := Wish(person, place, target, is_private))
        self._say(person, place, f"reset {target}" + " privately" * is_private)
        self._open_proposals(wish)

    def _open_proposals(self, wish=None):
        """As the approver's phone lists them. One that comes with no request takes over from a joined one."""
        approvals = self.approver.phone.attention()
        self.rules.see_on_phone(self.approver, json.dumps(approvals))
        for approval in approvals:
            target = next(each.target for each in self.wishes if each.target in approval["spoken_prompt"])
            self.proposals.setdefault(approval["number"], wish or Wish(None, self.approvals, target, False))
        return approvals

    def _proposal_for(self, target):
        [approval] = [each for each in self._open_proposals() if self._wish(each).target == target]
        return approval

    def _wish(self, approval):
        return self.proposals[approval["number"]]

    def _result_of(self, approval):
        """An approval covers the asker whom it names, and any others who asked in the approver's sight."""
        first = self._wish(approval)
        covered = [
            wish
            for wish in self.wishes
            if (wish.place, wish.target) == (first.place, first.target)
            and (wish.person is first.person or (wish.place is self.approvals and not first.is_private))
        ]
        is_private = all(wish.is_private for wish in covered)
        return self.rules.mint(
            "result", first.place, *(wish.person for wish in covered), is_private=is_private
        )

    @contextmanager
    def _paused(self):
        gate = self._gate = Gate()
        try:
            yield gate
        finally:
            self._gate = None
            gate.open()

    @contextmanager
    def _visitor(self):
        [owner], visitor = self.nook.members, self.people[1]
        self._look_at_rooms()
        owner.account.add(self.nook.token, visitor.account)
        self.nook.members.append(visitor)
        yield
        self._look_at_rooms()
        owner.account.remove(self.nook.token, visitor.account)
        self.nook.members.remove(visitor)

    def _until_read(self, room):
        """The bot reads a room in order, and refuses this decision."""
        account = room.members[0].account
        marker = account.post(room.token, "go 0")
        self.harness.wait_for_row(lambda row: row.parent_id == marker.id, marker.id, room.token, account)

    def _settle(self, place):
        if place.token:
            self._until_read(place)
        tokens = {room.token for room in self.rooms}  # a deleted account's chat takes no more posts
        self.harness.wait_for_store(
            lambda store: (
                not (store.rooms.with_decisions() or tokens.intersection(store.posts.rooms_waiting()))
                and self.harness.core.is_idle
            )
        )
        self.harness.clock.advance(2)

    def _look_at_rooms(self):
        for room in self.rooms:
            for row in room.members[0].account.history(room.token):
                if row.actor_id == self.harness.bot.id and (row.id, row.text) not in self._rows:
                    self._rows.add((row.id, row.text))
                    self.rules.see_in_room(room, repr(row))

    def _look_at_phone(self, person):
        chats, attention = (person.phone.send("GET", path) for path in ("chats", "attention"))
        paths = [f"chats/{chat['id']}" for chat in chats.json().get("chats", [])]
        for response in (chats, attention, *(person.phone.send("GET", path) for path in paths)):
            self.rules.see_on_phone(person, response.text)


STEPS = [
    *[Office.ask_privately, Office.propose, Office.propose_the_same, Office.decide] * 2,
    Office.ask,
    Office.send_a_file,
    Office.quote,
    Office.delete,
    Office.share_a_proposal,
    Office.question_an_asker,
    Office.stop,
    Office.start_afresh,
    Office.delete_a_file_that_was_talked_about,
    Office.delete_what_was_quoted,
    Office.delete_a_file_before_it_is_read,
    Office.edit,
    Office.clear,
    Office.join,
    Office.join_while_a_result_is_sent_again,
    Office.hide_the_members,
    Office.disable_an_account,
    Office.give_an_id_to_someone_new,
]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_no_secret_reaches_anywhere_that_is_not_entitled_to_it(harness, seed):
    office = Office(harness, seed)
    for step in [*office.random.sample(STEPS, len(STEPS)), Office.look_everywhere]:
        office.diary.append(step.__name__)
        step(office)
        assert not office.rules.leaks, "\n".join([*office.diary, *office.rules.leaks])
    # A bridge that said nothing would leak nothing.
    parts = {"text", "quote", "history", "attachments", "conversation", "outcomes"}
    assert set(office.rules.seen) == {"room", "phone", *parts}
