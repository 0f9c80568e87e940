"""Finds, reads and checks the config, and loads its secrets."""

import os
from pathlib import Path
from typing import Any

from pydantic import SecretStr, ValidationError
from pydantic_settings import SettingsError

from talkbridge.common.fields import Section
from talkbridge.common.settings import Key, anchored, secret_in
from talkbridge.common.tls import trust_store
from talkbridge.config import parsing
from talkbridge.config.errors import ConfigError, ConfigSource
from talkbridge.config.layers import LayeredConfig
from talkbridge.config.rules import find_problems
from talkbridge.config.sections import Config
from talkbridge.config.values import signing_key

_PLACES = (Path("talkbridge.yaml"), Path("/etc/talkbridge/talkbridge.yaml"))


def find_config(given: Path | None = None) -> Path:
    """The config's path: the given one, `$TALKBRIDGE_CONFIG`, or the first default place that exists."""
    if named := given or os.environ.get("TALKBRIDGE_CONFIG"):
        return Path(named)
    for place in _PLACES:
        if os.path.exists(place):  # noqa: PTH110 (Path.exists raises on a folder that we may not enter)
            return place
    raise ConfigError(
        f"no config at ./{_PLACES[0]} or {_PLACES[1]}: pass --config FILE, or make one with `talkbridge init`"
    )


def load_config(path: Path, *, secrets: bool = True) -> Config:
    """Read and check the file. A command that only opens the store passes `secrets=False`."""
    try:
        source = ConfigSource(path, path.read_bytes())
    except OSError as error:
        raise ConfigError(f"{path}: cannot read the config: {error.strerror}") from None
    try:
        config = LayeredConfig(**_parse(source))
    except ValidationError as error:
        raise source.explain(error, Config) from None
    except SettingsError as error:
        raise ConfigError(
            f"{error}: name one key in each variable, as in TALKBRIDGE_NEXTCLOUD__URL"
        ) from None
    config._source = source
    config._secret_files = config.secret_files
    if problems := [source.describe(key, problem) for key, problem in find_problems(config)]:
        raise ConfigError("\n".join(problems))
    config.state_dir = beside(config, config.state_dir)
    if secrets:
        _load_secrets(config)
    return config


def beside(config: Config, path: Path) -> Path:
    """A path from the config, with a relative one taken from the config's folder."""
    return anchored(config.folder, path)


def read_secret(config: Config, key: Key, path: Path) -> str:
    """The text of the secret file that `key` names. Raises `ConfigError`."""
    try:
        return secret_in(beside(config, path))
    except ValueError as error:
        raise config.error(key, str(error)) from None


def _parse(source: ConfigSource) -> dict[str, Any]:
    try:
        mapping = parsing.read(source.content)
    except parsing.Malformed as error:
        raise ConfigError(f"{source.path}:{error.line}: {error}") from None
    for key in mapping:
        if key.startswith("_"):  # BaseSettings takes these as its own switches
            raise ConfigError(source.describe((key,), "unknown key"))
    return mapping


def _load_secrets(config: Config) -> None:
    if nextcloud := config.nextcloud:
        _load_secret(config, nextcloud, ("nextcloud",), "app_password", required=True)
        _load_secret(config, nextcloud, ("nextcloud",), "wake_secret")
        if nextcloud.ca_file:
            nextcloud.ca_file = beside(config, nextcloud.ca_file)
            try:
                trust_store(nextcloud.ca_file)
            except OSError as error:
                problem = f"{nextcloud.ca_file} is not a readable PEM certificate: {error.strerror}"
                raise config.error(("nextcloud", "ca_file"), problem) from None
    if config.api:
        _load_secret(config, config.api, ("api",), "ntfy_token")
    for name, agent in config.agents.items():
        if agent.transcribe:
            _load_secret(config, agent.transcribe, ("agents", name, "transcribe"), "api_key")
    for name, webhook in config.webhooks.items():
        _load_secret(config, webhook, ("webhooks", name), "secret", required=True)
        try:
            if webhook.kind == "command" and webhook.secret:
                signing_key(webhook.secret.get_secret_value())
        except ValueError as error:
            raise config.error(("webhooks", name, "secret"), str(error)) from None


def _load_secret(config: Config, section: Section, under: Key, name: str, *, required: bool = False) -> None:
    """Fill the key from `<name>_file`, unless it has a value already."""
    key, given, path = (*under, name), getattr(section, name), getattr(section, f"{name}_file")
    if given is not None:
        secret = given.get_secret_value().strip()
    elif path:
        key = (*under, f"{name}_file")
        secret = read_secret(config, key, path)
    elif required:
        credential = "__".join(map(str, key))
        raise config.error(
            key,
            f"is missing: set {name}_file, the variable TALKBRIDGE_{credential.upper()}, "
            f"or a systemd credential named {credential}",
        )
    else:
        return
    if not secret or not secret.isprintable():
        raise config.error(key, "must hold the secret alone, on one line")
    setattr(section, name, SecretStr(secret))
