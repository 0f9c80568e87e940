"""What all of an agent's runs share about its model's server."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from pydantic_ai.models import Model
from pydantic_ai.models.fallback import FallbackModel

from talkbridge.agents.pydantic_ai.server_queue import ServerQueue
from talkbridge.agents.pydantic_ai.window import ContextWindow
from talkbridge.common import endpoint


@dataclass(frozen=True)
class ModelServer:
    """The model's window, the requests that wait for it, and the secrets that its errors might quote."""

    window: ContextWindow = field(default_factory=ContextWindow)
    secrets: Sequence[str] = field(default=(), repr=False)
    queue: ServerQueue = field(default_factory=ServerQueue)
    needs_tools: bool = True
    """If not, a request that is refused for its tools is sent again without them."""


def runs_privately(model: Model | str | None) -> bool:
    """Whether what is sent to the model stays on this machine or on a private network."""
    if isinstance(model, FallbackModel):
        return all(map(runs_privately, model.models))
    if not isinstance(model, Model):
        return False
    if model.model_name.endswith((":cloud", "-cloud")):  # a local Ollama passes these on to its maker
        return False
    return endpoint.is_private(model.base_url) if model.base_url else model.system in ("test", "function")
