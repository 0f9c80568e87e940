"""Sets a harness up for the tests of alerts."""

from talkbridge.agents import runbooks
from tests.support.harness import WEBHOOK_SECRET as SECRET


def accept_alerts(harness):
    """Put the room in chat style, and give it a webhook of each kind, named by its kind."""
    hook = {"agent": "ops", "room": "ops", "secret": SECRET}
    harness.serve_api()
    harness.config["rooms"]["ops"]["style"] = "chat"
    harness.config["webhooks"] = {
        kind: hook | {"kind": kind} for kind in ("alertmanager", "uptime-kuma", "json")
    }


def start_runbooks(harness):
    """Start the bridge with runbooks that restart a unit that is down, and look at one that is slow."""
    unit = {"args": {"unit": {"pattern": "[a-z0-9-]+"}}, "cwd": str(harness.folder)}
    commands = {
        "restart": {"run": ["touch", "{unit}"], "approval": "routine", "alerts": ["UnitDown", "Website"]},
        "look": {"run": ["echo", "{unit} is slow"], "approval": "free", "alerts": ["UnitSlow"]},
    }
    harness.start(runbooks, options={"commands": {name: unit | each for name, each in commands.items()}})
