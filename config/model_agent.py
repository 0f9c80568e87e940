"""A model that may look at the disk by itself, and restart a unit once someone approves.

It needs OLLAMA_BASE_URL in the environment. For tools with no code, see docs/models.md.
"""

import shutil
import subprocess
from typing import Literal

import pydantic_ai

from talkbridge.agents.pydantic_ai import ToolCall, wrap

model = pydantic_ai.Agent(
    "ollama:qwen3", instructions="You look after one Linux server. Answer briefly.", defer_model_check=True
)


@model.tool_plain
def free_gigabytes() -> float:
    """How much disk space is left."""
    return round(shutil.disk_usage("/").free / 1e9, 1)


@model.tool_plain(requires_approval=True)
def restart_unit(unit: Literal["nginx", "redis"]) -> str:
    """Restart a systemd unit."""
    restart = subprocess.run(
        ["systemctl", "--no-ask-password", "restart", unit], capture_output=True, text=True
    )
    if restart.returncode:
        raise pydantic_ai.ModelRetry(restart.stderr)  # for the model: the room hears only that it failed
    return "restarted"


class Restart(ToolCall):  # optional: it gives the proposal better words
    tool = "restart_unit"
    target_argument = "unit"
    summary = "restart the unit"


assistant = wrap(model, actions=[Restart], steps={"free_gigabytes": "checking the disk"})
