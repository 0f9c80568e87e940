"""`GET agents`: what this key can do with each agent."""

from typing import get_args

from starlette.responses import JSONResponse, Response

from talkbridge.access import Access
from talkbridge.api.calls import Call, KeyAuth
from talkbridge.api.wire import Json, present
from talkbridge.boundary import Runner
from talkbridge.common.text import capitalised
from talkbridge.config import Config
from talkbridge.sdk.action import ApprovalClass
from talkbridge.store.proposals import ApprovalRule


def spoken_name(config: Config, agent: str) -> str:
    settings = config.agents.get(agent)
    return (settings and (settings.spoken_name or settings.name)) or agent.replace("_", " ").replace("-", " ")


class AgentRoutes:
    """Lists the agents that a key may use, with the traits that their workers reported."""

    def __init__(self, access: Access, runner: Runner, auth: KeyAuth) -> None:
        self._access = access
        self._runner = runner
        self.routes = [auth.route("GET", "agents", self._list)]

    async def _list(self, call: Call) -> Response:
        agents = [self._view(call, name) for name in self._access.config.agents if call.may_ask(name)]
        # Snag registers its phone wherever it sees `approval_auth`, and only such a key may.
        signs = 1 if "approve" in call.key.scopes else None
        return JSONResponse(present(agents=[agent for agent in agents if agent["can"]], approval_auth=signs))

    def _view(self, call: Call, name: str) -> Json:
        config = self._access.config
        settings, traits = config.agents[name], self._runner.traits[name]
        classes = traits.approval_classes if call.may_decide(ApprovalRule(name)) else ()
        if settings.as_asker and "approve" in call.key.scopes:  # each asker decides their own writes
            classes = [*classes, "routine"]
        return {
            "id": name,
            "name": settings.name or capitalised(spoken_name(config, name)),
            "spoken_name": spoken_name(config, name),
            "aliases": settings.aliases,
            "can": [scope for scope in call.key.scopes if scope != "approve" or classes],
            "sensitivity": settings.sensitivity,
            "approval_classes": [each for each in get_args(ApprovalClass) if each in classes],
            "ask_timeout": int(settings.ask_timeout),
        }
