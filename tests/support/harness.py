"""The harness for tests of the whole bridge: its config, rooms, people, phones and webhooks.

The `harness` fixture gives one. Marks on the test choose its setting:

- none: one room in Snag style, on the real Nextcloud that the environment names, or else on the simulator
- `simulator`: always on the simulator, for what a real server cannot be made to do
- `chat_style`: the room is in chat style
- `no_nextcloud`: the API alone, with no rooms
"""

import secrets
import socket
import time
from contextlib import ExitStack, contextmanager
from functools import cached_property

import httpx
from ruamel.yaml import YAML

from talkbridge.config import load_config
from talkbridge.daemon import Bridge
from talkbridge.daemon.thread import BridgeThread
from talkbridge.store import Store
from talkbridge.store.keys import SCOPES
from talkbridge.store.retention import prune
from talkbridge.talk.styles.chat_formats import UNDER_WAY
from talkbridge.talk.styles.references import read_reference
from talkbridge.testing import Phone
from tests.alerts.bodies import group
from tests.support.doubles.proxy import FaultyProxy
from tests.support.doubles.snag import Snag
from tests.support.saying import starts
from tests.support.simulator import Nextcloud, TalkSimulator

WEBHOOK_SECRET = "a long random text"
_REAL_SECONDS_BETWEEN_STEPS = 0.05


