"""The daemon's side of the boundary: it keeps a worker for each agent, and sees each job to its end.

`workers` → `supervisor` (one agent) → `worker` (one process) → `jobs` (one call of the agent's code).
"""

from talkbridge.runner.workers import Workers

__all__ = ["Workers"]
