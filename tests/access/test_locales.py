"""A person's time zone and language: where they come from, and how seldom Nextcloud is asked."""

from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

import anyio
import pytest

from talkbridge.access.directory import AccountUnreadable
from talkbridge.access.locales import CACHED_FOR, FIRST_WAIT, RETRY_AFTER, Locale, Locales, language_of
from talkbridge.language import english
from talkbridge.language.dates import day, moment
from talkbridge.testing import Dialogue
from talkbridge.testing.clock import MovableClock

BERLIN = Locale("Europe/Berlin", zone_assumed=False, language="de")


class Directory:
    def __init__(self):
        self.zones = {None: "Europe/Paris", "hidden": None, "unset": "UTC"}
        self.profiles_read = []
        self.state = "up"

    async def language(self, user):
        if self.state == "hung":
            await anyio.sleep_forever()
        if self.state == "down":
            raise AccountUnreadable("down")
        return {None: "fr", "nobody": None}.get(user, "de_DE")

    async def zone(self, user):
        self.profiles_read.append(user)
        return self.zones.get(user, "Europe/Berlin")


def with_locales(test):
    async def main():
        directory, clock = Directory(), MovableClock()
        locales = Locales(directory, clock)
        async with anyio.create_task_group() as group:
            group.start_soon(locales.run)
            await test(locales, directory, clock)
            group.cancel_scope.cancel()

    return lambda: anyio.run(main)


@with_locales
async def test_what_is_not_known_is_assumed(locales, directory, clock):
    assert await locales.load("dana") == BERLIN
    assert await locales.load("unset") == Locale("UTC", True, "de")
    assert await locales.load("hidden") == Locale("Europe/Paris", True, "de")
    assert await locales.load("nobody") == await locales.load(None) == Locale("Europe/Paris", True, "fr")
    assert "nobody" not in directory.profiles_read


@with_locales
async def test_an_old_locale_is_used_while_it_is_renewed(locales, directory, clock):
    assert await locales.load("dana") == await locales.load("Dana") == BERLIN
    assert directory.profiles_read == ["dana"]
    directory.zones["dana"] = "Asia/Tokyo"
    clock.advance(CACHED_FOR)
    assert await locales.load("dana") == BERLIN
    await anyio.wait_all_tasks_blocked()
    assert locales.of("dana").zone == "Asia/Tokyo"


@with_locales
async def test_a_crowd_stays_under_the_limit_on_profiles(locales, directory, clock):
    found = [await locales.load(f"user{number}") for number in range(40)]
    assert {locale.language for locale in found} == {"de"}
    assert len(directory.profiles_read) < 30
    assert found[-1].zone_assumed
    clock.advance(RETRY_AFTER)
    await locales.load("user39")
    await anyio.wait_all_tasks_blocked()
    assert locales.of("user39") == BERLIN


@with_locales
async def test_a_server_that_fails_or_hangs_costs_no_request(locales, directory, clock):
    directory.state = "down"
    assert await locales.load("dana") == Locale()
    directory.state = "hung"
    async with anyio.create_task_group() as group:
        group.start_soon(locales.load, "erin")
        await anyio.wait_all_tasks_blocked()
        clock.advance(FIRST_WAIT)
    assert await locales.load("erin") == Locale()


@pytest.mark.parametrize(
    ("tag", "language"),
    [("de_DE", "de"), ("pt-BR", "pt"), ("sr@latin", "sr"), ("EN", "en"), ("", None), ("None", None)],
)
def test_the_language_in_a_tag(tag, language):
    assert language_of(tag) == language


def test_dates_are_written_by_the_catalogue():
    assert english(day(date(2027, 3, 5))) == "Friday 5 March 2027"
    assert english(moment(datetime(2027, 3, 7, 9, 5, tzinfo=UTC))) == "Sunday 7 March 2027, 09:05 (UTC)"


def tells(request):
    return f"{request.now:%F %H} {request.now.tzinfo} {request.zone_assumed} {request.language}"


def test_a_dialogue_sets_the_time_and_the_language():
    with Dialogue(tells, now=datetime(2027, 3, 5, 9, tzinfo=ZoneInfo("Asia/Tokyo")), language="ja") as chat:
        assert chat.say("now?").reply == "2027-03-05 09 Asia/Tokyo False ja"
        assert chat.say("now?", context={"locale": "en_GB"}).reply.endswith(" en")


@pytest.mark.simulator
def test_nextcloud_is_asked_once_for_a_persons_locale(harness):
    harness.simulator.set_locale(harness.alice.id, "de_DE", "Europe/Berlin")
    harness.simulator.set_locale(harness.bob.id, timezone=None)
    harness.start(tells)
    for _ in range(2):
        assert harness.ask(harness.alice, "now?").text.endswith("Europe/Berlin False de")
    assert harness.simulator.request_count(kind="profile") == 1
    assert harness.ask(harness.bob, "now?").text.endswith("UTC True en")
