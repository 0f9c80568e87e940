"""A prompt is fitted to the model's window, and a cut that the server makes is noticed."""

import pytest
from pydantic_ai import ModelRequest, ModelResponse, TextPart, UserPromptPart

from talkbridge import Turn
from talkbridge.agents.pydantic_ai.prompt_limits import LEFT_OUT, PromptLimits
from tests.support.doubles.endpoint import Raw, ask, refuses, running, says
from tests.support.saying import failure, saying

pytestmark = pytest.mark.anyio

WINDOW = 4096
IN_PART = saying("model.read_in_part", answer="Fine.")


def words(count):
    return "word " * count


def size(body, per_word=1):
    return round(per_word * sum(len(message["content"].split()) for message in body["messages"]))


def counted(tokens):
    answer = says("Fine.")
    answer.body["usage"]["prompt_tokens"] = tokens
    return answer


@pytest.fixture
def ollama(endpoint):
    """It cuts what is over its window, and says so only by its count."""
    endpoint.listing = Raw({"data": [{"id": "small:latest"}]})
    endpoint.pages["/api/ps"] = Raw({"models": [{"name": "small:latest", "context_length": WINDOW}]})
    endpoint.usual = lambda body: counted(min(size(body), WINDOW))
    return endpoint


async def reply(endpoint, text="sum up", options=(), **request):
    async with running(endpoint.options | dict(options)) as agent:
        return (await ask(agent, text, **request))[-1]


async def test_what_fits_is_sent_whole(ollama):
    assert await reply(ollama, quote=words(2500)) == "Fine."
    assert size(ollama.bodies[-1]) > 2500


async def test_data_over_the_window_is_cut_before_it_is_sent_and_both_sides_are_told(ollama):
    assert await reply(ollama, quote=f"first {words(6900)} last") == IN_PART
    [body] = ollama.bodies
    assert WINDOW / 3 < size(body) < WINDOW * 0.8
    assert all(text in ollama.sent[-1][1] for text in ("first", "is left out", "last"))


async def test_the_askers_own_words_are_refused_rather_than_cut(ollama):
    assert await reply(ollama, words(6900)) == failure(saying("model_server.over_window", tokens=WINDOW))
    assert ollama.bodies == []


async def test_old_turns_give_way_with_a_note(ollama):
    history = [Turn(role, f"{words(200)}#{turn}") for turn in range(16) for role in ("user", "agent")]
    assert await reply(ollama, history=history) == "Fine."
    [body] = ollama.bodies
    assert ollama.sent[0][1].startswith(LEFT_OUT)
    assert ollama.sent[-2][1].endswith("#15")
    assert size(body) < WINDOW


async def test_a_cut_that_the_estimate_missed_is_noticed_and_not_repeated(ollama):
    ollama.usual = lambda body: counted(min(size(body, per_word=2), WINDOW))
    async with running(ollama.options) as agent:
        for _ in range(2):
            assert (await ask(agent, quote=words(2500)))[-1] == IN_PART
    assert [size(body, per_word=2) > WINDOW for body in ollama.bodies] == [True, False, False]


async def test_messages_that_the_server_dropped_are_noticed(ollama):
    ollama.script = [counted(40)]
    assert await reply(ollama, history=[Turn("user", words(2500)), Turn("agent", "Noted.")]) == "Fine."
    assert LEFT_OUT in ollama.sent[0][1]


async def test_a_server_that_tells_no_window_is_found_out_by_its_count(ollama):
    ollama.listing = Raw("Not found", 404)
    assert await reply(ollama, quote=words(6900)) == IN_PART
    assert [size(body) > WINDOW for body in ollama.bodies] == [True, False]


async def test_the_option_stands_in_for_a_server_that_tells_none(endpoint):
    endpoint.usual = lambda body: counted(size(body))
    assert await reply(endpoint, options={"context_window": 2000}, quote=words(6900)) == IN_PART
    assert [size(body) < 2000 for body in endpoint.bodies] == [True]


@pytest.mark.parametrize(
    "refusal",
    [
        "request (6950 tokens) exceeds the available context size (1024 tokens), try increasing it",
        "This model's maximum context length is 1024 tokens. However, you requested 6950 tokens.",
    ],
)
async def test_a_window_that_a_refusal_names_is_used(endpoint, refusal):
    endpoint.usual = lambda body: refuses(400, refusal) if size(body) > 1024 else counted(size(body))
    assert await reply(endpoint, quote=words(6900)) == IN_PART
    assert len(endpoint.bodies) == 2


def chat(*prompts):
    turns = [[ModelRequest([UserPromptPart(each)]), ModelResponse([TextPart(words(20))])] for each in prompts]
    return [message for turn in turns for message in turn][:-1]


@pytest.mark.parametrize("earlier", range(6))
def test_a_document_is_cut_in_the_same_way_for_its_follow_ups(earlier):
    asked = [*["hello"] * earlier, [words(9000), "sum up"]]
    fitted = [PromptLimits().fitted(chat(*asked, *["and?"] * count), 3000) for count in range(8)]
    assert [limits.history for limits in fitted] == list(range(8))
    assert {limits.longest for limits in fitted} == {fitted[0].longest} != {None}


def test_an_old_document_gives_way_before_a_new_one():
    messages = chat([words(2000), "sum up"], [words(2000), "and this?"])
    limits = PromptLimits().fitted(messages, 3000)
    assert (limits.history, limits.longest < 5000, limits.tokens(messages) <= 3000) == (1, True, True)


def test_a_long_chat_changes_its_start_only_now_and_then():
    starts = {
        count - PromptLimits().fitted(chat(*[words(200)] * count), 3000).history for count in range(20, 40)
    }
    assert len(starts) <= 6


async def test_a_server_that_was_starting_is_asked_again(ollama):
    listing, ollama.listing = ollama.listing, refuses(503, "Loading model")
    async with running(ollama.options) as agent:
        await ask(agent, quote=words(500))
        ollama.listing = listing
        await ask(agent, quote=words(6900))
    assert [size(body) < WINDOW for body in ollama.bodies] == [True, True]
