"""Which address a sign-in link gets."""

import pytest

from talkbridge.access.public_url import public_sign_in_link
from talkbridge.config import Config, NextcloudConfig

PATH = "/index.php/login/v2/flow/abc"


@pytest.mark.parametrize(
    ("configured", "named", "expected"),
    [
        ("http://127.0.0.1", "https://cloud.example.com/nc", "https://cloud.example.com/nc"),
        ("http://nextcloud", "https://cloud.example.com", "https://cloud.example.com"),
        ("https://cloud.example.com", "http://cloud.example.com", "https://cloud.example.com"),
        ("https://cloud.example.com", "https://localhost", "https://cloud.example.com"),
    ],
)
def test_the_address_that_reaches_further_is_taken(configured, named, expected):
    config = Config.model_construct(nextcloud=NextcloudConfig(url=configured, user="bot"))
    assert public_sign_in_link(named + PATH, config) == expected + PATH
