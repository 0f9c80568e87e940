"""Tasks and proposals as plain values, for the tests of pure functions."""

from dataclasses import MISSING, fields

from talkbridge.store.audience import EVERYONE
from talkbridge.store.origin import Origin, Person
from talkbridge.store.proposals import StoredProposal
from talkbridge.store.tasks import Task

ROOM = "team"


def task(user="ann", **changes):
    person = user and Person(user)
    usual = {"id": 1, "agent": "ops", "origin": Origin.MESSAGE, "room": ROOM, "state": "completed"}
    return _made(Task, usual | {"person": person} | changes)


def proposal(**changes):
    usual = {
        "number": 7,
        "agent": "ops",
        "room": ROOM,
        "asker": "ann",
        "asked_in": ROOM,
        "audience": EVERYONE,
    }
    terms = {"summary": "restart", "target": "web", "approval_class": "routine", "confirm_phrase": "do it"}
    return _made(StoredProposal, usual | terms | {"state": "pending", "expires_at": 2000} | changes)


def _made(kind, values):
    required = [each.name for each in fields(kind) if each.default is each.default_factory is MISSING]
    return kind(**dict.fromkeys(required) | values)
