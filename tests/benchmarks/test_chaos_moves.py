from benchmarks.chaos.moves.run import MoveRun, MoveSettings
from benchmarks.server import chosen_server


def test_moves_with_a_kill_and_a_rollback_double_nothing_and_run_nothing_unapproved(tmp_path):
    with chosen_server() as server:
        judgement = MoveRun(server, MoveSettings(lives=1, failure_rate=0.02), tmp_path).play()

    assert judgement.faults == {}
    assert judgement.counts["moved and ran"]
    assert judgement.counts["moved and did not run"]
