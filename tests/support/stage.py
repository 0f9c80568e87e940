"""One room with its people, a bridge behind a faulty proxy, and Snag listening as alice."""

import io
import secrets
from contextlib import ExitStack, contextmanager
from functools import cached_property

from ruamel.yaml import YAML

from talkbridge._simulator import TalkSimulator
from talkbridge._simulator.nextcloud import Nextcloud
from talkbridge.config import load_config
from talkbridge.daemon.thread import BridgeThread
from talkbridge.store import Store
from tests.support.doubles.proxy import FaultyProxy
from tests.support.doubles.snag import Snag


class Stage(ExitStack):
    """alice may approve and bob may ask. moe moderates the room, and is on none of the bridge's lists."""

    def __init__(self, nextcloud, people, clock, folder, simulator=None):
        super().__init__()
        self.nextcloud = nextcloud
        self.alice, self.bob, self.moe, self.bot = people
        self.clock = clock
        self.folder = folder
        self.simulator = simulator
        self.proxy = self.enter_context(FaultyProxy(nextcloud.url))
        self.room = self.new_room()
        self.config = {
            "nextcloud": {
                "url": self.proxy.url,
                "user": self.bot.login,
                "app_password": self.bot.app_password,
            },
            "agents": {
                "ops": {"handler": "given:given", "users": [self.bob.id], "approvers": [self.alice.id]}
            },
            "rooms": {"ops": {"token": self.room, "agent": "ops"}},
        }
        self.agents = {}
        self.bridge = None

    @cached_property
    def snag(self):
        return Snag(self.alice, self.room)

    @property
    def has_threads(self):
        answer = self.moe._session.ocs("GET", "/ocs/v2.php/cloud/capabilities")
        return "threads" in answer["capabilities"]["spreed"]["features"]

    def new_room(self):
        return self.moe.create_room("ops", self.alice, self.bob, self.bot)

    def add_room(self, name, agent="ops", **settings):
        token = self.new_room()
        self.config["rooms"][name] = {"token": token, "agent": agent, **settings}
        return token

    def write_config(self):
        text = io.StringIO()
        YAML().dump(self.config, text)
        path = self.folder / "talkbridge.yaml"
        path.write_text(text.getvalue())
        return path

    def start(self, agent=None, **settings):
        """Start the bridge, with this as its `ops` agent, or with the one that it had before."""
        if agent:
            self.agents["ops"] = agent
        self.config["agents"]["ops"].update(settings)
        snag = self.snag  # linked before the bridge says anything
        self.restart()
        return snag

    def restart(self):
        """Start the bridge with the config and the agents as they now stand."""
        config = load_config(self.write_config())
        self.bridge = self.enter_context(BridgeThread(config, agents=self.agents, clock=self.clock))

    def reload(self):
        self.write_config()
        return self.bridge.reload()

    def store(self):
        return Store(self.folder / "state", self.clock)

    def audit(self, **filters):
        with self.store() as store:
            return store.audit.entries(**filters)

    def state_of(self, number):
        with self.store() as store:
            return store.proposals.get(number).state

    def wait_for_store(self, condition, timeout=30):
        return self.bridge.wait_until(lambda bridge: condition(bridge.core.store), timeout)

    def wait_for_health(self, condition, timeout=30):
        return self.bridge.wait_until(lambda bridge: condition(bridge.health()), timeout)

    def said(self, room=None):
        """Everything that the bridge has posted and that still stands."""
        history = self.moe.history(room or self.room)
        return [
            message for message in history if message.actor_id == self.bot.id and message.type == "comment"
        ]

    def replies_to(self, message, room=None):
        return [reply.text for reply in self.said(room) if reply.parent_id == message.id]

    def wait_for(self, start, after=0, room=None, timeout=30):
        """The bridge's first message that starts with this text."""

        def matches(message):
            return message.actor_id == self.bot.id and message.text.startswith(start)

        return self.moe.wait_for(room or self.room, matches, after, timeout)

    def settle(self, room=None):
        """Return once the bridge has dealt with all that was said so far: it refuses a `go` that follows."""
        room = room or self.room
        marker = self.bob.post(room, "go 0")
        self.wait_for("Not run", after=marker.id, room=room)
        self.wait_for_store(
            lambda store: (
                not (store.posts.counts()["waiting"] or store.rooms.with_decisions())
                and self.bridge.bridge.core.is_idle
            )
        )


def create_people(nextcloud):
    suffix = secrets.token_hex(3)  # a real server keeps its users between runs
    return [nextcloud.create_user(f"{name}-{suffix}") for name in ("alice", "bob", "moe", "bot")]


@contextmanager
def simulated(clock, folder, **options):
    with (
        TalkSimulator(**options) as simulator,
        Nextcloud(simulator.url, *simulator.admin) as nextcloud,
        Stage(nextcloud, create_people(nextcloud), clock, folder, simulator) as stage,
    ):
        yield stage
