"""Sends a capture's requests to the simulator and lists where the answers differ from the recorded ones."""

import contextlib
import json
import re
from pathlib import Path

import httpx

from tests.support.simulator import TalkSimulator
from tests.support.simulator.nextcloud import Nextcloud

CAPTURES = Path(__file__).parent / "captures"
HOST = "https://cloud.example"
USERS = ["dana", "agent-bot", "erin", "moe"]

HEADERS = ["Content-Type", "Content-Disposition", "WWW-Authenticate", "X-Chat-Last-Given"]
# Only their presence is compared.
VOLATILE_HEADERS = ["X-Chat-Last-Common-Read", "X-Nextcloud-Talk-Hash", "X-Nextcloud-Talk-Modified-Before"]
# Only their type is compared, and whether they are zero.
VOLATILE = {
    *["timestamp", "lastEditTimestamp", "expirationTimestamp", "lastActivity", "lastCommonReadMessage"],
    *["attendeeId", "etag", "link", "avatarVersion", "datetime"],
}
CUT = re.compile(r"(.)\1*\.\.\.\[truncated: (\d+) code points in all\]")


@contextlib.contextmanager
def replaying(number, clock):
    """A capture, on the version of Talk that made it. All of it must be played, and match."""
    [path] = CAPTURES.glob(f"{number}-*.json")
    capture = json.loads(path.read_text())
    version = int(re.search(r"Talk (\d+)", capture["server"])[1])
    with (
        TalkSimulator(now=clock, version=version) as simulator,
        contextlib.closing(Replay(simulator, clock, capture["exchanges"])) as replay,
    ):
        yield replay
    assert not replay.differences, "\n".join(replay.differences)
    assert replay.finished


def uncut(text):
    match = CUT.fullmatch(text) if isinstance(text, str) else None
    return match[1] * int(match[2]) if match else text


def gist(body):
    """Of a WebDAV error only the exception's name is compared, and of other XML all but the namespaces."""
    if not isinstance(body, str):
        return body
    exception = re.search(r"(\w+)</s:exception>", body)
    return exception[1] if exception else re.sub(r' xmlns:\w+="[^"]*"', "", body)


