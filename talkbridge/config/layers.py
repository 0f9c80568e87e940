"""The config's sources: the environment wins over systemd credentials, and both win over the file."""

import os
from pathlib import Path
from typing import Any

from pydantic_settings import (
    BaseSettings,
    InitSettingsSource,
    NestedSecretsSettingsSource,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
)

from talkbridge.config.sections import Config

# The sections whose entries hold secrets, each with a key that every entry needs.
_ESSENTIAL = {"agents": "handler", "webhooks": "kind"}


class _Credentials(NestedSecretsSettingsSource):
    """Reads settings from systemd's credentials folder."""

    @classmethod
    def load_secrets(cls, path: Path, max_size: int | None = None) -> dict[str, str]:
        """Read only the credentials that are named for a config key. The unit may have others."""
        ours = [file for file in path.iterdir() if file.name.lower().split("__")[0] in Config.model_fields]
        return {file.name: file.read_text("utf-8-sig", "replace").strip() for file in ours}


class LayeredConfig(BaseSettings, Config):
    """A `Config` whose file values are overridden by systemd credentials and the environment."""

    model_config = SettingsConfigDict(
        env_prefix="TALKBRIDGE_", env_nested_delimiter="__", env_ignore_empty=True, enable_decoding=False
    )

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        credentials = _Credentials(
            file_secret_settings,
            secrets_dir=os.environ.get("CREDENTIALS_DIRECTORY"),
            secrets_dir_missing="ok",
            secrets_prefix="",
        )
        written = init_settings()
        layers = (
            _without_orphans(_with_file_spelling(written, read()), written)
            for read in (env_settings, credentials)
        )
        return *(InitSettingsSource(settings_cls, layer) for layer in layers), init_settings


def _with_file_spelling(written: object, given: Any) -> Any:
    """Rename the keys of `given` as the file spells them, since a variable's name loses dashes and case."""
    if not (isinstance(written, dict) and isinstance(given, dict)):
        return given
    spellings = {key.lower().replace("-", "_"): key for key in written} | {key: key for key in written}
    renamed = {spellings.get(key, key): value for key, value in given.items()}
    return {key: _with_file_spelling(written.get(key), value) for key, value in renamed.items()}


def _without_orphans(given: dict[str, Any], written: dict[str, Any]) -> dict[str, Any]:
    """Drop secrets for agents and webhooks that the file no longer has.

    The environment cannot change until a restart, and such a leftover must not make a reload fail.
    """
    for section, essential in _ESSENTIAL.items():
        if isinstance(entries := given.get(section), dict):
            known = written.get(section) or ()
            given[section] = {
                name: keys for name, keys in entries.items() if name in known or essential in keys
            }
    return given
