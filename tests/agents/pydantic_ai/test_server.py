"""A room's other messages go by default only to a model on a private network."""

import pydantic_ai
import pytest
from pydantic_ai.models.function import FunctionModel

from talkbridge.agents.completions.model import EndpointModel
from talkbridge.agents.completions.options import ModelAgentOptions
from talkbridge.agents.pydantic_ai import wrap
from talkbridge.agents.pydantic_ai.server import runs_privately
from tests.support.doubles.endpoint import ask

PRIVATE = (
    "127.0.0.1 [::1] localhost 10.1.2.3 192.168.1.9 100.64.0.7 [fd00::1] ollama gpu.lan host.docker.internal"
)
PUBLIC = "api.example.com 8.8.8.8 [2606:4700::1] localhost.example.com 10.0.0.1.example.com 134744072"


def model(host, name="small"):
    return EndpointModel(ModelAgentOptions(base_url=f"http://{host}:11434/v1", model=name))


@pytest.mark.parametrize("host", [*PRIVATE.split(), *PUBLIC.split()])
def test_the_address_decides(host):
    assert runs_privately(model(host)) == (host in PRIVATE.split())


def test_a_model_that_ollama_passes_on_is_not_private():
    assert not runs_privately(model("127.0.0.1", "big:120b-cloud"))


class Hosted(FunctionModel):
    base_url = "https://api.example.com/v1"


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("kind", "room_context", "is_read"),
    [(FunctionModel, None, True), (Hosted, None, False), (Hosted, 5, True)],
)
async def test_a_hosted_model_is_shown_the_room_only_if_the_admin_says_so(kind, room_context, is_read):
    queries = []

    async def send(query):
        queries.append(query)
        return []

    answers = kind(lambda *_: pydantic_ai.ModelResponse([pydantic_ai.TextPart("Fine.")]))
    agent = wrap(pydantic_ai.Agent(answers), room_context=room_context)
    assert (await ask(agent, style="chat", _send=send))[-1] == "Fine."
    assert bool(queries) == is_read
