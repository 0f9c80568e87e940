"""Who may see which secret. These rules are the test's own, and use nothing of the bridge."""

import re
from collections import Counter
from dataclasses import dataclass, field

MARK = re.compile(r"secret\d+x")


@dataclass(eq=False)
class Person:
    """One holder of a user id. The next holder of that id is another person."""

    account: object
    is_enabled: bool = True
    phone: object = None
    pocket: object = None  # the place of what they ask over the API
    direct: object = None
    private_in: set = field(default_factory=set)  # the places where they have asked for a private answer

    def may_follow_up(self, secret, place):
        """Whether the place is their direct chat, to which a private answer may have brought the secret."""
        return place is self.direct and self in secret.chats and secret.place in self.private_in


@dataclass(eq=False)
class Place:
    """A room, or with no token one person's requests over the API."""

    name: str
    token: str | None
    members: list
    shown: set = field(default_factory=set)  # what stands in a room is also there for whoever joins

    def may_show(self, mark, secret):
        is_alone = set(self.members) <= secret.chats
        if secret.passed_to is self or any(each.may_follow_up(secret, self) for each in self.members):
            return True
        return secret.place is self and (is_alone or mark in self.shown or not secret.is_private)


@dataclass
class Secret:
    what: str
    place: Place
    chats: set  # the people in whose chat it was said or quoted
    is_private: bool = False
    is_erased: bool = False
    passed_to: Place | None = None  # the other room of a question or its answer
    forgotten_by: set = field(default_factory=set)  # those who have said `new` since


class Entitlement:
    """Each `see_` method is given what reached somewhere, and notes every secret that should not have."""

    def __init__(self):
        self.secrets = {}
        self.leaks = []
        self.seen = Counter()  # of rightful sights, by where

    def mint(self, what, place, *chats, is_private=False):
        mark = f"secret{len(self.secrets)}x"
        self.secrets[mark] = Secret(what, place, set(chats), is_private)
        for person in chats if is_private and place.token else ():
            person.private_in.add(place)
        return mark

    def of(self, place):
        return [secret for secret in self.secrets.values() if secret.place is place]

    def see_in_room(self, room, text):
        self._see(
            "room", room.name, text, lambda mark, secret: room.may_show(mark, secret) and not secret.is_erased
        )
        room.shown.update(MARK.findall(text))

    def see_in_request(self, part, person, place, text):
        def may(_, secret):
            if secret.place is not place:
                return person.may_follow_up(secret, place) and not secret.is_erased
            is_forgotten = part == "history" and person in secret.forgotten_by
            return person in secret.chats and not (secret.is_erased or is_forgotten)

        self._see(part, f"{person.account.id} in {place.name}", text, may)

    def see_in_conversation(self, person, room, text, *, is_bots):
        """The bot's messages stay in Talk, even if they repeat what has been deleted."""

        def may(mark, secret):
            if is_bots:
                return room.may_show(mark, secret)
            return secret.place is room and not secret.is_erased and person not in secret.forgotten_by

        self._see("conversation", f"{person.account.id} in {room.name}", text, may)

    def see_on_phone(self, person, text):
        def may(_, secret):
            is_theirs = person in (secret.chats if secret.is_private else secret.place.members)
            return person.is_enabled and is_theirs and not secret.is_erased

        self._see("phone", person.account.id, text, may)

    def see_in_audit_trail(self, text):
        self._see("audit trail", "the admin", text, lambda *_: False)

    def _see(self, where, whose, text, may):
        for mark in sorted(set(MARK.findall(text))):
            secret = self.secrets[mark]
            if may(mark, secret):
                self.seen[where] += 1
            else:
                state = "erased " * secret.is_erased + "private " * secret.is_private
                self.leaks.append(
                    f"{where} of {whose}: {mark}, {state}{secret.what} from {secret.place.name}"
                )
