"""Which certificates the bridge trusts, for every connection that it makes."""

import ssl
from pathlib import Path


def trust_store(ca_file: Path | None = None) -> ssl.SSLContext:
    """A TLS context that trusts the system's certificates and any private CA.

    By itself, httpx would ignore the system's certificates. Loading them is slow, so keep the result.
    """
    context = ssl.create_default_context()
    # From 3.13, Python demands extensions that a CA made by plain `openssl req -x509` lacks.
    # Without that, the chain, the dates and the host's name are still checked, as by curl.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if ca_file:
        context.load_verify_locations(ca_file)
    return context
