"""The manual's Python runs, and its YAML loads."""

import inspect
import json
import re

import pytest

from talkbridge.config import Config, load_config
from talkbridge.runner.worker_setup import WorkerSetup
from talkbridge.worker.loading import load_agent
from tests.docs.pages import PAGES, blocks, read_yaml, run_python, text_of

TESTING = "docs/how-to-test-an-agent.md"
PROMETHEUS_KEYS = {"groups", "route", "receivers", "rule_files", "scrape_configs"}
PEOPLE = {"users": ["bob"], "approvers": ["alice"]}
REST_OF_A_CONFIG = {
    "nextcloud": {"url": "https://cloud.example.com", "user": "ops-bot", "app_password": "secret"},
    "agents": {"ops": {"handler": "hello:hello", **PEOPLE}},
    "rooms": {"ops": {"token": "z9y8x7w6", "agent": "ops"}},
    "api": {"listen": "127.0.0.1:8750"},
}
SAMPLES = [
    pytest.param(text, id=f"{page}-{place}")
    for page in PAGES
    for place, text in enumerate(blocks(page, "yaml"), 1)
    if not read_yaml(text).keys() <= PROMETHEUS_KEYS
]


def completed(sample):
    """A sample is some sections of a config, a model's options, a command's keys, or whole commands."""
    if sample.keys() <= Config.model_fields.keys():
        return REST_OF_A_CONFIG | {
            name: REST_OF_A_CONFIG.get(name, {}) | keys for name, keys in sample.items()
        }
    if "run" in sample:
        sample = {"restart": sample | {"args": {"unit": {"choices": ["nginx"]}}}}
    options = sample if sample.keys() <= {"builtin", "mcp", "commands"} else {"commands": sample}
    options |= {"base_url": "http://127.0.0.1:11434/v1", "model": "qwen3"}
    return completed(
        {"agents": {"ops": {"handler": "talkbridge.agents:openai", "options": options, **PEOPLE}}}
    )


@pytest.mark.parametrize("text", SAMPLES)
def test_the_yaml_loads(text, folder):
    for secret in re.findall(r"_files?: (?:\{\w+: )?([\w-]+)", text):
        (folder / secret).write_text("s" * 40)
    (folder / "talkbridge.yaml").write_text(json.dumps(completed(read_yaml(text))))
    config = load_config(folder / "talkbridge.yaml")
    for name, settings in config.agents.items():  # no lifespan is entered, so no server is reached
        loaded = load_agent(WorkerSetup(config, name, confined=False).load_message())
        assert settings.approvers or not loaded.agent.actions


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")])
def test_the_python_runs(page, folder):
    assert run_python(page).keys() > {"__name__", "__builtins__"}


@pytest.mark.parametrize("name", re.findall(r"def (test_\w+)", text_of(TESTING)))
def test_the_example_tests_pass(name, folder, request):
    test = run_python(TESTING)[name]
    test(*map(request.getfixturevalue, inspect.signature(test).parameters))


def test_the_first_agents_do_what_their_page_says(dialogue):
    agents = run_python("docs/how-to-write-an-agent.md")
    dialogue(agents["hello"]).say("hi").expect("Hello, alice. You said: hi")

    disks = dialogue(agents["disks"])
    [file] = disks.say("all").expect("% full.", step="measuring").files
    assert file.data.startswith(b"disk,total,used\n/,")
    disks.say("nas").expect("Failed: the NAS is switched off.")

    notes = dialogue(agents["notes"])
    notes.say("milk")
    notes.say("list.txt", files={"list.txt": b"eggs"}).expect("2 saved, 2 earlier turns.")


def test_the_agent_with_a_lifespan_sends_its_token(dialogue, respx_mock):
    url = "http://127.0.0.1/now"
    respx_mock.get(url, headers={"Authorization": "Bearer sesame"}).respond(text="12 degrees")
    weather = run_python("docs/how-to-write-an-agent.md")["weather"]
    dialogue(weather, options={"url": url, "token": "sesame"}).say("now").expect("12 degrees")
