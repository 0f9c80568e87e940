"""A bridge whose room takes alerts."""

from talkbridge.agents import runbooks
from tests.alerts.bodies import group

SECRET = "a long random text"


class Monitored:
    """A stage whose room has a webhook of each kind, named by its kind."""

    def __init__(self, stage, http):
        self.stage = stage
        self._http = http
        hook = {"agent": "ops", "room": "ops", "secret": SECRET}
        stage.config["api"] = {"listen": "127.0.0.1:0"}
        stage.config["rooms"]["ops"]["style"] = "chat"
        stage.config["webhooks"] = {
            kind: hook | {"kind": kind} for kind in ("alertmanager", "uptime-kuma", "json")
        }

    def start_runbooks(self):
        unit = {"args": {"unit": {"pattern": "[a-z0-9-]+"}}, "cwd": str(self.stage.folder)}
        commands = {
            "restart": {"run": ["touch", "{unit}"], "approval": "routine", "alerts": ["UnitDown", "Website"]},
            "look": {"run": ["echo", "{unit} is slow"], "approval": "free", "alerts": ["UnitSlow"]},
        }
        self.stage.start(
            runbooks, options={"commands": {name: unit | each for name, each in commands.items()}}
        )

    def post(self, body, kind="alertmanager", secret=SECRET, **headers):
        url = f"{self.stage.bridge.bridge.api.url}/webhooks/{kind}"
        content = {"content" if isinstance(body, bytes) else "json": body}
        return self._http.post(url, headers={"Authorization": f"Bearer {secret}", **headers}, **content)

    def send(self, *alerts):
        """Returns once all that may be said by now has been."""
        assert self.post(group(*alerts)).status_code == 202
        return self.settle()

    def wait(self, seconds):
        self.stage.clock.advance(seconds)
        return self.settle()

    def settle(self):
        def is_quiet(bridge):
            bridge.api.alerts.catch_up()
            post = bridge.core.store.posts.next_in(self.stage.room)
            return bridge.core.is_idle and (not post or bridge.core.store.posts.delay_of(post) > 0)

        self.stage.bridge.wait_until(is_quiet)
        return self.stage.said()
