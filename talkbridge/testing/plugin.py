"""The pytest plugin. Installing talkbridge registers it."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack

import pytest

from talkbridge.testing.dialogue import Dialogue


@pytest.fixture
def dialogue() -> Iterator[Callable[..., Dialogue]]:
    """`dialogue(agent, options={...})` starts a `talkbridge.testing.Dialogue` that ends with the test."""
    with ExitStack() as stack:
        yield lambda agent, **settings: stack.enter_context(Dialogue(agent, **settings))
