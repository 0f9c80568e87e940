"""A bridge with the API and no Nextcloud, and the phones that call it."""

import json
import socket
from contextlib import ExitStack

from talkbridge.config import load_config
from talkbridge.daemon.thread import BridgeThread
from talkbridge.store import Store
from talkbridge.store.keys import SCOPES
from talkbridge.store.retention import prune
from talkbridge.testing.phone import Phone


class Desk(ExitStack):
    """alice and carol may approve, and bob may ask."""

    def __init__(self, clock, folder):
        super().__init__()
        self.clock = clock
        self.folder = folder
        self.config = {
            "agents": {"ops": {"handler": "given:given", "users": ["bob"], "approvers": ["alice", "carol"]}},
            "api": {"listen": "127.0.0.1:0"},
        }
        self.agents = {}
        self.bridge = None
        self._phones = []

    @property
    def url(self):
        return self.bridge.bridge.api.url

    def write_config(self):
        path = self.folder / "talkbridge.yaml"
        path.write_text(json.dumps(self.config))
        return path

    def add_agent(self, name, agent, **settings):
        self.config["agents"][name] = {"handler": "given:given", "users": ["alice", "bob"], **settings}
        self.agents[name] = agent

    def start(self, agent, **settings):
        """Start the bridge with this as its `ops` agent, and return alice's phone."""
        self.agents["ops"] = agent
        self.config["agents"]["ops"].update(settings)
        self.restart()
        return self.phone()

    def restart(self):
        if self.bridge:
            self.bridge.kill()
        config = load_config(self.write_config())
        self.bridge = self.enter_context(BridgeThread(config, agents=self.agents, clock=self.clock))
        for phone in self._phones:
            phone.url = self.url

    def reload(self):
        self.write_config()
        assert self.bridge.reload()

    def store(self):
        return Store(self.folder / "state", self.clock)

    def phone(self, user="alice", scopes=SCOPES, agents=(), key=None):
        """A new phone, with a new key unless it is given one."""
        with self.store() as store:
            key = key or store.keys.create(f"key-{len(self._phones)}", user, scopes, agents)
        self._phones.append(self.enter_context(Phone(self.url, key, now=self.clock.now)))
        return self._phones[-1]

    def set_device(self, phone, status):
        with self.store() as store:
            devices = store.devices
            devices.set_status(devices.get(phone.device_id), status)

    def connect(self):
        return self.enter_context(socket.create_connection(self.bridge.bridge.api.address, timeout=10))

    def wait_for_store(self, condition):
        return self.bridge.wait_until(lambda bridge: condition(bridge.core.store))

    def settle(self):
        """Return once no task or action is left to run."""
        self.bridge.wait_until(lambda bridge: bridge.core.is_idle)

    def advance_until(self, future, step=1):
        """Move the clock on until a call on another thread has returned."""
        self.bridge.wait_until(lambda _: future.done() or self.clock.advance(step))
        return future.result()

    def prune(self):
        self.bridge.wait_until(
            lambda bridge: not prune(bridge.core.store.database, bridge.core.store.age_clock)
        )


def propose(phone, text="restart web-1"):
    """The approval that this request leads to."""
    return phone.ask("ops", text).json()["task"]["approval"]


def said(response):
    """A response's status, and what Snag would say."""
    return response.status_code, response.json().get("spoken")
