"""Talk locks a direct chat for good when its person's account is deleted."""

import pytest

from talkbridge import File
from tests.support.ops import Gate


@pytest.mark.parametrize("answer", ["late", File("late.txt", b"late")], ids=["text", "file"])
@pytest.mark.simulator
def test_a_post_for_a_deleted_accounts_chat_is_dropped_at_once(harness, answer):
    gate = Gate()

    def handle(request):
        gate.pass_through()
        return answer

    harness.match_rooms("direct")
    harness.start(handle)
    chat = harness.bob.direct_chat(harness.bot)
    harness.bob.post(chat, "hello")
    gate.wait()
    harness.nextcloud.delete_user(harness.bob)
    gate.open()
    harness.wait_for_store(lambda store: harness.core.is_idle and not store.posts.rooms_waiting(), timeout=10)
    harness.wait_for_health(lambda health: health.healthy)
    assert {reason for _, reason in harness.lost_posts()} == {"the account of its chat was deleted"}
