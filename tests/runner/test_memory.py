"""A confirmed write is never lost, and no task fails for another's value."""

import copy
import json
import queue
from collections import defaultdict
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from talkbridge import Step
from talkbridge.runner.memory import SavedMemory
from talkbridge.worker.job import RunningJob
from talkbridge.worker.memory import LARGEST_MEMORY, AgentMemory
from talkbridge.worker.merging import copied, merge
from talkbridge.worker.protocol import MemoryChange, MemoryUpdate
from tests.support.saying import saying
from tests.support.workers import eventually

pytestmark = pytest.mark.anyio

HUGE = "x" * LARGEST_MEMORY
NOT_JSON = saying("memory.own_not_json")
TOO_LARGE = saying("memory.own_too_large", limit=100_000)
SHARED_LOSSES = (saying("memory.shared_not_json"), saying("memory.shared_too_large", limit=100_000))


class Puppets:
    """An agent whose tasks do one line at a time, in the order that a test gives."""

    def __init__(self, worker):
        self._bench = worker
        self._lines = defaultdict(queue.SimpleQueue)
        self._calls = {}

    def __call__(self, request):
        names = {"memory": request.memory, "HUGE": HUGE}
        while line := self._lines[request.text].get():
            exec(line, names)
            yield Step(line)

    async def do(self, name, line):
        self._lines[name].put(line)
        call = self._calls[name] = self._calls.get(name) or self._bench.ask(name)
        await eventually(lambda: Step(line) in call.outputs or call.running.done())

    async def end(self, name):
        self._lines[name].put(None)
        call = self._calls.pop(name)
        failure = (await call).attempt.text
        is_told = any(loss in str(output) for output in call.outputs for loss in SHARED_LOSSES)
        return failure or ("told" if is_told else "confirmed")

    async def alone(self, line):
        await self.do("alone", line)
        return await self.end("alone")


@pytest.fixture
async def tasks(worker):
    puppets = Puppets(worker)
    async with worker.serving(puppets):
        yield puppets


BAD_LINES = [
    ("memory['bad'] = {1}", NOT_JSON),
    ("memory[7] = 1", NOT_JSON),
    ("memory.update(bad=(1, {1}))", NOT_JSON),
    ("memory['bad'] = memory", NOT_JSON),
    ("memory['bad'] = 10 ** 5000", NOT_JSON),
    ("memory['bad'] = HUGE", TOO_LARGE),
    ("memory['bad'] = ['x' * 100] * 1000", TOO_LARGE),
]


@pytest.mark.parametrize(("line", "failure"), BAD_LINES)
@pytest.mark.parametrize("order", ["ab", "ba"])
async def test_only_the_task_that_stored_a_bad_value_fails(worker, tasks, line, failure, order):
    await tasks.do("a", "notes = memory.setdefault('notes', [])")
    await tasks.do("b", line)
    for name in order:
        if name == "a":
            await tasks.do("a", "notes.append('milk')")
        assert await tasks.end(name) == ("confirmed" if name == "a" else failure)
    assert worker.load("ops") == {"notes": ["milk"]}
    assert await tasks.alone("assert memory == {'notes': ['milk']}") == "confirmed"


@pytest.mark.parametrize(("value", "failure"), [("{1}", NOT_JSON), ("HUGE", TOO_LARGE)])
async def test_a_task_that_comes_later_to_the_same_list_is_not_blamed(worker, tasks, value, failure):
    await tasks.alone("memory['notes'] = ['old']")
    await tasks.do("b", f"memory['notes'].append({value})")
    await tasks.do("a", "memory['notes'].append('milk')")
    assert await tasks.end("a") == "confirmed"
    assert await tasks.end("b") == failure
    assert worker.load("ops") == {"notes": ["old", "milk"]}


WAYS_TO_THE_LIST = [
    "memory['notes']",
    "memory.get('notes')",
    "[*memory.values()][0]",
    "[*memory.items()][0][1]",
    "dict(memory)['notes']",
    "memory.copy()['notes']",
    "(memory | {})['notes']",
    "({} | memory)['notes']",
]


@pytest.mark.parametrize("order", ["ab", "ba"])
@pytest.mark.parametrize(
    ("way", "value"), [*((way, "{1}") for way in WAYS_TO_THE_LIST), (WAYS_TO_THE_LIST[0], "HUGE")]
)
async def test_of_two_tasks_that_hold_one_list_none_fails_and_both_are_told(worker, tasks, way, value, order):
    await tasks.do("a", "notes = memory.setdefault('notes', [])")
    await tasks.do("b", f"notes = {way}")
    await tasks.do("a", "memory['notes'].append('milk')")
    await tasks.do("b", f"notes.append({value})")
    await tasks.do("c", "memory['other'] = 1")
    assert [await tasks.end(name) for name in f"c{order}"] == ["confirmed", "told", "told"]
    assert worker.load("ops") == {"notes": ["milk"], "other": 1}


