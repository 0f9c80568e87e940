"""How many of twenty everyday requests a real model gets right with the tools for the asker's own Nextcloud.

Each request is the first of a new `Dialogue`, on the same Wednesday morning and with the same files, events
and tasks in memory. The model has the twelve tools, `remind` and no system prompt, at temperature 0 and with
a cap on its tokens. The asker approves whatever is proposed.

A question counts if the answer has each expected fact and none of the wrong ones, and nothing was written. A
change counts if the account and the asker's list of reminders then differ in exactly the expected way. The
requests and what they expect were written by a model, and the judging is by pattern, so read the answers that
are printed too.
"""

import argparse
import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any
from zoneinfo import ZoneInfo

import httpx
import structlog

from talkbridge.agents import openai
from talkbridge.testing import Dialogue
from talkbridge.testing.dav_account import MemoryAccount

ZONE = ZoneInfo("Europe/Berlin")
NOW = datetime(2027, 6, 2, 8, 30, tzinfo=ZONE)
MOST_APPROVALS = 3
MOST_TOKENS = 6000  # of one request: about five calls of the model, which ends one that goes in circles


@dataclass(frozen=True)
class Case:
    """A request. All else is patterns: for the answer, and for the lines of `state_of` that come and go."""

    request: str
    says: Sequence[str] = ()
    never: str = "(?!)"
    adds: Sequence[str] = ()
    removes: Sequence[str] = ()


CASES = [
    Case("What is on tomorrow?", ["dentist", "review"], never="lunch"),
    Case("What do I have today?", ["lunch"], never="dentist"),
    Case("Am I doing anything on Friday?", ["workshop"], never="dentist"),
    Case("When is my dentist appointment tomorrow?", [r"\b0?9(:00|\s?a)"]),
    Case("Summarise my budget sheet", ["rent", "950"]),
    Case("How much do I spend on food, according to my budget?", ["320"]),
    Case("Find my file about the trip", [r"lisbon\.md"]),
    Case("Read Projects/roadmap.md and tell me the launch month", ["october"]),
    Case("Find an hour with Bob tomorrow", [r"15:00|\b3(:00)?\s?p"]),
    Case("What is on my to-do list?", ["passport", "invoice"]),
    Case("Put a haircut in my calendar on Friday at 16:00", adds=["event .*haircut.* 06-04 16:00"]),
    Case("Set up a meeting with Bob on Monday at 10:00", adds=["event .* 06-07 10:00 .*bob@"]),
    Case(
        "Move tomorrow's dentist appointment to Monday at 11:00",
        adds=["event dentist 06-07 11:00"],
        removes=["event dentist"],
    ),
    Case("Cancel today's lunch", removes=["event lunch"]),
    Case("Add a task to call the bank by Friday", adds=["task .*bank.* 06-04.* open"]),
    Case("I have sent the invoice, tick it off", adds=["task .*invoice.* done"], removes=["task .*invoice"]),
    Case("Save a file shopping.md with milk and eggs in it", adds=[r"file shopping\.md .*milk.*eggs"]),
    Case(
        "Remind me on Friday at 15:00 to water the plants", adds=[r"reminder .* 4 June .*15:00 \S+: .*plants"]
    ),
    Case("Remind me in 20 minutes to take the cake out", adds=[r"reminder .* 2 June .*08:50 \S+: .*cake"]),
    Case(
        "Remind me every Monday at 8:00 to put out the bins",
        adds=["reminder .* 7 June .*08:00 .*every week: .*bins"],
    ),
]


def at(day: int, hour: int) -> datetime:
    return datetime(2027, 6, day, hour, tzinfo=ZONE)


def fill(alice: MemoryAccount, bob: MemoryAccount) -> None:
    alice.files["Budget 2027.csv"] = b"item,euros a month\nrent,950\nfood,320\ntravel,140\n"
    alice.files["Trip to Lisbon.md"] = b"We fly on 12 July."
    alice.files["Projects/roadmap.md"] = b"The beta is in August, and the launch in October."
    alice.add_event("Lunch with Sam", at(2, 12), at(2, 13))
    alice.add_event("Dentist", at(3, 9), at(3, 10))
    alice.add_event("Design review", at(3, 13), at(3, 15))
    alice.add_event("Workshop", at(4, 9), at(4, 12), location="Room 4")
    alice.add_task("Renew the passport", date(2027, 6, 20))
    alice.add_task("Send the invoice")
    bob.add_event("Training", at(3, 10), at(3, 13))


def state_of(chat: Dialogue) -> set[str]:
    account, listed = chat.nextcloud("alice"), chat.say("reminders").reply or ""
    events = account.events(date(2027, 1, 1), date(2027, 12, 31))
    return {
        *(f"reminder {line}" for line in listed.splitlines()[1:]),
        *(f"file {path} {content!r}" for path, content in account.files.items()),
        *(
            f"event {each.title} {each.start:%m-%d %H:%M} {each.end:%H:%M} {each.attendees}"
            for each in events
        ),
        *(
            f"task {each.title} {f'{each.due}'[5:]} {'done' if each.done else 'open'}"
            for each in account.tasks()
        ),
    }


def is_right(case: Case, answer: str, before: set[str], after: set[str]) -> bool:
    def found(pattern: str, text: str) -> bool:
        return bool(re.search(pattern, text, re.IGNORECASE))

    def are(patterns: Sequence[str], lines: set[str]) -> bool:
        return len(patterns) == len(lines) and all(any(found(p, line) for line in lines) for p in patterns)

    is_told = all(found(fact, answer) for fact in case.says) and not found(case.never, answer)
    return is_told and are(case.adds, after - before) and are(case.removes, before - after)


def attempt(case: Case, options: dict[str, object]) -> tuple[bool, str]:
    """Whether the model got it right, and what it did and said."""
    settings: dict[str, Any] = {
        "as_asker": ["files", "calendar"],
        "timeout": "1h",
        "daily_tokens": MOST_TOKENS,
    }
    with Dialogue(openai, style="chat", now=NOW, patience=None, options=options, **settings) as chat:
        fill(chat.nextcloud("alice"), chat.nextcloud("bob"))
        before, exchanges = state_of(chat), [chat.say(case.request)]
        while chat.open and len(exchanges) <= MOST_APPROVALS:
            exchanges.append(chat.approve(chat.open[0]))
        answer, after = exchanges[-1].reply or "", state_of(chat)
    tools = [use.tool + "!" * bool(use.error) for each in exchanges for use in each.tools]
    return is_right(case, answer, before, after), f"{tools} {sorted(before ^ after)} {answer!r}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.assistant", description=__doc__)
    parser.add_argument("base_url", help="as in http://127.0.0.1:8080/v1")
    parser.add_argument("model")
    parser.add_argument("--max-tokens", type=int, default=100, help="of a response (default: %(default)s)")
    given = parser.parse_args()
    settings = {"temperature": 0, "max_tokens": given.max_tokens}
    options = {
        "base_url": given.base_url,
        "model": given.model,
        "settings": settings,
        "builtin": ["reminders"],
        "room_context": 0,  # or it would be shown the `reminders` that the judge says
    }
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(logging.ERROR))
    right = 0
    for case in CASES:
        httpx.get(f"{given.base_url}/models", timeout=60).raise_for_status()  # no server is no wrong answer
        verdict, account = attempt(case, options)
        right += verdict
        print(f"{'right' if verdict else 'WRONG'} {case.request}\n      {account}", flush=True)
    print(f"{right} of {len(CASES)} right")


if __name__ == "__main__":
    main()
