from dataclasses import replace

import pytest

from benchmarks.chaos.plan import Settings
from benchmarks.chaos.run import Run
from benchmarks.chaos.upsets import Cause
from benchmarks.server import chosen_server


@pytest.mark.slow
@pytest.mark.timeout(600)  # it starts the daemon three times, and gives up by itself once nothing moves
def test_kills_rollbacks_and_jumps_lose_nothing_double_nothing_and_run_nothing_unapproved(tmp_path):
    settings = Settings(
        requests=40, proposals=26, rooms=16, lives=2, rollbacks=1, jumps=1, worker_faults=1, failure_rate=0.04
    )
    settings = replace(settings, writes=4, reminders=0)  # after the jump, a reminder would wait a minute
    with chosen_server() as server:
        report = Run(server, settings, tmp_path).play()

    judgement = report.judgement
    assert judgement.broken == {}
    assert report.upsets.counts(Cause.END).total() == settings.lives
    assert report.upsets.counts(Cause.ROLLBACK) == {"backup after kill -9": 1}
    assert report.upsets.counts(Cause.DATE) == {"+800 days": 1}
    assert report.failed_calls["400"]
    # Whatever the upsets met, the run's last batch is asked for after them all.
    assert judgement.replies["answered"]
    assert judgement.endings["ended in a batch"]
