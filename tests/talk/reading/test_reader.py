"""How many pages a catch-up reads."""

from types import SimpleNamespace
from unittest.mock import AsyncMock, Mock

import anyio
import pytest

from talkbridge.common.notifier import Notifier
from talkbridge.talk.reading.reader import Reader


@pytest.mark.anyio
@pytest.mark.parametrize(("is_strict", "reads"), [(True, 4), (False, 2)])
async def test_only_a_strict_catch_up_reads_on_until_there_is_no_news(clock, is_strict, reads):
    def read(*, has_news=True, may_have_more=False):
        return SimpleNamespace(has_news=has_news, page=SimpleNamespace(rows=[], may_have_more=may_have_more))

    pages = Mock(read=AsyncMock(side_effect=[read(may_have_more=True), read(), read(), read(has_news=False)]))
    async with anyio.create_task_group() as group:
        reader = Reader(
            "room", group, clock=clock, session=Mock(), pages=pages, background=Mock(), changed=Notifier()
        )
        await reader.catch_up(is_strict)
        group.cancel_scope.cancel()
    assert pages.read.await_count == reads