class Replay:
    """One capture's world. Its room keeps the recorded token; message ids are paired as they appear."""

    def __init__(self, simulator, clock, exchanges):
        self.simulator, self.clock = simulator, clock
        self.exchanges = exchanges
        self.differences = []
        self.ids = {}
        self.tokens = {}
        self.notification_ids = {}
        self.etags = {}
        self._server = Nextcloud(simulator.url, *simulator.admin)
        self._http = httpx.Client(base_url=simulator.url, trust_env=False, verify=False)
        self._position = 0
        self.people = {}
        for user in USERS:
            password = simulator.add_user(user, display_name=f"{user.capitalize()} D")
            self.people[user] = self._server.sign_in(user, password)
        self.dana, self.bot, self.erin, self.moe = self.people.values()

    def close(self):
        self._http.close()
        self._server.__exit__()

    @property
    def finished(self):
        return self._position == len(self.exchanges)

    def room(self, token, last=None, name="ops", members=USERS):
        self.token = self.simulator.add_room(name, members, token)
        self.newest_is(last)
        return token

    def newest_is(self, recorded_id):
        self.ids[recorded_id] = self.dana.history(self.token, 1)[0].id

    def say(self, recorded_id, text, user="dana", **options):
        self.ids[recorded_id] = self.simulator.add_message(self.token, user, text, **options)
        return self.ids[recorded_id]

    def skip(self, count=1):
        """Pass over exchanges that the simulator does not model, and return them."""
        self._position += count
        return self.exchanges[self._position - count : self._position]

    def play(self, count=None, **options):
        for _ in range(len(self.exchanges) - self._position if count is None else count):
            self.play_one(**options)

    def play_one(self, partial=False, ignore=(), query=None, **changes):
        """`changes` go to httpx, for what a capture only notes: a wrong password, a raw body, a header."""
        where = f"#{self._position}"
        [exchange] = self.skip()
        request, recorded = exchange["request"], exchange["response"]
        user = exchange["as"]
        options = {
            "params": self._translated(request["query"]) | (query or {}),
            "data": self._translated(request["form"]) or None,
            "content": request.get("body"),
            "auth": (user, f"{user}-password") if user in [*USERS, "admin"] else None,
            "headers": {"OCS-APIRequest": "true"} | self._headers(request.get("headers", {})),
        }
        self._http.cookies.clear()
        response = self._http.request(request["method"], self._path(request["path"]), **options | changes)

        self._same(f"{where} status", recorded["status"], response.status_code)
        self._partial = partial or "cut down" in exchange.get("note", "")
        self._ignored = ignore
        is_json = "json" in response.headers.get("Content-Type", "")
        ours = response.json() if is_json else response.text or None
        self._compare(f"{where} body", gist(recorded["body"]), gist(ours))
        if "/notifications" in request["path"] and (etag := recorded["headers"].get("ETag")):
            self._same(
                f"{where} ETag",
                self.etags.setdefault(etag, response.headers["ETag"]),
                response.headers["ETag"],
            )
        self._compare_headers(where, recorded["headers"], response.headers)
        return response

    def _path(self, path):
        for recorded, ours in self.tokens.items():
            path = path.replace(recorded, ours)
        ids = self.notification_ids if "/notifications/" in path else self.ids
        return re.sub(r"(?<=/)\d+(?=/|$)", lambda id: str(ids.get(int(id[0]), id[0])), path)

    def _headers(self, headers):
        return {name: self.etags.get(value, value) for name, value in headers.items()}

    def _translated(self, fields):
        fields = {name: uncut(value) for name, value in fields.items()}
        for name in fields.keys() & {"lastKnownMessageId", "replyTo", "threadId"}:
            if str(fields[name]).isdigit():
                fields[name] = self.ids.get(int(fields[name]), fields[name])
        if "talkMetaData" in fields:
            fields["talkMetaData"] = json.dumps(self._translated(json.loads(fields["talkMetaData"])))
        return fields

    def _compare_headers(self, where, recorded, ours):
        recorded = dict(recorded)
        if given := recorded.get("X-Chat-Last-Given"):
            recorded["X-Chat-Last-Given"] = str(self.ids.get(int(given)))
        for name in HEADERS:
            self._same(f"{where} {name}", recorded.get(name), ours.get(name))
        for name in VOLATILE_HEADERS:
            self._same(f"{where} has {name}", name in recorded, name in ours)

    def _compare(self, where, recorded, ours):
        if where.endswith(tuple(self._ignored)):
            return
        if isinstance(recorded, dict) and isinstance(ours, dict):
            for key in recorded if self._partial else recorded | ours:
                self._compare_field(f"{where}.{key}", key, recorded, ours)
        elif isinstance(recorded, list) and isinstance(ours, list) and len(recorded) == len(ours):
            for index, pair in enumerate(zip(recorded, ours, strict=True)):
                self._compare(f"{where}.{index}", *pair)
        elif isinstance(recorded, str):
            self._same(where, uncut(recorded).replace(HOST, self.simulator.url), ours)
        else:
            self._same(where, recorded, ours)

    def _compare_field(self, where, key, recorded_object, our_object):
        recorded, ours = recorded_object.get(key, "<absent>"), our_object.get(key, "<absent>")
        is_row_id = key in ("lastReadMessage", "threadId") or (key == "id" and "message" in recorded_object)
        is_other_id = key == "id" and str(recorded).isdigit()
        if where.endswith(tuple(self._ignored)):
            return
        if is_row_id and recorded:
            self._same(where, self.ids.setdefault(recorded, ours), ours)
        elif key == "notification_id":
            self._same(where, self.notification_ids.setdefault(recorded, ours), ours)
        elif key == "object_id" or (key == "id" and str(recorded).startswith("thread/")):
            self._same(where, self._path(recorded), ours)
        elif key in ("token", "roomToken") and recorded != ours:
            self._same(where, self.tokens.setdefault(recorded, ours), ours)
        elif key in VOLATILE or is_other_id:
            self._same(where, (type(recorded), bool(recorded)), (type(ours), bool(ours)))
        else:
            self._compare(where, recorded, ours)

    def _same(self, where, recorded, ours):
        if recorded != ours or type(recorded) is not type(ours):
            self.differences.append(f"{where}: recorded {recorded!r:.200}, simulated {ours!r:.200}")
