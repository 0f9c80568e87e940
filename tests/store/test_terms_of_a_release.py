"""A ready-made agent's proposal that a release stored in English still loads, whatever the catalogue says."""

import sqlite3
from contextlib import closing

import pydantic_ai
import pytest

from talkbridge import Action, Agent
from talkbridge.agents.commands import CommandOptions, Runbook
from talkbridge.agents.mcp.options import ServerOptions
from talkbridge.agents.mcp.tools import ServerTools
from talkbridge.agents.pydantic_ai import wrap
from talkbridge.language import catalogue, english
from talkbridge.store import Store
from talkbridge.worker.terms import load_action, terms_of
from tests.store.upgrade import install


class Backup(Action):
    summary = "run the backup"
    verification = "the restore succeeds"

    def check(self): ...

    def run(self): ...


def runbook():
    args = {"unit": {"pattern": ".+"}, "lines": {"pattern": ".+"}}
    command = CommandOptions(run=["echo", "{unit}", "{lines}"], verify=["test", "{unit}"], args=args)
    return Runbook("logs", command).action({"unit": "zürich", "lines": "5"})


def server_call():
    kind = ServerTools("shop", ServerOptions(command=["shop"])).actions[0]
    return kind(target="shop", tool="buy", arguments={"count": 2}, fingerprint="abc")


def tool_call():
    return wrap(pydantic_ai.Agent()).actions[0](target="restart", arguments={"unit": "db"})


@pytest.mark.parametrize(
    ("build", "summary", "verification"),
    [
        (runbook, "run echo 'zürich' 5 (lines=5)", "test zürich succeeds"),
        (server_call, 'call buy (arguments={"count": 2}, fingerprint=abc)', "not checked"),
        (tool_call, 'use the arguments {"unit": "db"}', "not checked"),
        (lambda: Backup(target="db"), "run the backup", "the restore succeeds"),
    ],
)
def test_the_stored_terms_load(tmp_path, monkeypatch, build, summary, verification):
    action = build()
    agent = Agent(print, actions=[type(action)])
    today = terms_of(action, agent)
    install("9156922", tmp_path)
    with closing(sqlite3.connect(tmp_path / "state/talkbridge.db", isolation_level=None)) as db:
        db.execute(
            "UPDATE proposals SET action = ?, fields = ?, target = ?, approval_class = ?,"
            " confirm_phrase = 'confirm', quorum = 1, summary = ?, verification = ?",
            [today.action, today.fields, today.target, today.approval_class, summary, verification],
        )
    with Store(tmp_path / "state") as store:
        stored = store.proposals.get(1).terms
    assert english(stored.summary) == summary
    monkeypatch.setattr(catalogue(), "entries", dict.fromkeys(catalogue().entries, "other words"))
    assert load_action(stored, agent) == action
