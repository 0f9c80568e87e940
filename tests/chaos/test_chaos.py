from benchmarks.chaos.run import Run, Settings
from benchmarks.server import chosen_server


def test_kills_and_failing_calls_lose_nothing_double_nothing_and_run_nothing_unapproved(tmp_path):
    settings = Settings(requests=80, proposals=20, rooms=12, kills=3, seed=1)
    with chosen_server() as server:
        report = Run(server, settings, tmp_path).play()

    judgement = report.judgement
    assert {name: found for name, found in judgement.violations.items() if found} == {}
    assert report.kills.total() == settings.kills
    assert all(report.faults.values())
    assert judgement.endings["done"] + judgement.endings["unknown"] == 8
    assert judgement.interrupted < settings.requests / 2
