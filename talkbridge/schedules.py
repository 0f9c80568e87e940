"""The schedule channel: hands an agent a request at the times that a cron line names."""

from datetime import datetime
from zoneinfo import ZoneInfo

from cronsim import CronSim

from talkbridge.config import RoomConfig, ScheduleConfig
from talkbridge.core import Core
from talkbridge.store.tasks import NewTask


def next_run(schedule: ScheduleConfig, after: float) -> float:
    """Like cron: a time that a clock change skips runs just after it, and one that it repeats runs once."""
    runs = CronSim(schedule.cron, datetime.fromtimestamp(after, ZoneInfo(schedule.timezone)))
    return next(run.timestamp() for run in runs if run.timestamp() > after)


def scheduled_task(name: str, room: RoomConfig, text: str) -> NewTask:
    """It has no user and no chat, and its answer is a notice."""
    return NewTask(
        agent=room.agent,
        channel="schedule",
        delivery="notice",
        text=text,
        room=room.token,
        context={"schedule": name},
    )


async def run_schedules(core: Core) -> None:
    while True:
        for name, schedule in core.roster.config.schedules.items():
            _start_if_due(core, name, schedule)
        await core.clock.sleep(1)  # never longer, so that a reload or a step of the clock is noticed


def _start_if_due(core: Core, name: str, schedule: ScheduleConfig) -> None:
    store, now, fact = core.store, core.clock.now(), f"schedule:{name}"
    when = [schedule.cron, schedule.timezone]
    saved = store.fact(fact) or {"when": None, "task": None}
    if saved["when"] != when:  # new or changed: count from now
        store.set_fact(fact, saved | {"when": when, "due": next_run(schedule, now)})
        return
    if now < saved["due"]:
        return
    previous = store.tasks.get(saved["task"]) if saved["task"] else None
    if previous and not previous.ended_at:  # runs never overlap
        return
    with store.transaction():
        task = core.tasks.submit(scheduled_task(name, core.roster.config.rooms[schedule.room], schedule.text))
        # Counted from now, so that all the runs that were missed become this one.
        store.set_fact(fact, {"when": when, "due": next_run(schedule, now), "task": task.id})
