"""The model agent's everyday jobs for three people: one in a direct chat, one in a group, one on a phone."""

import json
import re
from datetime import UTC, date, datetime, timedelta

import pytest

from talkbridge.agents import openai
from talkbridge.agents.builtin import NAMES
from tests.personal.test_in_rooms import dav
from tests.support.connecting import connect, told
from tests.support.doubles.endpoint import Endpoint, calls, says

pytestmark = pytest.mark.chat_style


def repeating(body):
    """A model that makes the call which the request spells out, and answers with its result."""
    last = body["messages"][-1]
    if last["role"] == "tool":
        return says(f"Result: {last['content']}")
    return calls(tuple(json.loads(re.findall(r"call (\[.*\])", text_of(last))[-1])))


def text_of(message):
    content = message["content"]
    return content if isinstance(content, str) else content[-1]["text"]


class Asker:
    """A connected person, who asks in a room or else on a phone, and approves whatever is proposed."""

    def __init__(self, harness, account, place):
        harness.nextcloud.set_email(account, f"{account.id}@example.org")
        self.harness, self.account, self.chat = harness, account, connect(harness, account)
        self.room = {"direct": self.chat, "group": harness.room}.get(place)
        self.phone = None if self.room else harness.phone(account.id, key_name=account.id)

    def call(self, tool, **arguments):
        harness, text = self.harness, f"call {json.dumps([tool, arguments])}"
        if self.phone:
            task = self.phone.dispatch("ops", text).json()["task"]
            harness.wait_until_idle()
            for approval in self.phone.attention():
                self.phone.decide(approval).raise_for_status()
            harness.wait_until_idle()
            return json.dumps(self.phone.task(task["id"]))
        last = self.account.history(self.chat)[-1].id
        harness.wait_until_read(self.account.post(self.room, f'@"{harness.bot.id}" {text}'), self.room)
        harness.wait_until_idle()
        with harness.store() as store:
            waiting = store.proposals.in_state("pending")
        if tool == "remind" and not waiting:  # it drew on nothing private, so it is answered in place
            return None
        for proposal in waiting:
            self.account.post(self.chat, f"go {proposal.number}")
        return told(harness, self.account, self.chat, "Result: ", after=last).text


def everyday_jobs(harness):
    """Returns the three people, and the day of their meetings."""
    harness.match_rooms("direct")
    harness.serve_api()
    del harness.agent_config["approvers"]
    with Endpoint() as endpoint:
        endpoint.usual = repeating
        options = endpoint.options | {"builtin": list(NAMES)}
        harness.start(openai, options=options, as_asker=["files", "calendar"], users=["everyone"])
        people = harness.alice, harness.bob, harness.moe
        askers = [Asker(harness, *each) for each in zip(people, ("direct", "group", "phone"), strict=True)]
        day = date.fromtimestamp(harness.clock.now()) + timedelta(days=10)  # noqa: DTZ012
        for hour, asker, colleague in zip((9, 10, 11), askers, people[-1:] + people, strict=False):
            dav(harness, asker.account, "PUT", "files/{}/Budget.csv", f"rent,{hour}00".encode())
            assert f"rent,{hour}00" in asker.call("read_file", path="my budget sheet")
            free = asker.call("find_free_time", people=[colleague.id], start=str(day))
            assert f"{day:%A} {day.day} {day:%B %Y}, {hour:02}:00 to 17:00" in free
            asker.call(
                "create_event", title=f"Review {hour}", start=f"{day} {hour:02}:00", attendees=[colleague.id]
            )
            assert f"{hour:02}:00 to {hour + 1}:00 | Review {hour}" in asker.call(
                "list_events", start=str(day)
            )
            asker.call("create_task", title=f"Agenda {hour}", due=str(day))
            assert f"Agenda {hour}" in asker.call("list_tasks")
            asker.call("remind", text=f"Bank {hour}", day="friday")
            with harness.store() as store:
                [reminder] = store.reminders.of_user(asker.account.id)
            assert f"{datetime.fromtimestamp(reminder.due, UTC):%A %H:%M}" == "Friday 09:00"
    assert not re.search("rent,|Review|Agenda", " ".join(harness.bot_texts()))
    return people, day


@pytest.mark.slow
def test_each_job_works_from_each_place(harness):
    everyday_jobs(harness)
