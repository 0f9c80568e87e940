"""No jump of the wall clock makes a young row look old."""

import random

import pytest

from talkbridge.common.clock import DAY, HOUR, MINUTE
from talkbridge.store import Store
from talkbridge.store.age_clock import UNSTEADY_FOR
from talkbridge.store.responses import StoredResponse
from talkbridge.store.retention import AUDIT, prune


@pytest.fixture
def store(tmp_path, clock):
    with Store(tmp_path, clock) as store:
        store.age_clock.tick()
        yield store


def audited(store):
    store.age_clock.tick()
    prune(store.database, store.age_clock)
    return store.database.value("SELECT count(*) FROM audit")


@pytest.mark.parametrize("days", [8, 30, 800])
@pytest.mark.parametrize("wrong_for", [3, DAY])
def test_a_start_far_ahead_prunes_nothing_and_its_correction_delays_nothing(
    store, tmp_path, clock, days, wrong_for
):
    store.audit.record("key created", None)
    clock.advance(AUDIT - 2 * DAY)
    store.age_clock.tick()
    clock.set_forward(days * DAY)
    with Store(tmp_path, clock) as again:
        assert audited(again) == 1
        clock.advance(wrong_for)
        assert audited(again) == 1
        clock.set_back(days * DAY)
        assert audited(again) == 1
        clock.advance(3 * DAY)
        assert audited(again) == 0


def test_what_was_written_in_1970_is_young_after_the_correction(store, clock):
    today = clock.now()
    clock.set_back(today)
    store.audit.record("key created", None)
    assert audited(store) == 1
    clock.set_forward(today)
    assert audited(store) == 1
    clock.advance(AUDIT + DAY)
    assert audited(store) == 0


def test_the_first_start_after_an_upgrade_knows_when_the_bridge_last_ran(tmp_path, clock):
    with Store(tmp_path, clock) as store:
        store.audit.record("key created", None)
        store.set_fact("health", {"at": clock.now()})
    clock.set_forward(800 * DAY)
    with Store(tmp_path, clock) as store:
        assert audited(store) == 1


def test_an_idempotency_key_lasts_a_day_whatever_the_date(store, clock):
    store.keys.create("phone", "alice", ["ask"])
    responses, response = store.responses, StoredResponse(b"ask", 200, b"{}")
    responses.put(1, "once", response)
    clock.set_forward(8 * DAY)
    assert responses.get(1, "once") == response  # even before the next tick
    clock.advance(DAY + 1)
    assert responses.get(1, "once") is None


@pytest.mark.parametrize(("jump", "steady"), [(2 * HOUR, False), (-2 * HOUR, False), (10 * MINUTE, True)])
def test_a_large_jump_is_unsteady_for_a_minute_even_across_a_restart(store, tmp_path, clock, jump, steady):
    assert store.age_clock.is_steady
    clock.set_forward(jump)
    store.age_clock.tick()
    with Store(tmp_path, clock) as again:
        assert store.age_clock.is_steady == again.age_clock.is_steady == steady
        clock.advance(UNSTEADY_FOR)
        assert again.age_clock.is_steady


def test_ticks_seldom_write(store, clock):
    before = store.database.value("SELECT total_changes()")
    for _ in range(3600):
        clock.advance(1)
        store.age_clock.tick()
    assert 0 < store.database.value("SELECT total_changes()") - before <= 12


@pytest.mark.parametrize("seed", range(3))
def test_the_cutoff_never_passes_a_young_row_and_its_record_stays_small(store, clock, seed):
    chance, timeline, rows = random.Random(seed), store.age_clock, []
    for _ in range(150):
        clock.set_forward(chance.choice([5, 60, HOUR, 8 * DAY, 800 * DAY, -30, -DAY]))
        timeline.tick()
        rows.append((clock.monotonic(), clock.now()))
        clock.advance(chance.uniform(0, DAY))
        for age in (DAY, 30 * DAY):
            cutoff = timeline.cutoff(age)
            assert all(date >= cutoff for born, date in rows if clock.monotonic() - born < age - 1)
    assert len(store.fact("timeline")["gaps"]) <= 32


def test_daily_restarts_do_not_keep_an_old_gap_alive(store, clock):
    for day in range(120):
        clock.set_forward(800 * DAY if day == 60 else 10)
        store.age_clock.tick()
        clock.advance(DAY)
    assert store.age_clock.cutoff(30 * DAY) == pytest.approx(clock.now() - 30 * DAY, abs=HOUR)


@pytest.mark.parametrize("killed", [False, True])
def test_a_date_that_was_wrong_only_between_two_ticks_makes_no_row_old(store, tmp_path, clock, killed):
    clock.set_back(800 * DAY)
    store.audit.record("key created", None)
    clock.set_forward(800 * DAY)
    with Store(tmp_path, clock) as next_start:
        assert audited(next_start if killed else store) == 1
