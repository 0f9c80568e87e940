"""Connects a test's people as real ones do: they say `connect`, open the link, sign in and grant access."""

import html
import re

import httpx

from tests.support.saying import contains, saying

_LINK = re.compile(r"https?://[^\s)]+/login/v2/flow/\w+")


def connect(harness, person):
    """Connect the person, and return their direct chat. The config must serve that chat."""
    chat = person.direct_chat(harness.bot)
    offer = harness.ask(person, "connect", chat)
    grant(harness, person, link_in(offer))
    told(harness, person, chat, saying("connect.connected"), after=offer.id)
    return chat


def link_in(message):
    return _LINK.search(message.text)[0]


def told(harness, person, room, words, after=0):
    """The bot's first message in that room which contains these words."""
    return harness.wait_for_row(lambda row: contains(row.text, words), after, room, person)


def grant(harness, person, link):
    """Use a sign-in link as this person, and move the clock on to the bridge's next poll."""
    if harness.simulator:
        harness.simulator.grant_login(person.id, link)
    else:
        grant_in_browser(link, person.login, person.password)
    harness.advance_until(lambda store: all(each.link != link for each in store.connections.sign_ins()))


def grant_in_browser(link, login, password):
    """Go through a real Nextcloud's pages with their own forms, and return the text of the grant page."""
    with httpx.Client(
        follow_redirects=True, trust_env=False, timeout=60, headers={"Accept": "text/html"}
    ) as browser:
        warning = browser.get(link).raise_for_status()
        sign_in = browser.get(_attribute(warning, r'<form id="login-form" action'))
        form = {
            "user": login,
            "password": password,
            "requesttoken": _attribute(sign_in, "data-requesttoken"),
            "redirect_url": sign_in.url.params["redirect_url"],
        }
        origin = {"Origin": f"{sign_in.url.scheme}://{sign_in.url.netloc.decode()}"}
        page = browser.post(sign_in.url.copy_with(query=None), data=form, headers=origin).raise_for_status()
        hidden = {name: _attribute(page, f'name="{name}" value') for name in ("requesttoken", "stateToken")}
        browser.post(_attribute(page, '<form method="POST" action'), data=hidden).raise_for_status()
        return page.text


def _attribute(page, before):
    found = re.search(f'{before}="([^"]*)"', page.text)
    assert found, f"{page.url.path} ({page.status_code}) has no {before}"
    return html.unescape(found[1])
