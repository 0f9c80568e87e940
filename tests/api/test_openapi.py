"""Holds the OpenAPI description to the running server."""

import pytest
import schemathesis
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode, checks

from talkbridge import Agent, Card, Plan
from talkbridge.api.wire import VERSION
from tests.support.phones import propose

pytestmark = pytest.mark.no_nextcloud

CHECKS = [
    checks.not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]


@pytest.fixture
def phone(harness, ops):
    def handle(request):
        yield from (Plan(["look"]), Card("detail"))
        return (yield from ops.handle(request))

    harness.config["webhooks"] = {
        kind: {"kind": kind, "agent": "ops", "user": "bob", "secret": "s"} for kind in ("capture", "command")
    }
    return harness.start_with_phone(Agent(handle, actions=ops.agent.actions))


@pytest.fixture
def schema(phone):
    return schemathesis.openapi.from_file(phone.fetch(f"{phone.url}/openapi.yaml").text)


def test_the_description_has_every_route_and_no_other(harness, schema):
    routes = harness.bridge.bridge.api.app.routes
    served = {(route.path, method.lower()) for route in routes for method in route.methods - {"HEAD"}}
    assert {(path, method) for path, item in schema.raw_schema["paths"].items() for method in item} == served
    assert schema.raw_schema["info"]["version"] == VERSION
    schema.validate()


def test_what_the_phone_is_told_fits_the_description(phone, schema):
    approval = propose(phone, "wipe web-1")
    task, chat = f"tasks/{approval['task_id']}", f"chats/{phone.get('chats')['chats'][0]['id']}"
    responses = [phone.register(), phone.ask("ops", "hello"), phone.dispatch("ops", "hello")]
    responses += [phone.send("GET", path) for path in ("agents", "attention", "chats", task, chat)]
    responses += [phone.decide(approval), phone.decide(approval, method="face_id"), phone.decide(approval)]
    responses += [phone.send("GET", task), phone.send("GET", chat), phone.remove_server()]
    responses += [phone.capture("capture", "s", "hello"), phone.command("command", "s", "restart web-1")]
    responses.append(phone.fetch(responses[-1].json()["status_url"]))
    for response in responses:
        operation = schema.find_operation_by_path(response.request.method, response.request.url.path)
        assert str(response.status_code) in operation.definition.raw["responses"]
        operation.validate_response(response)


@pytest.mark.slow
@pytest.mark.parametrize("mode", list(GenerationMode))
def test_generated_requests_get_described_responses_and_no_5xx(phone, schema, mode):
    approval = propose(phone, "wipe web-1")
    chat = phone.get("chats")["chats"][0]["id"]
    real = {"approvals": approval["id"], "tasks": approval["task_id"], "chats": chat, "webhooks": "capture"}
    headers = {"Authorization": f"Bearer {phone.key}", "X-Snag-Secret": "s"}

    @settings(max_examples=8, phases=[Phase.generate])
    @given(data=st.data())
    def exercise(operation, data):
        case = data.draw(operation.as_strategy(generation_mode=mode))
        if data.draw(st.booleans()):  # random names alone would never get past the lookup
            for word in real.keys() & operation.path.split("/"):
                case.path_parameters = dict.fromkeys(case.path_parameters, real[word])
            if isinstance(case.body, dict) and "agent_id" in case.body:
                case.body["agent_id"] = "ops"
        case.call_and_validate(phone.url, headers=headers, checks=CHECKS, proxies={"no_proxy": "127.0.0.1"})

    for result in schema.get_all_operations():
        operation = result.ok()
        if mode is GenerationMode.POSITIVE or operation.body:
            exercise(operation)
