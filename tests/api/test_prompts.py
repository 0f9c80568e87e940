from types import SimpleNamespace

import pytest

from talkbridge.api import prompts
from talkbridge.common.safe_display import show
from tests.support.saying import saying


@pytest.fixture
def prompt(monkeypatch):
    monkeypatch.setattr(prompts, "spoken_name", lambda config, agent: agent)

    def prompt_for(target, evidence=""):
        title = f"restart {show(target)}"
        proposal = SimpleNamespace(agent="ops", title=title, evidence=evidence, approval_class="routine")
        return prompts.prompt_for(proposal, None)

    return prompt_for


@pytest.mark.parametrize(
    "target", ["nginx\u034f", "nginx\ufe0f", "nginx\u3164", "ng\u0456nx", "\u0440\u043e\u0435"]
)
def test_a_value_that_passes_for_another_is_not_for_the_car(prompt, target):
    assert not prompt(target).fit_for_car
    assert f"restart {target}." not in prompt(target).text


@pytest.mark.parametrize("target", ["nginx", "сервер", "Müller"])
def test_a_name_in_one_script_is(prompt, target):
    expected = saying("api_speech.prompt", agent="ops", title=f"restart {target}")
    assert prompt(target) == prompts.Prompt(expected, fit_for_car=True)


def test_the_evidence_cannot_reorder_the_prompt(prompt):
    expected = saying("api_speech.prompt", agent="ops", title="restart nginx")
    assert prompt("nginx", "it is \u202epu").text == expected + " It is [U+202E]pu."
