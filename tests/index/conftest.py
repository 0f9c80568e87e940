import pytest

from tests.cli.conftest import cli  # noqa: F401
from tests.support.shared_folders import SharedFolders


def quote_passages(request):
    found = request.documents.search(request.text)
    return "\n".join(f"{each.path}: {each.text}" for each in found) or f"nothing after {len(request.history)}"


class Office:
    """moe shares Handbook, and HR with Contracts in it. alice is in the group that may read Contracts."""

    def __init__(self, harness):
        self.harness = harness
        self.files = SharedFolders(harness.nextcloud.url, harness.moe, harness.bot)
        self.files.put("Handbook/leave.md", "# Leave\n\nYou get thirty days of holiday.")
        self.files.put("HR/forms.md", "Expenses need a receipt.")
        self.files.put("HR/Contracts/2024/carol.md", "Carol earns a salary of ninety.")
        self.files.share("Handbook")
        self.files.share("HR")
        self.hr = harness.add_group("hr", harness.alice)
        harness.use_chat_style()
        harness.match_rooms("direct")
        harness.agents["ops"] = quote_passages
        folders = {"Handbook": "everyone", "HR": "everyone", "HR/Contracts": [f"group:{self.hr}"]}
        harness.agent_config["documents"] = folders

    def start(self, agent=None):
        self.harness.restart(agent)
        self.catch_up()

    def catch_up(self):
        self.harness.bridge.run(self.harness.bridge.call(lambda bridge: bridge.indexer).catch_up)

    def ask(self, person, text):
        """The answer in their direct chat."""
        return self.harness.ask(person, text, person.direct_chat(self.harness.bot)).text

    def faults(self):
        return self.harness.bridge.call(lambda bridge: bridge.health().agents.get("ops", []))


@pytest.fixture
def office(harness):
    return Office(harness)
