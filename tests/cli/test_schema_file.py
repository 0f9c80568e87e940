import json
import re

import pytest
from jsonschema import Draft7Validator
from ruamel.yaml import YAML

pytestmark = pytest.mark.simulator


def test_the_config_that_init_writes_names_its_schema_and_is_valid_by_it(harness, cli):
    flags = ["--url", harness.nextcloud.url, "--user", harness.bot.login, "--room", harness.room]
    assert cli("init", *flags, "--approver", harness.alice.id, stdin=harness.bot.app_password).code == 0
    config = (harness.folder / "talkbridge.yaml").read_text()
    schema = (harness.folder / re.match(r"# yaml-language-server: \$schema=(.+)", config)[1]).read_text()
    assert schema == cli("schema").out
    assert Draft7Validator(json.loads(schema)).is_valid(YAML(typ="safe").load(config))
