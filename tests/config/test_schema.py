"""An editor reads YAML with its types. With the schema, it must judge a file as the loader does."""

import json
from pathlib import Path

import pytest
from jsonschema import Draft7Validator
from ruamel.yaml import YAML

from talkbridge.config import ConfigError, load_config
from talkbridge.config.schema import config_schema

SCHEMA = json.loads(json.dumps(config_schema()))
EXAMPLES = Path(__file__).parents[2] / "config"

CLEAN = """\
nextcloud: {url: https://cloud.example.com, user: bot}
api: {listen: 127.0.0.1:8750}
agents:
  ops: {handler: 'a:b', users: [bob], timeout: 600}
rooms:
  ops: {token: a1b2c3d4, agent: ops}
webhooks:
  hook: {kind: alertmanager, room: ops}
"""


def complaints(text):
    return [error.message for error in Draft7Validator(SCHEMA).iter_errors(YAML(typ="safe").load(text))]


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "talkbridge.yaml").write_text(text)
        return load_config(tmp_path / "talkbridge.yaml", secrets=False)

    return load


def test_the_schema_is_sound_and_describes_every_key():
    Draft7Validator.check_schema(SCHEMA)
    for section in (SCHEMA, *SCHEMA["$defs"].values()):
        assert all(len(key["description"].split()) > 2 for key in section["properties"].values())


@pytest.mark.parametrize("name", ["talkbridge.yaml", "runbooks.yaml"])
def test_a_shipped_example_is_valid(name):
    assert complaints((EXAMPLES / name).read_text()) == []


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("600", "10m"),
        ("600", "1.5 H"),
        ("600", "'600'"),
        ("[bob]", "bob"),
        ("[bob]", "[1001, group:it, group: IT staff]"),
        ("[bob]", "{group: staff}"),
        ("timeout: 600", "face_id: routine, aliases: operations, concurrency: '2', options: {any: [thing]}"),
        ("token: a1b2c3d4", "token: 12345678"),
        ("rooms:\n", "rooms:\n  direct: {match: direct, agent: ops}\n"),
        ("user: bot", "user: 7, app_password: 123456, allow_http: yes, max_attachment_size: 5MB"),
        ("127.0.0.1:8750", "8750"),
        (" {listen: 127.0.0.1:8750}", "\nschedules:"),
        ("agents:\n  ops: {", "x-shared: &shared {name: Ops}\nagents:\n  ops: {<<: *shared, "),
        ("alertmanager", "command, agent: ops, user: bob"),
    ],
)
def test_what_the_loader_takes_is_valid(load, old, new):
    assert old in CLEAN
    text = CLEAN.replace(old, new)
    load(text)
    assert complaints(text) == []


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("webhooks", "webhook"),
        ("timeout", "timout"),
        ("600", "soon"),
        ("600", "10 weeks"),
        ("600", "0"),
        ("timeout", "ask_timeout"),
        ("timeout: 600", "concurrency: many"),
        ("timeout: 600", "approvers: "),
        ("timeout: 600", "face_id: [dangerous]"),
        ("[bob]", "[team: it]"),
        ("handler: 'a:b', ", ""),
        ("  hook:", "  My Hook:"),
        ("token: a1b2c3d4, ", ""),
        ("token: a1b2c3d4", "token: a1b2c3d4, match: group"),
        ("token: a1b2c3d4", "token: a1b2c3d4, style: talk"),
        ("127.0.0.1:8750", "http://127.0.0.1:8750"),
        ("alertmanager", "grafana"),
        ("alertmanager", "json"),
        ("alertmanager", "alertmanager, user: bob"),
    ],
)
def test_a_typical_mistake_is_refused_by_both(load, old, new):
    text = CLEAN.replace(old, new)
    with pytest.raises(ConfigError):
        load(text)
    assert complaints(text)
