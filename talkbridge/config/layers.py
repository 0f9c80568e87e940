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
    @classmethod
    def load_secrets(cls, path: Path, max_size: int | None = None) -> dict[str, str]:
        """The unit may have other credentials, such as an agent's certificate."""
        ours = [file for file in path.iterdir() if file.name.lower().split("__")[0] in Config.model_fields]
        return {file.name: file.read_text("utf-8-sig", "replace").strip() for file in ours}


class Layered(BaseSettings, Config):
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
            _without_strays(_spelt_as(written, read()), written) for read in (env_settings, credentials)
        )
        return *(InitSettingsSource(settings_cls, layer) for layer in layers), init_settings


def _spelt_as(written: object, given: Any) -> Any:
    """A variable's name has no dashes, and comes in small letters, so the file says how a key is spelt."""
    if not (isinstance(written, dict) and isinstance(given, dict)):
        return given
    spellings = {key.lower().replace("-", "_"): key for key in written} | {key: key for key in written}
    renamed = {spellings.get(key, key): value for key, value in given.items()}
    return {key: _spelt_as(written.get(key), value) for key, value in renamed.items()}


def _without_strays(given: dict[str, Any], written: dict[str, Any]) -> dict[str, Any]:
    """A secret outlives its agent or webhook until a restart, and must not make a reload fail."""
    for section, essential in _ESSENTIAL.items():
        if isinstance(entries := given.get(section), dict):
            known = written.get(section) or ()
            given[section] = {
                name: keys for name, keys in entries.items() if name in known or essential in keys
            }
    return given
