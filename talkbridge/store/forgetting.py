"""All that is erased of one person: by `talkbridge forget`, and when their account is deleted."""

from collections.abc import Callable

from talkbridge.store import Store
from talkbridge.store.tasks import Task

_UNFINISHED = "unfinished tasks of forgotten users"


def forget(store: Store, user: str) -> dict[str, int]:
    """Erase what is kept of the user, in one commit. Returns how many there were of each thing, by its noun.

    Whatever else comes to be kept of a person needs an entry here.
    """
    with store.transaction():
        if unsettled := [task.id for task in store.accounts.unsettled_tasks_of(user)]:
            store.set_fact(_UNFINISHED, [*(store.fact(_UNFINISHED) or ()), *unsettled])
        store.erasure.note_erased()
        return {
            "request": store.erasure.erase_user(user),
            "reminder": store.reminders.erase(user),
            "note": store.notes.erase(user),
            "connection": int(store.connections.end(user, "forgotten")),
        }


def finish_forgetting(store: Store, call_off: Callable[[Task], None]) -> None:
    """End the work that was under way when its asker was forgotten, which only the daemon can do.

    What that work leaves is erased once it has been posted. Call this often.
    """
    if not store.fact(_UNFINISHED):
        return
    with store.transaction():
        before, left = store.fact(_UNFINISHED), []
        for task in filter(None, map(store.tasks.get, before)):
            rooms = {proposal.room for proposal in store.proposals.of_task(task.id) if proposal.room}
            if not task.settled:
                call_off(task)
            if not task.settled or any(map(store.posts.waiting_in, rooms)):
                left.append(task.id)
            else:
                store.erasure.erase_task(task)
        if left != before:
            store.set_fact(_UNFINISHED, left)
