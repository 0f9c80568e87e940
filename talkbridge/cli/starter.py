"""The files that `talkbridge init` writes."""

import json
import textwrap
from dataclasses import dataclass
from pathlib import Path
from string import Template
from typing import TYPE_CHECKING, Literal

from talkbridge.cli import schema, service
from talkbridge.common.styles import BuiltInStyle

if TYPE_CHECKING:
    from talkbridge.cli.interview import InitAnswers
    from talkbridge.cli.models import ModelEndpoint

FirstAgent = Literal["assistant", "runbooks", "python"]

MODEL_KEY = "model-key"
_PYTHON_AGENT = "my_agents.py"
SECRETS = (service.PASSWORD, MODEL_KEY)
OWN_FILES: dict[FirstAgent, list[str]] = {"assistant": [MODEL_KEY], "runbooks": [], "python": [_PYTHON_AGENT]}


@dataclass(frozen=True)
class InitChoices:
    """What to write: the first agent, the room's style, whether to answer direct chats, and any model."""

    agent: FirstAgent
    style: BuiltInStyle
    direct: bool
    endpoint: "ModelEndpoint | None"


def name_of(agent: FirstAgent) -> str:
    """What the config calls the agent, and its room."""
    return "assistant" if agent == "assistant" else "ops"


def files(answers: "InitAnswers", choices: InitChoices, state_dir: Path) -> dict[str, str]:
    """The text of each file to write, by its name."""
    nextcloud = answers.nextcloud
    assert nextcloud.app_password
    texts = {service.PASSWORD: nextcloud.app_password.get_secret_value() + "\n"}
    transport = "  allow_http: true\n" if nextcloud.allow_http else ""
    if nextcloud.ca_file:  # a copy, because the service may not be able to read the original
        texts["ca.pem"] = answers.certificates
        transport += "  ca_file: ca.pem\n"
    texts[schema.FILE] = schema.schema_text()
    if choices.agent == "python":
        texts[_PYTHON_AGENT] = service.template(_PYTHON_AGENT)
    if choices.endpoint and choices.endpoint.key:
        texts[MODEL_KEY] = choices.endpoint.key.get_secret_value() + "\n"
    texts[service.CONFIG] = Template(service.template(service.CONFIG)).substitute(
        _quoted(url=nextcloud.url, user=nextcloud.user, approver=answers.approver, token=answers.token),
        schema_file=schema.FILE,
        transport=transport,
        state_dir=state_dir,
        name=name_of(choices.agent),
        agent=textwrap.indent(_agent_keys(choices), "    "),
        style=choices.style,
        direct=_comment_unless(choices.direct),
    )
    return texts


def _agent_keys(choices: InitChoices) -> str:
    """The agent's lines of the config."""
    from talkbridge.agents import builtin  # here, so that the daemon does not load the tools

    text = service.template(f"{choices.agent}.yaml")
    if not (endpoint := choices.endpoint):
        return text
    values = _quoted(base_url=endpoint.base_url, model=endpoint.model)
    return Template(text).substitute(
        values,
        builtin=", ".join(builtin.NAMES),
        key=_comment_unless(bool(endpoint.key)),
        direct=_comment_unless(choices.direct),
    )


def _quoted(**values: str) -> dict[str, str]:
    return {name: json.dumps(value, ensure_ascii=False) for name, value in values.items()}  # JSON is YAML


def _comment_unless(wanted: bool) -> str:
    return "" if wanted else "# "
