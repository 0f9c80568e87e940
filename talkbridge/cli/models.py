"""What `talkbridge init` asks about a model's server. Each answer is tried on that server."""

import getpass
import sys
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from urllib.parse import urlsplit

import httpx
from pydantic import BaseModel, SecretStr, TypeAdapter, ValidationError

from talkbridge.agents.keys import ApiKey, bearer
from talkbridge.cli.terminal import fail, plain, prompt
from talkbridge.common import endpoint
from talkbridge.common.fields import WebAddress
from talkbridge.common.settings import secret_in, suggest
from talkbridge.common.text import first_few
from talkbridge.config.values import is_loopback
from talkbridge.language import english
from talkbridge.language.server_status import explain_status

OLLAMA = "http://127.0.0.1:11434/v1"
MOST_SHOWN = 30


@dataclass(frozen=True)
class ModelEndpoint:
    """A model, and the address and key of its server."""

    base_url: str
    key: SecretStr | None
    model: str


class _Model(BaseModel):
    id: str


class _Listing(BaseModel):
    data: list[_Model] | None  # Ollama has null for none


def choose_model(base_url: str | None, model: str | None, key_file: Path | None) -> ModelEndpoint:
    """Ask for the endpoint, key and model, except those that flags gave."""
    if base_url is None and not sys.stdin.isatty():  # what is piped in may be the app password
        fail("no answer: give --base-url")
    given_key = _read_key(key_file) if key_file else None

    def reach(text: str) -> tuple[str, SecretStr | None, list[str] | None]:
        url = _address(text or OLLAMA)
        key = given_key or _ask_key()
        return url, key, _list_models(url, key)

    url, key, models = prompt(f"The model's endpoint [{OLLAMA}]", "--base-url", base_url, reach)
    if models is None:
        print(plain(f"{url} does not list its models, so run `talkbridge doctor` afterwards to try yours."))
    return ModelEndpoint(url, key, _pick(models or [], model))


def _address(text: str) -> str:
    if "://" not in text:
        text = f"{'http' if is_loopback(urlsplit(f'//{text}').hostname or '') else 'https'}://{text}"
    try:
        return endpoint.address(TypeAdapter[str](WebAddress).validate_python(text))
    except ValidationError:
        raise ValueError(f"write an address, as in {OLLAMA}") from None


def _read_key(file: Path) -> SecretStr:
    try:
        return _key(secret_in(file.expanduser()))
    except ValueError:  # the name is not shown, in case it is the key itself
        fail("--api-key-file: give a readable file that holds the key alone, on one line")


def _ask_key() -> SecretStr | None:
    typed = getpass.getpass("Its API key, or Enter if it needs none: ") if sys.stdin.isatty() else ""
    return _key(typed) if typed.strip() else None


def _key(text: str) -> SecretStr:
    try:
        return TypeAdapter[SecretStr](ApiKey).validate_python(text)
    except ValidationError:
        raise ValueError("that is no API key: give the key alone") from None


def _list_models(url: str, key: SecretStr | None) -> list[str] | None:
    """The server's models, or None if it has no such list. Raises `ValueError` with the reason."""
    try:
        with httpx.Client(verify=endpoint.tls(), timeout=endpoint.CONNECT_TIMEOUT, trust_env=False) as http:
            response = http.get(endpoint.address(url, "/models"), headers=bearer(key))
    except (httpx.RequestError, httpx.InvalidURL):
        raise ValueError(
            f"{url} cannot be reached: start the server, and check the scheme and port"
        ) from None
    if response.status_code in (HTTPStatus.NOT_FOUND, HTTPStatus.METHOD_NOT_ALLOWED):
        return None
    if response.status_code == HTTPStatus.UNAUTHORIZED and not key:
        raise ValueError(f"{url} needs an API key: type it, or give --api-key-file")
    if not response.is_success:
        raise ValueError(english(explain_status(url, response.status_code)))
    try:
        listed = _Listing.model_validate_json(response.content).data
    except ValidationError:
        raise ValueError(f"{url} is no OpenAI-compatible endpoint: its address usually ends in /v1") from None
    if not listed:
        raise ValueError(f"{url} has no model yet: add one there first, as with `ollama pull`")
    return sorted({model.id for model in listed})


def _pick(models: list[str], given: str | None) -> str:
    if given is None and len(models) == 1:
        print(plain(f"Its one model is {models[0]}."))
        return models[0]
    if given is None and not sys.stdin.isatty():
        fail("no answer: give --model" + (f"; choose from {first_few(models, MOST_SHOWN)}" if models else ""))
    numbered = {str(n): name for n, name in enumerate(models[:MOST_SHOWN], 1)} if given is None else {}
    for number, name in numbered.items():
        print(plain(f"{number:>3}  {name}"))
    if numbered and len(models) > MOST_SHOWN:
        print(f"     and {len(models) - MOST_SHOWN:,} more, which you can give by name")

    def accept(text: str) -> str:
        name = numbered.get(text, text)
        if not name:
            raise ValueError("this cannot be left empty")
        if models and not {name, f"{name}:latest"} & {*models}:  # Ollama takes a name without its tag
            raise ValueError(f"that server has no model {name}; {suggest(name, models)}")
        return name

    return prompt("The model's number or name" if numbered else "The model's name", "--model", given, accept)
