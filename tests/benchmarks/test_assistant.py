import pytest

from benchmarks import assistant
from tests.support.doubles.endpoint import Endpoint, calls, says


def remind(text, **when):
    return [calls(("remind", {"text": text, **when})), says("Done.")]


TRIES = [
    ("What is on tomorrow", [says("Dentist, review.")], True),
    ("What is on tomorrow", [says("Lunch, dentist and review.")], False),
    ("Save a file", [calls(("save_file", {"path": "shopping.md", "text": "milk\neggs"})), says("Ok.")], True),
    ("Remind me on Friday", remind("Water the plants", day="friday", time="15:00"), True),
    ("Remind me in 20", remind("Take the cake out", in_minutes=20), True),
    ("Remind me every", remind("Bins", day="monday", time="8:00", repeat="weekly"), True),
    ("Remind me on Friday", remind("Water the plants", day="friday"), False),
    ("Remind me on Friday", remind("Water the plants", day="friday", time="15:00", repeat="weekly"), False),
    ("Remind me in 20", [says("I will remind you at 08:50 to take the cake out.")], False),
]


def test_there_are_twenty():
    assert len(assistant.CASES) == 20


@pytest.mark.slow
def test_the_verdicts_on_a_scripted_model(monkeypatch, capsys):
    cases = [next(case for case in assistant.CASES if case.request.startswith(start)) for start, *_ in TRIES]
    monkeypatch.setattr(assistant, "CASES", cases)
    monkeypatch.setattr(assistant.structlog, "configure", lambda **_: None)
    with Endpoint() as endpoint:
        endpoint.script = [answer for _, script, _ in TRIES for answer in script]
        monkeypatch.setattr("sys.argv", ["assistant", endpoint.url, "small", "--max-tokens", "70"])
        assistant.main()

    lines = capsys.readouterr().out.splitlines()
    assert [line.startswith("right") for line in lines[:-1:2]] == [is_right for *_, is_right in TRIES], lines
    assert lines[-1] == "5 of 9 right"
    assert {body["max_tokens"] for body in endpoint.bodies} == {70}
    assert len(endpoint.tools) == 13
