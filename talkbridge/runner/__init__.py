"""The daemon's side of the boundary: it keeps a worker for each agent, and sees each job to its end.

`Workers` has a `Supervisor` for each agent. That keeps one `Worker` running, and a `JobTracker` follows each
call of the agent's code.
"""

from talkbridge.runner.workers import Workers

__all__ = ["Workers"]
