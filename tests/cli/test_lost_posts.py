import re

import pytest

pytestmark = pytest.mark.simulator


def test_status_says_why_posts_were_given_up(harness, cli):
    harness.write_config()
    with harness.store() as store:
        for _ in range(2):
            store.posts.end(store.posts.reply(harness.room, "secret", to=None), "abandoned", "HTTP 413")
    assert re.search(r"\nabandoned: 2 posts \(reply\) in ops, last .* ago: HTTP 413\n", cli("status").out)
    assert "secret" not in cli("status", "--json").out
