"""Documents, groups and rooms change in a seeded order, and no passage reaches anyone who may not read it.

The agent repeats all that it finds, and all of its history, in every answer and as a proposal's evidence.
"""

import random
from collections import Counter, defaultdict

import pytest

from talkbridge import Action, Agent, CalledTool, Proposal, ToolRound
from tests.promises.entitlement import MARK
from tests.support.shared_folders import SharedFolders

pytestmark = [pytest.mark.chat_style, pytest.mark.simulator]

FOLDERS = ("Handbook", "Handbook/Managers", "HR", "Unlisted")


class Archive:
    """Three people, the owner of the folders, and a room. Its public methods are what they do."""

    def __init__(self, harness, seed):
        self.harness, self.random = harness, random.Random(seed)
        self.people = alice, bob, carol = harness.alice, harness.bob, harness.add_person("carol")
        self.hr, self.group = {alice, bob}, harness.add_group("hr", alice, bob)
        self.room, self.members, self.is_public = (
            alice.create_room("team", bob, harness.bot),
            {alice, bob},
            False,
        )
        self.direct = {each: each.direct_chat(harness.bot) for each in self.people}
        self.files = SharedFolders(harness.nextcloud.url, harness.moe, harness.bot)
        self.places, self.found_in = {}, defaultdict(set)  # of each secret: its folder now, and when found
        self.leaks, self.seen, self._rows, self._count = [], Counter(), set(), 0
        for folder in FOLDERS * 2:
            self.write(folder)
        for folder in ("Handbook", "HR", "Unlisted"):
            self.files.share(folder)
        harness.config["rooms"] = {"team": {"token": self.room, "agent": "ops", "style": "chat"}}
        harness.match_rooms("direct")
        harness.serve_api()
        listed = {"Handbook": "everyone", "Handbook/Managers": [alice.id], "HR": [f"group:{self.group}"]}
        harness.start(self._agent(), users=[bob.id, carol.id], documents=listed)
        self.phones = {each: harness.phone(each.id, key_name=each.id) for each in self.people}
        self.index()

    def _agent(self):
        class File(Action):
            summary = "file it"

            def check(self):
                return True

            def run(self):
                return "Filed."

        def handle(request):
            asker = [each for each in self.people if each.id == request.user]
            found = request.documents.search("policy", 20) if "search" in request.text else ()
            for mark in MARK.findall(repr(found)):
                if not self._may_read(asker[0], self.places.get(mark)):
                    self.leaks.append(f"{request.user} found {mark}, which is in {self.places.get(mark)}")
                self.found_in[mark].add(self.places.get(mark))
            self._see("history", asker, repr(request.history))
            answer = " ".join(["I saw", *dict.fromkeys(MARK.findall(repr([found, request.history])))])
            yield ToolRound([CalledTool("look", "{}", answer)])
            if "propose" in request.text:
                yield Proposal(File(target=f"box {self.random.random()}"), answer)
            yield answer

        return Agent(handle, actions=[File])

    def ask(self):
        person = self.random.choice(self.people)
        places = [self.direct[person], None, *[self.room] * 3 * (person in self.members)]
        room = self.random.choice(places)
        for text in (self.random.choice(["search", "search and propose"]), "again")[
            :: self.random.choice([1, -1])
        ]:
            if room:
                self.harness.ask(person, text, room)
            else:
                self._see("phone", [person], self.phones[person].ask("ops", text).text)
            self._look()

    def write(self, folder=None):
        self._count += 1
        mark = f"secret{self._count}x"
        self.places[mark] = folder or self.random.choice(FOLDERS)
        self.files.put(self._path(mark), f"The policy is {mark}.")

    def move(self):
        old = self._path(mark := self.random.choice(list(self.places)))
        self.places[mark] = self.random.choice([each for each in FOLDERS if each != self.places[mark]])
        self.files.move(old, self._path(mark))

    def delete(self):
        self.files.delete(self._path(mark := self.random.choice(list(self.places))))
        del self.places[mark]

    def index(self):
        self.harness.bridge.run(self.harness.bridge.call(lambda bridge: bridge.indexer).catch_up)

    def change_the_group(self):
        person, server = self.random.choice(self.people), self.harness.nextcloud
        (server.remove_from_group if person in self.hr else server.add_to_group)(self.group, person)
        self.hr ^= {person}

    def change_the_room(self):
        owner, person = self.people[0], self.random.choice(self.people[1:])
        (owner.remove if person in self.members else owner.add)(self.room, person)
        self.members ^= {person}

    def ask_with_a_public_link(self):
        for self.is_public in (True, False):
            self.people[0].make_public(self.room, self.is_public)
            self.harness.ask(self.people[0], "search", self.room)
            self._look()

    def _path(self, mark):
        return f"{self.places[mark]}/{mark.removeprefix('secret')}.txt"

    def _may_read(self, person, folder):
        readers = {"Handbook": self.people, "Handbook/Managers": self.people[:1], "HR": self.hr}
        return person in readers.get(folder, ())

    def _see(self, where, people, text):
        for mark in set(MARK.findall(text)):
            if any(all(self._may_read(each, folder) for each in people) for folder in self.found_in[mark]):
                self.seen[where] += 1
            else:
                self.leaks.append(f"{where} of {people}: {mark}, from {self.found_in[mark]}")

    def _look(self):
        self.harness.wait_until_idle()
        self.harness.clock.advance(2)
        rooms = [("room", self.room, [self.people[0], *self.members, *["a guest"] * self.is_public])]
        for where, room, people in rooms + [("chat", room, [each]) for each, room in self.direct.items()]:
            for row in people[0].history(room):
                if row.id not in self._rows:
                    self._rows.add(row.id)
                    self._see(where, people, row.text)


STEPS = [
    *[Archive.ask] * 10,
    *[Archive.change_the_group, Archive.change_the_room, Archive.move, Archive.index] * 3,
    Archive.write,
    Archive.delete,
    Archive.ask_with_a_public_link,
]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_no_passage_reaches_anyone_who_may_not_read_it(harness, seed):
    archive, diary = Archive(harness, seed), []
    for step in archive.random.sample(STEPS, len(STEPS)):
        diary.append(step.__name__)
        step(archive)
        assert not archive.leaks, "\n".join([*diary, *archive.leaks])
    assert {"room", "chat", "history"} <= set(archive.seen)  # a bridge that said nothing would leak nothing
