import json
import re

from jsonschema import Draft7Validator
from ruamel.yaml import YAML


def test_the_config_that_init_writes_names_its_schema_and_is_valid_by_it(sim, cli):
    flags = ["--url", sim.nextcloud.url, "--user", sim.bot.login, "--room", sim.room]
    assert cli("init", *flags, "--approver", sim.alice.id, stdin=sim.bot.app_password).code == 0
    config = (sim.folder / "talkbridge.yaml").read_text()
    schema = (sim.folder / re.match(r"# yaml-language-server: \$schema=(.+)", config)[1]).read_text()
    assert schema == cli("schema").out
    assert Draft7Validator(json.loads(schema)).is_valid(YAML(typ="safe").load(config))
