"""Files that tools return."""

import io
import random

import pydantic_ai
import pytest
from PIL import Image

from talkbridge.agents.completions.model import EndpointModel
from talkbridge.agents.completions.options import ModelAgentOptions
from talkbridge.agents.pydantic_ai import wrap
from tests.support.doubles.endpoint import calls


@pytest.mark.slow
@pytest.mark.parametrize("vision", [False, True])
def test_eight_large_images_before_a_proposal_are_shared_and_the_run_carries_on(dialogue, endpoint, vision):
    noise = io.BytesIO()
    Image.frombytes("RGB", (900, 900), random.Random(1).randbytes(900 * 900 * 3)).save(noise, "PNG")
    model = pydantic_ai.Agent(EndpointModel(ModelAgentOptions(**endpoint.options, vision=vision)))

    @model.tool_plain
    def screenshot():
        return pydantic_ai.BinaryContent(noise.getvalue(), media_type="image/png")

    @model.tool_plain(requires_approval=True)
    def restart():
        return "restarted"

    chat = dialogue(wrap(model), patience=60)
    endpoint.script = [calls(*["screenshot"] * 8, "restart")]
    assert [file.data for file in chat.say("look, then restart").files] == [noise.getvalue()] * 8
    chat.approve().expect(notice="Finished.")
    sent = str(endpoint.bodies[-1])
    assert ("data:image/" in sent, "not sent" in sent, len(sent) < 8_000_000) == (vision, False, True)