async def test_a_task_that_is_left_alone_with_the_list_fails_for_its_own_value(tasks):
    for name in "ab":
        await tasks.do(name, "notes = memory.setdefault('notes', [])")
    assert await tasks.end("a") == "confirmed"
    await tasks.do("b", "notes.append({1})")
    assert await tasks.end("b") == NOT_JSON


async def test_tasks_that_hold_one_dict_see_each_others_writes(worker, tasks):
    for name in "ab":
        await tasks.do(name, "counts = memory.setdefault('counts', {'n': 0})")
    for name in "ab":
        await tasks.do(name, "counts['n'] += 1")
    assert [await tasks.end(name) for name in "ab"] == ["confirmed"] * 2
    assert worker.load("ops") == {"counts": {"n": 2}}


async def test_many_small_additions_that_are_too_much_go_together(worker, tasks):
    await tasks.alone("memory['notes'] = ['old']")
    assert await tasks.alone("memory['notes'] += ['x' * 100] * 1000; memory['count'] = 1") == TOO_LARGE
    assert worker.load("ops") == {"notes": ["old"], "count": 1}


async def test_room_that_a_task_has_made_can_be_used_at_once(worker, tasks):
    await tasks.alone("memory['a'] = HUGE[:60_000]")
    await tasks.do("mover", "memory['b'] = memory.pop('a')")
    assert await tasks.alone("assert len(memory['b']) == 60_000") == "confirmed"
    assert await tasks.end("mover") == "confirmed"
    assert list(worker.load("ops")) == ["b"]


async def test_a_bad_value_gives_way_to_the_saved_one(worker, tasks):
    await tasks.alone("memory.update(count=1, seen={'a': 1})")
    assert await tasks.alone("memory['count'] = {2}; memory['seen'].update({'b': 2, 7: 3})") == NOT_JSON
    assert worker.load("ops") == {"count": 1, "seen": {"a": 1, "b": 2}}
    assert await tasks.alone("assert memory['count'] == 1") == "confirmed"


async def test_a_task_may_mend_its_value_before_it_ends(worker, tasks):
    await tasks.do("a", "memory['seen'] = {1}")
    assert await tasks.alone("memory['other'] = 1") == "confirmed"
    await tasks.do("a", "memory['seen'] = list(memory['seen'])")
    assert await tasks.end("a") == "confirmed"
    assert worker.load("ops") == {"seen": [1], "other": 1}


async def test_the_limit_counts_characters(worker, tasks):
    fits = LARGEST_MEMORY - len(json.dumps({"a": ""}))
    assert await tasks.alone(f"memory['a'] = 'я' * {fits}") == "confirmed"
    assert await tasks.alone("memory['a'] += 'я'") == TOO_LARGE
    assert worker.load("ops") == {"a": "я" * fits}


async def test_an_old_and_a_fresh_worker_keep_each_others_writes(worker, tasks):
    await tasks.alone("memory.update(notes=['first'], gone=1, count=1)")
    await tasks.do("old", "notes = memory['notes']; notes.append('early')")
    await worker.workers.reload(worker.config())
    await tasks.do("fresh", "notes = memory['notes']")
    assert await tasks.alone("memory['notes'].append('new'); del memory['gone']") == "confirmed"
    await tasks.do("old", "notes.append('late'); memory['count'] += 1")
    assert await tasks.end("old") == "confirmed"
    await tasks.do("fresh", "notes.append('last')")
    assert await tasks.end("fresh") == "confirmed"
    saved = worker.load("ops")
    assert (sorted(saved.pop("notes")), saved) == (["early", "first", "last", "late", "new"], {"count": 2})


async def test_changes_that_cross_on_their_way_are_both_kept_and_reach_both_workers(worker):
    saved, workers = SavedMemory("ops", worker), [AgentMemory(), AgentMemory()]
    inboxes = [[], []]
    tells = [partial(list.append, inbox) for inbox in inboxes]
    changes = []
    for name, memory, tell in zip("ab", workers, tells, strict=True):
        saved.share(tell)
        memory.values.update(notes=[name], last=name)
        changes.append(memory.settle(RunningJob(1, None))[0])
    for change, tell in zip(changes, tells, strict=True):
        saved.apply(MemoryChange(copied(change.before), copied(change.after)), tell)
    saved.save()
    for memory, inbox in zip(workers, inboxes, strict=True):
        for message in inbox:
            memory.update(MemoryUpdate(copied(message.memory), message.changes))
        assert memory.values == worker.load("ops") == {"notes": ["b", "a"], "last": "b"}


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(0, 2) | st.sampled_from("ab"),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from("abc"), inner),
    max_leaves=8,
)
MEMORIES = st.dictionaries(st.sampled_from("abc"), VALUES)


@given(MEMORIES, MEMORIES)
def test_a_change_to_an_untouched_memory_gives_exactly_the_new_one(before, after):
    memory = copy.deepcopy(before)
    merge(memory, before, after)
    assert json.dumps(memory) == json.dumps(after)
