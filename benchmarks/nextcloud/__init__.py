"""A read as the asker, beside the bare requests that it needs. The target is 1.3 times as long, at most.

An agent in a real worker alternates between `request.nextcloud` and a plain HTTP client, which has a token
of the same person and parses nothing. The bare client sends the fewest requests that could give the answer,
and those that do not depend on each other at once. The person has 20 files, 20 tasks, and a week with 15
single events and two that have repeated for years. The figures are medians.

`busy` sends one request more than the bare client, beside its second: it checks that no other account has the
colleague's address, since Nextcloud would then give either's times.

The target is for a real server, which TALKBRIDGE_TEST_URL, _ADMIN and _PASSWORD name. Exits 1 on a miss.
"""
