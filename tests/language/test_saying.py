"""The tests' own `saying` tells reasons and arguments apart, and cannot pass by mistake."""

import pytest

from tests.support.saying import contains, not_run, saying, starts

DENIED = not_run(saying("closure.denied", who="Bob"))


def test_an_argument_that_is_left_out_matches_anything_and_no_other_does():
    assert not_run(saying("closure.denied")) == DENIED
    assert not_run(saying("closure.called_off")) != DENIED
    stopped = saying("job.timed_out", who="it", seconds=2)
    assert saying("job.timed_out", seconds=2) == stopped
    assert saying("job.timed_out", seconds=3) != stopped


def test_a_part_of_a_text_is_found_only_by_asking_for_a_part():
    text, pattern = f"1: {DENIED}", saying("action_result.not_run")
    assert (text == pattern, starts(text, pattern), contains(text, pattern)) == (False, False, True)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: saying("closure.denied") not in DENIED,
        lambda: f"1: {saying('closure.denied')}",
        lambda: saying("closure.denied", whom="Bob"),
    ],
)
def test_a_mistake_is_an_error(mistake):
    with pytest.raises(TypeError):
        mistake()
