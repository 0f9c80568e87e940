"""python -m benchmarks.nextcloud"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import httpx

from benchmarks import nextcloud
from benchmarks.process import Installation
from benchmarks.server import Server, chosen_server
from talkbridge.store import Store
from talkbridge.talk.client.multistatus import xml_body
from tests.support.simulator.nextcloud import Account

TARGET = 1.3

_TASK_LIST = '<c:supported-calendar-component-set><c:comp name="VTODO"/></c:supported-calendar-component-set>'


def fill(server: Server, person: Account) -> None:
    server.set_email(person, f"{person.id}@example.org")
    headers = {"Authorization": f"Bearer {person.app_password}"}
    with httpx.Client(
        base_url=f"{server.url}/remote.php/dav/", headers=headers, timeout=60, trust_env=False
    ) as http:

        def send(method: str, path: str, body: bytes = b"") -> None:
            http.request(method, path, content=body).raise_for_status()

        def add(calendar: str, kind: str, uid: str, lines: str) -> None:
            component = (
                f"BEGIN:{kind}|UID:{uid}|DTSTAMP:20270101T000000Z|SUMMARY:Item {uid}|{lines}|END:{kind}"
            )
            text = f"BEGIN:VCALENDAR|VERSION:2.0|PRODID:benchmark|{component}|END:VCALENDAR|"
            send("PUT", f"calendars/{person.id}/{calendar}/{uid}.ics", text.replace("|", "\r\n").encode())

        send("MKCOL", f"files/{person.id}/Work")
        settings = xml_body("c:mkcalendar", f"<d:set><d:prop>{_TASK_LIST}</d:prop></d:set>")
        http.request(
            "MKCALENDAR",
            f"calendars/{person.id}/tasks/",
            content=settings,
            headers={"Content-Type": "application/xml"},
        ).raise_for_status()
        for n in range(20):
            send("PUT", f"files/{person.id}/Work/plan-{n}.md", b"word " * 4000)
            add("tasks", "VTODO", f"t{n}", f"DUE;VALUE=DATE:202706{n + 1:02}")
        starts = [f"202706{7 + n % 5:02}T{10 + n // 5 * 2}0000" for n in range(15)]
        starts += [
            "20240101T090000|RRULE:FREQ=WEEKLY;BYDAY=MO,TU,WE,TH,FR",
            "20220103T160000|RRULE:FREQ=WEEKLY",
        ]
        for n, start in enumerate(starts):
            add("personal", "VEVENT", f"e{n}", f"DURATION:PT30M|DTSTART;TZID=Europe/Berlin:{start}")


def measure(server: Server, folder: Path, repeats: int) -> dict[str, list[float]]:
    bot, asker, colleague = map(server.create_user, ("bot", "asker", "colleague"))
    for person in (asker, colleague):
        fill(server, person)
    chat = asker.direct_chat(bot)
    bot.direct_chat(asker)  # Talk adds the second member only then, or at the first message
    agent = {
        "handler": "benchmarks.nextcloud.agent:measure",
        "users": [asker.id],
        "as_asker": ["files", "calendar"],
        "timeout": 1800,
    }
    installation = Installation(folder, server.url, bot, [chat], agent)
    with Store(installation.state_dir) as store:
        store.connections.connect(asker.id, asker.app_password)
    settings = {
        "dav": f"{server.url}/remote.php/dav/",
        "token": asker.app_password,
        "colleague": colleague.id,
        "repeats": repeats,
    }
    with installation.start() as daemon:
        installation.wait_until_linked(daemon, 60)
        asked = asker.post(chat, json.dumps(settings))
        answer = asker.wait_for(
            chat, lambda row: row.text.startswith(('{"', "Failed")), asked.id, timeout=1800
        )
        if not answer.text.startswith("{"):
            raise RuntimeError(f"{answer.text}\n{daemon.log.read_text()[-3000:]}")
    return dict(json.loads(answer.text))


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.nextcloud", description=nextcloud.__doc__)
    parser.add_argument("--repeats", type=int, default=30, help="of each read (default: %(default)s)")
    repeats = parser.parse_args().repeats
    with chosen_server() as server, tempfile.TemporaryDirectory() as folder:
        found = measure(server, Path(folder), repeats)
    print("| Read | Size of the answer | As the asker | Bare | Ratio |\n|---|---|---|---|---|")
    for name, (ours, bare, size) in found.items():
        print(f"| `{name}` | {size:,} | {ours * 1000:.0f} ms | {bare * 1000:.0f} ms | {ours / bare:.2f} |")
    return int(not server.simulator and any(ours > TARGET * bare for ours, bare, _ in found.values()))


if __name__ == "__main__":
    sys.exit(main())
