"""A secret option that is sent in an HTTP header."""

import re
from typing import Annotated

from pydantic import AfterValidator, SecretStr


def _check(key: SecretStr) -> SecretStr:
    # The HTTP library would refuse the header, and quote it in its error.
    if not re.fullmatch(r"[!-~]*", key.get_secret_value().strip()):
        raise ValueError("must hold the key alone, on one line")
    return SecretStr(key.get_secret_value().strip())


ApiKey = Annotated[SecretStr, AfterValidator(_check)]


def bearer(key: SecretStr | None) -> dict[str, str]:
    """The Authorization header for the key, or no header without one."""
    return {"Authorization": f"Bearer {key.get_secret_value()}"} if key else {}
