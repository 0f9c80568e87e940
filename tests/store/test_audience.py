"""An audience only narrows, and private words are shown only where no one else can read them."""

from itertools import product

import pytest

from talkbridge.store.audience import ANY_ONE_USER, EVERYONE, NOBODY, Audience, Occupants, may_read

ANN, BOB = Audience.only("ann"), Audience.only("bob")
AUDIENCES = [EVERYONE, ANY_ONE_USER, ANN, BOB, NOBODY]


@pytest.mark.parametrize(
    ("room", "readers"),
    [
        (Occupants({"ann"}, listed={"ann"}), [EVERYONE, ANY_ONE_USER, ANN]),
        (Occupants({"ann"}), [EVERYONE, ANN]),
        (Occupants({"bob"}, listed={"ann"}), [EVERYONE, BOB]),
        (Occupants({"ann"}, is_open=True, listed={"ann"}), [EVERYONE]),
        (Occupants({"ann", "bob"}, listed={"ann", "bob"}), [EVERYONE]),
        (Occupants(set()), [EVERYONE]),
        (Occupants(None), [EVERYONE]),
    ],
)
def test_which_audiences_a_room_may_be_shown(room, readers):
    assert [audience for audience in AUDIENCES if may_read(audience, room)] == readers


@pytest.mark.parametrize(
    ("one", "other", "both"),
    [
        (EVERYONE, EVERYONE, EVERYONE),
        (EVERYONE, ANY_ONE_USER, ANY_ONE_USER),
        (EVERYONE, ANN, ANN),
        (ANY_ONE_USER, ANN, ANN),
        (ANN, ANN, ANN),
        (ANN, BOB, NOBODY),
        (ANN, NOBODY, NOBODY),
    ],
)
def test_narrowing_leaves_those_who_are_in_both(one, other, both):
    assert one.narrowed(other) == other.narrowed(one) == both


def test_narrowing_never_opens_a_room_that_was_closed():
    rooms = [Occupants({user}, listed={user}) for user in ("ann", "bob")] + [Occupants({"ann", "bob"})]
    for one, other, room in product(AUDIENCES, AUDIENCES, rooms):
        assert may_read(one.narrowed(other), room) == (may_read(one, room) and may_read(other, room))


def test_work_with_no_asker_is_for_any_one_user():
    assert Audience.only(None) == ANY_ONE_USER


@pytest.mark.parametrize("audience", AUDIENCES)
def test_an_audience_is_the_same_after_it_is_stored(audience):
    assert Audience.from_json(audience.to_json()) == audience
