import re


def test_status_says_why_posts_were_given_up(sim, cli):
    sim.write_config()
    with sim.store() as store:
        for _ in range(2):
            store.posts.end(store.posts.add(sim.room, "reply", "secret"), "abandoned", "HTTP 413")
    assert re.search(r"\nabandoned: 2 posts \(reply\) in ops, last .* ago: HTTP 413\n", cli("status").out)
    assert "secret" not in cli("status", "--json").out
