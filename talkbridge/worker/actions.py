"""Calls one method of an approved action."""

from functools import partial

from talkbridge.boundary import ActionJob, Attempt
from talkbridge.language import Message
from talkbridge.sdk.action import ActionContext, Result, accepts
from talkbridge.sdk.outputs import Failed
from talkbridge.worker.job import RunningJob, call, report_text
from talkbridge.worker.loading import LoadedAgent
from talkbridge.worker.merging import copied
from talkbridge.worker.terms import load_action


async def act(job: RunningJob, given: ActionJob, loaded: LoadedAgent) -> Attempt:
    """Load the stored action and call the job's method. Raises `Failed` if the action's code has changed."""
    action = load_action(given.terms, loaded.agent)
    if not action:
        raise Failed(Message("job.code_changed"))
    method = getattr(action, given.method, None)
    if not method:
        return Attempt(ending="returned")  # `verify` is optional
    approver = given.approvers[-1] if given.approvers else ""
    context = ActionContext(loaded.options, approver, given.number, tuple(given.approvers), job.stopping)
    value = await call(partial(method, context) if accepts(method, 1) else method)
    if given.method == "run":
        return _result(value)
    # Such an object is true whatever it holds, as a failed `subprocess.run` is.
    always_true = not (hasattr(value, "__bool__") or hasattr(value, "__len__"))
    if value is None or always_true:
        kind = "None" if value is None else type(value).__name__
        raise Failed(Message("job.not_a_verdict", method=given.method, kind=kind))
    return Attempt(ending="returned", verdict=bool(value))


def _result(value: object) -> Attempt:
    """The attempt for whatever `run` returned."""
    result = value if isinstance(value, Result) else Result("" if value is None else str(value))
    text, data = report_text(result.text), copied(result.data)
    if result.ok:
        return Attempt(ending="returned", text=text, data=data)
    reason = text or Message("job.no_reason", who=Message("code.action_run"))
    return Attempt(ending="failed", text=reason, data=data)