class Harness(ExitStack):
    """A real bridge on a thread, with an agent called `ops`. Edit `config`, and then call `start`.

    With a Nextcloud, the bridge reaches it through `proxy`, which can inject faults, and serves `room`.
    There alice may approve, bob may ask, and moe is a moderator who is on none of the bridge's lists.
    `names` are the user ids of these three and of the bot.

    Without one, the API is on. The users "alice" and "carol" may approve, and "bob" may ask.
    """

    def __init__(self, clock, folder, nextcloud=None, simulator=None, names=None):
        super().__init__()
        self.clock = clock
        self.folder = folder
        self.nextcloud = nextcloud
        self.simulator = simulator
        self.agent_config = {"handler": "given:given", "users": ["bob"], "approvers": ["alice", "carol"]}
        self.config = {"agents": {"ops": self.agent_config}}
        self.agents = {}
        self.bridge = None
        self._phones = []
        if nextcloud:
            self._set_up_room(names or map(_unique, ("alice", "bob", "moe", "bot")))
        else:
            self.serve_api()

    def _set_up_room(self, names):
        self.alice, self.bob, self.moe, self.bot = map(self.nextcloud.create_user, names)
        self.proxy = self.enter_context(FaultyProxy(self.nextcloud.url))
        self.room = self.new_room()
        self.agent_config |= {"users": [self.bob.id], "approvers": [self.alice.id]}
        login = {"url": self.proxy.url, "user": self.bot.login, "app_password": self.bot.app_password}
        rooms = {"ops": {"token": self.room, "agent": "ops"}}
        self.config = {"nextcloud": login, **self.config, "rooms": rooms}

    # The config

    def use_chat_style(self):
        self.config["rooms"]["ops"]["style"] = "chat"
        if self.simulator:
            self.simulator.settings.poll_cache = True

    def serve_api(self):
        self.config["api"] = {"listen": "127.0.0.1:0"}

    def add_agent(self, name, agent, **settings):
        self.config["agents"][name] = {"handler": "given:given", "users": ["alice", "bob"], **settings}
        self.agents[name] = agent

    def add_room(self, name, agent="ops", **settings):
        """Create a room, list it in the config, and return its token."""
        token = self.new_room(name)
        self.config["rooms"][name] = {"token": token, "agent": agent, **settings}
        return token

    def match_rooms(self, *kinds):
        """Have `ops` serve every room of these kinds, such as "direct"."""
        self.config["rooms"] |= {kind: {"match": kind, "agent": "ops"} for kind in kinds}

    def write_config(self):
        path = self.folder / "talkbridge.yaml"
        YAML().dump(self.config, path)
        return path

    # The bridge

    def start(self, agent=None, **settings):
        """Start the bridge. `agent` replaces its `ops` agent, and `settings` join that agent's config."""
        if agent:
            self.agents["ops"] = agent
        if settings:
            self.config["agents"]["ops"].update(settings)
        if self.nextcloud:
            _ = self.snag  # linked before the bridge says anything
        self.start_from(self.write_config())

    def start_from(self, config_file):
        config = load_config(config_file)
        self.bridge = self.enter_context(BridgeThread(Bridge(config, agents=self.agents, clock=self.clock)))
        for phone in self._phones:
            phone.url = self.api_url

    def start_with_snag(self, agent=None, **settings):
        """Start the bridge, and return alice's Snag in the room."""
        self.start(agent, **settings)
        return self.snag

    def start_with_phone(self, agent, **settings):
        """Start the bridge, in place of any that is running, and return alice's phone on the API."""
        self.restart(agent, **settings)
        return self.phone()

    def restart(self, agent=None, **settings):
        """Kill the bridge, as kill -9 would, and start it again."""
        if self.bridge:
            self.bridge.kill()
        self.start(agent, **settings)

    def reload(self):
        """Do what SIGHUP does, and return whether the bridge took the config."""
        self.write_config()
        return self.bridge.reload()

    @property
    def core(self):
        return self.bridge.bridge.core

    # The store

    def store(self):
        """A connection of the test's own, to use as a context manager."""
        return Store(self.folder / "state", self.clock)

    def audit(self, **filters):
        with self.store() as store:
            return store.audit.entries(**filters)

    def proposal_state(self, number):
        with self.store() as store:
            return store.proposals.get(number).state

    def lost_posts(self):
        """The kind and the reason of each post that was given up, once there is one."""
        return self.wait_for_store(lambda store: [(each.kind, each.reason) for each in store.posts.losses()])

    def prune(self):
        """Delete all that has passed its retention."""
        self.wait_for_store(lambda store: not prune(store.database, store.age_clock))

    # People and rooms

    @cached_property
    def snag(self):
        """The Snag app, listening in the room as alice."""
        return Snag(self.alice, self.room)

    @property
    def has_threads(self):
        answer = self.moe._session.ocs("GET", "/ocs/v2.php/cloud/capabilities")
        return "threads" in answer["capabilities"]["spreed"]["features"]

    def new_room(self, name="ops"):
        """Create a room of the usual four, which the config does not list, and return its token."""
        return self.moe.create_room(name, self.alice, self.bob, self.bot)

    def add_person(self, name, *rooms):
        account = self.nextcloud.create_user(_unique(name), name.capitalize())
        for room in rooms:
            self.moe.add(room, account)
        return account

    def add_group(self, name, *members):
        return self.nextcloud.create_group(f"{name} {secrets.token_hex(3)}", *members)

    def ask(self, person, text, room=None, **how):
        """Post a message, and return the bot's answer."""
        room = room or self.room
        return self.answer_to(person.post(room, text, **how), person, room)

    def answer_to(self, message, person=None, room=None):
        """Wait for the bot's first reply to this message that is not a notice or the like."""

        def is_answer(row):
            reference = read_reference(row.reference)
            return reference and not reference.prefix and row.parent_id == message.id

        return self.wait_for_row(is_answer, message.id, room, person)

    def wait_for_row(self, matches, after=0, room=None, person=None, timeout=30):
        """The bot's first row that matches, which may be a system message. `person` reads the room."""
        return (person or self.moe).wait_for(
            room or self.room, lambda row: row.actor_id == self.bot.id and matches(row), after, timeout
        )

    def wait_for_message(self, start, after=0, room=None, timeout=30):
        """The bot's first message that starts with this text or `saying`."""
        return self.wait_for_row(lambda row: starts(row.text, start), after, room, timeout=timeout)

    def reread(self, message, room=None):
        """The message as it now stands."""
        return next(row for row in self.moe.history(room or self.room) if row.id == message.id)

    def ending_of(self, proposal, room=None):
        """The last line of a proposal's message, once it has been edited to show an ending."""
        after = 0
        while True:
            after = self.wait_for_row(
                lambda row: row.system == "message_edited" and row.parent_id == proposal.id, after, room
            ).id
            if UNDER_WAY not in (text := self.reread(proposal, room).text):
                return text.splitlines()[-1]

    def bot_messages(self, room=None):
        """The messages that the bot has posted so far, and that still stand."""
        rows = self.moe.history(room or self.room)
        return [row for row in rows if row.actor_id == self.bot.id and row.type == "comment"]

    def bot_texts(self, room=None, person=None):
        """The texts of the bot's messages, once it has nothing left to do."""
        self.wait_until_idle()
        rows = (person or self.moe).history(room or self.room)
        return [row.text for row in rows if row.actor_id == self.bot.id and not row.system]

    def replies_to(self, message, room=None):
        """The texts of the bot's replies to this message so far."""
        return [reply.text for reply in self.bot_messages(room) if reply.parent_id == message.id]

    # The API: phones and webhooks

    @property
    def api_url(self):
        return self.bridge.bridge.api.url

    def phone(self, user="alice", scopes=SCOPES, agents=(), key=None, key_name=None):
        """A new phone, with a new API key unless it is given one. It follows the bridge through restarts."""
        with self.store() as store:
            key = key or store.keys.create(key_name or f"key-{len(self._phones)}", user, scopes, agents)
        self._phones.append(self.enter_context(Phone(self.api_url, key, now=self.clock.now)))
        return self._phones[-1]

    def set_device_status(self, phone, status):
        with self.store() as store:
            store.devices.set_status(store.devices.get(phone.device_id), status)

    def connect(self):
        """A bare socket to the API."""
        return self.enter_context(socket.create_connection(self.bridge.bridge.api.address, timeout=10))

    @cached_property
    def _http(self):
        return self.enter_context(httpx.Client(trust_env=False, timeout=30))

    def post_webhook(self, body, name="alertmanager", secret=WEBHOOK_SECRET, **headers):
        """Post bytes as they are, or anything else as JSON, and return the response."""
        content = {"content" if isinstance(body, bytes) else "json": body}
        headers = {"Authorization": f"Bearer {secret}", **headers}
        return self._http.post(f"{self.api_url}/webhooks/{name}", headers=headers, **content)

    def send_alerts(self, *alerts):
        """Post these as one group from Alertmanager, and return what `wait_for_alert_posts` does."""
        assert self.post_webhook(group(*alerts)).status_code == 202
        return self.wait_for_alert_posts()

    def wait_for_alert_posts(self, seconds_later=0):
        """Move the clock on, and return the bot's messages once it has posted all that is due."""

        def is_quiet(bridge):
            bridge.api.alerts.catch_up()
            post = bridge.core.store.posts.next_in(self.room)
            return bridge.core.is_idle and (not post or bridge.core.store.posts.delay_of(post) > 0)

        self.clock.advance(seconds_later)
        self.bridge.wait_until(is_quiet)
        return self.bot_messages()

    # Waiting

    def wait_for_store(self, condition, timeout=30):
        """The first true value of `condition(store)`, which is asked on the bridge's thread."""
        return self.bridge.wait_until(lambda bridge: condition(bridge.core.store), timeout)

    def wait_for_health(self, condition, timeout=30):
        """The first true value of `condition(health)`."""
        return self.bridge.wait_until(lambda bridge: condition(bridge.health()), timeout)

    def wait_until_idle(self):
        """Wait until no task or action is left to run, and no post is left to send."""
        self.wait_for_store(self._is_idle)

    def wait_until_caught_up(self, room=None):
        """Wait until the bridge has dealt with all that was said so far in a room in Snag style.

        bob posts a `go` that must be refused, and the refusal shows how far the bridge has read.
        """
        room = room or self.room
        marker = self.bob.post(room, "go 0")
        self.wait_for_message("Not run", after=marker.id, room=room)
        self.wait_for_store(lambda store: self._is_idle(store) and not store.rooms.with_decisions())

    def wait_until_read(self, message, room=None):
        self.wait_for_store(lambda store: store.rooms.has_seen(room or self.room, message.id))

    def wait_until_posted(self, task):
        """Wait for this task's first post. That may be a reaction, which would not end a long poll."""
        self.wait_for_store(lambda store: any(post.state == "sent" for post in store.posts.of_task(task)))

    def _is_idle(self, store):
        return self.core.is_idle and not (self.nextcloud and store.posts.rooms_waiting())

    # Waiting while the clock is moved on, so that the bridge's delays take no real time

    def advance_until(self, condition, step=1):
        """Move the clock `step` seconds at a time, until `condition(store)` holds.

        The clock stands still during a call to Nextcloud, and while the bridge reads the answer. The call
        would otherwise time out.
        """
        quiet_since = time.monotonic()

        def holds(store):
            nonlocal quiet_since
            if condition(store):
                return True
            calls = [call for call in self.proxy.calls if "timeout=30" not in call.path and not call.fault]
            if not all(call.status for call in calls):
                quiet_since = time.monotonic()
            elif time.monotonic() > quiet_since + _REAL_SECONDS_BETWEEN_STEPS:
                self.clock.advance(step)
                quiet_since = time.monotonic()
            return False

        self.wait_for_store(holds, timeout=60)

    def advance_until_sent(self, step=1):
        """Move the clock on until every post is sent or given up."""
        self.advance_until(self._is_idle, step)

    def advance_until_done(self, future, step=1):
        """Move the clock on until a call on another thread has returned, and return its result."""

        def is_done(_):
            if not (done := future.done()):
                self.clock.advance(step)
            return done

        self.bridge.wait_until(is_done)
        return future.result()


@contextmanager
def simulated(clock, folder, names=None, **options):
    """A harness on a simulator of its own, which is given the `options`."""
    with (
        TalkSimulator(**options) as simulator,
        Nextcloud(simulator.url, *simulator.admin) as nextcloud,
        Harness(clock, folder, nextcloud, simulator, names) as harness,
    ):
        yield harness


def _unique(name):
    """A real server keeps its users between runs."""
    return f"{name}-{secrets.token_hex(3)}"
