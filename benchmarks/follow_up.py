"""What a follow-up about a ten-page PDF costs on llama.cpp, in a direct chat and in a busy room.

Start `llama-server` with a window of at least 8,192 tokens, and give its address. The daemon reaches it
through a relay, which keeps the server's own figures: the prompt's tokens that it had to evaluate, and the
time for those. In the room, others talk before the first question and again before the follow-up.

Exits 1 if a follow-up needs more than a tenth of the first question's tokens.
"""

import argparse
import random
import sys
import tempfile
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx

from benchmarks.process import Installation
from benchmarks.server import chosen_server
from talkbridge.talk.styles.references import read_reference
from tests.support.files import pdf
from tests.support.simulator.nextcloud import Account, Message

LIMIT = 0.1
PAGES, WORDS_ON_A_PAGE = 10, 420
MESSAGES_BEFORE = 30
PATIENCE = 3600  # seconds, since a CPU is slow

_WHO = ("The supplier", "The customer", "Our team", "The landlord", "Each party", "The board")
_DOES = ("must review", "will pay for", "has agreed to", "may cancel", "shall report on", "is to store")
_WHAT = ("the new order", "all repairs", "the yearly plan", "each delivery", "the open claims", "the keys")
_WHEN = ("before the end of the month", "within ten days", "at its own cost", "once the work is done")


@dataclass(frozen=True, slots=True)
class Cost:
    """What one question took."""

    tokens: int
    prompt_seconds: float
    answer_seconds: float


class Relay(ThreadingHTTPServer):
    """Passes each request on to llama.cpp, and keeps the `timings` of its answers."""

    def __init__(self, upstream: str) -> None:
        super().__init__(("127.0.0.1", 0), _RelayHandler)
        self.upstream = upstream
        self.timings: list[dict[str, float]] = []
        threading.Thread(target=self.serve_forever, daemon=True).start()


class _RelayHandler(BaseHTTPRequestHandler):
    server: Relay

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        url = self.server.upstream + self.path
        answer = httpx.request(self.command, url, content=body, timeout=PATIENCE, trust_env=False)
        if self.path.endswith("/chat/completions") and answer.is_success:
            self.server.timings.append(answer.json()["timings"])
        self.send_response(answer.status_code)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(answer.content)

    def do_GET(self) -> None:
        self.do_POST()

    def log_message(self, *_: object) -> None:
        pass


def sentence(chance: random.Random) -> str:
    return " ".join(chance.choice(words) for words in (_WHO, _DOES, _WHAT, _WHEN)) + "."


def contract(chance: random.Random) -> bytes:
    pages = []
    for _ in range(PAGES):
        page = ""
        while len(page.split()) < WORDS_ON_A_PAGE:
            page += sentence(chance) + " "
        pages.append(page)
    return bytes(pdf(*pages))


def cost_of(question: Message, asker: Account, bot: Account, room: str, relay: Relay) -> Cost:
    def is_answer(row: Message) -> bool:
        reference = read_reference(row.reference)
        return (
            row.actor_id == bot.id
            and row.parent_id == question.id
            and bool(reference and not reference.prefix)
        )

    started = time.monotonic()
    answer = asker.wait_for(room, is_answer, question.id, PATIENCE)
    if not relay.timings:
        raise RuntimeError(f"the model did not answer: {answer.text}")
    timings, relay.timings = relay.timings, []
    tokens, milliseconds = (sum(each[name] for each in timings) for name in ("prompt_n", "prompt_ms"))
    return Cost(int(tokens), milliseconds / 1000, time.monotonic() - started)


def measure(folder: Path, relay: Relay, model: str, between: int) -> dict[str, tuple[Cost, Cost]]:
    chance, costs = random.Random(), {}  # never the same document, which the server might still have
    with chosen_server() as server:
        alice, bob, bot = map(server.create_user, ("alice", "bob", "bot"))
        direct, [group] = alice.direct_chat(bot), server.create_rooms(1, alice, [bob, bot])
        alice.post(direct, "Hello")  # Talk adds the other side of a direct chat only now
        options = {
            "base_url": f"http://127.0.0.1:{relay.server_port}/v1",
            "model": model,
            "settings": {"max_tokens": 30, "temperature": 0},
        }
        agent = {
            "handler": "talkbridge.agents:openai",
            "users": alice.id,
            "timeout": PATIENCE,
            "options": options,
        }
        installation = Installation(folder, server.url, bot, [direct, group], agent)
        for settings in installation.config["rooms"].values():
            settings["style"] = "chat"
        with installation.start() as daemon:
            installation.wait_until_linked(daemon)
            for name, room in (("A direct chat", direct), ("A busy room", group)):
                for _ in range(MESSAGES_BEFORE if room == group else 0):
                    bob.post(room, sentence(chance))
                caption = f'@"{bot.id}" Sum this up in one sentence.'
                first = cost_of(
                    alice.share_file(room, "contract.pdf", contract(chance), caption=caption),
                    alice,
                    bot,
                    room,
                    relay,
                )
                for _ in range(between if room == group else 0):
                    bob.post(room, sentence(chance))
                follow_up = alice.post(room, f'@"{bot.id}" Who pays for the repairs?')
                costs[name] = first, cost_of(follow_up, alice, bot, room, relay)
            daemon.stop()
    return costs


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.follow_up", description=__doc__)
    parser.add_argument("url", help="of llama-server, such as http://127.0.0.1:8081")
    parser.add_argument("--model", default="default", help="its name there")
    parser.add_argument(
        "--between", type=int, default=5, help="messages before the follow-up; default: %(default)s"
    )
    arguments = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        Relay(arguments.url.rstrip("/").removesuffix("/v1")) as relay,
    ):
        costs = measure(Path(folder), relay, arguments.model, arguments.between)
        relay.shutdown()
    print(
        "| Where | Question | Tokens evaluated | Time for those | Until the answer |\n|---|---|---|---|---|"
    )
    for name, pair in costs.items():
        for question, cost in zip(("The first", "The follow-up"), pair, strict=True):
            print(
                f"| {name} | {question} | {cost.tokens:,} ({cost.tokens / pair[0].tokens:.1%}) "
                f"| {cost.prompt_seconds:.1f} s | {cost.answer_seconds:.1f} s |"
            )
    return 0 if all(second.tokens <= first.tokens * LIMIT for first, second in costs.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
