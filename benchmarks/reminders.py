"""What connected people and waiting reminders cost an idle bridge: requests to Nextcloud, and memory.

The same bridge idles twice behind a counting proxy, with each person's direct chat served: first with an
empty store, and then with everyone connected and their reminders stored. Half of those repeat.
"""

import argparse
import re
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from benchmarks.process import Installation, wait_until
from benchmarks.server import Server, chosen_server
from talkbridge.common.clock import DAY
from talkbridge.store import Store
from talkbridge.store.reminders import NewReminder
from tests.support.doubles.proxy import FaultyProxy
from tests.support.simulator.nextcloud import Account

MOST_MEGABYTES = 10

_SETTLES_IN = 15  # seconds


def fill(state: Path, chats: dict[Account, str], count: int) -> None:
    people = list(chats)
    with Store(state) as store, store.transaction():
        for person in people:
            store.connections.connect(person.id, person.app_password)
        for n in range(count):
            person = people[n % len(people)]
            store.reminders.add(
                NewReminder(
                    user=person.id,
                    user_name="",
                    agent="agent",
                    room=chats[person],
                    asked_in=chats[person],
                    message_id=None,
                    thread=None,
                    task=0,
                    attempt=1,
                    is_private=False,
                    personal=False,
                    text=f"Call the bank about item {n}, and bring the papers",
                    ask=False,
                    cron="0 9 1 1 *" * (n % 2),
                    timezone="Europe/Berlin",
                    due=time.time() + DAY + n,
                )
            )


def idle(installation: Installation, proxy: FaultyProxy, seconds: float) -> tuple[Counter[str], float]:
    """The requests of an idle bridge by their path, and its memory at the end."""
    log = installation.config_file.with_name("talkbridge.log")
    log.unlink(missing_ok=True)
    with installation.start() as daemon:
        wait_until(log.exists, 60)
        installation.wait_until_linked(daemon)
        start = time.monotonic() + _SETTLES_IN
        time.sleep(_SETTLES_IN + seconds)
        paths = [call.path.partition("?")[0] for call in proxy.calls if 0 <= call.time - start < seconds]
        megabytes = daemon.megabytes()
        daemon.stop()
    return Counter(re.sub(r"/(chat|room|users)/[^/]+", r"/\1/…", path) for path in paths), megabytes


def measure(
    server: Server, folder: Path, people: int, reminders: int, seconds: float
) -> list[tuple[Counter[str], float]]:
    bot = server.create_user("bot")
    chats = {person: person.direct_chat(bot) for person in map(server.create_user, ["person"] * people)}
    proxy = server.cleanup.enter_context(FaultyProxy(server.url))
    agent = {"handler": "benchmarks.talk.echo:echo", "users": "everyone", "as_asker": ["files", "calendar"]}
    installation = Installation(folder, proxy.url, bot, [], agent)
    installation.config["rooms"] = {"direct": {"match": "direct", "agent": "agent"}}
    idle(installation, proxy, 0)  # a first start does more than any later one
    before = idle(installation, proxy, seconds)
    fill(installation.state_dir, chats, reminders)
    return [before, idle(installation, proxy, seconds)]


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.reminders", description=__doc__)
    for name, default in (("people", 100), ("reminders", 10_000), ("seconds", 120)):
        parser.add_argument(f"--{name}", type=int, default=default, help="default: %(default)s")
    with chosen_server() as server, tempfile.TemporaryDirectory() as folder:
        (bare, small), (full, large) = measure(server, Path(folder), **vars(parser.parse_args()))
    print("| Measure | Empty | With connections and reminders |\n|---|---|---|")
    for path in sorted(bare | full):
        print(f"| `{path}` | {bare[path]} | {full[path]} |")
    print(f"| Memory | {small:.1f} MB | {large:.1f} MB |")
    # Where the window cuts a round of polls is chance, so each count may differ by a tenth.
    has_more = any(full[path] > bare[path] * 1.1 + bool(bare[path]) for path in full)
    return int(has_more or large - small >= MOST_MEGABYTES)


if __name__ == "__main__":
    sys.exit(main())
