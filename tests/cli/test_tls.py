import asyncio
import ipaddress
import ssl
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from talkbridge._simulator.background import ServerThread


@pytest.fixture
def pem(tmp_path):
    """A self-signed certificate and its key, in one file."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=private")
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
        .add_extension(
            x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), False
        )
        .sign(key, hashes.SHA256())
    )
    path = tmp_path / "private.pem"
    secret = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    path.write_bytes(secret + certificate.public_bytes(Encoding.PEM))
    return path


@pytest.fixture
def https_url(sim, pem):
    """The simulator behind TLS."""
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(pem)

    async def copy(reader, writer):
        with closing(writer), suppress(OSError):
            while data := await reader.read(65536):
                writer.write(data)

    async def relay(reader, writer):
        answers, requests = await asyncio.open_connection("127.0.0.1", urlsplit(sim.nextcloud.url).port)
        await asyncio.gather(copy(reader, requests), copy(answers, writer))

    async def serve(listener, stopping):
        with closing(await asyncio.start_server(relay, sock=listener, ssl=context)):
            await stopping.wait()

    server = ServerThread("tls", serve)
    server.start()
    yield server.origin.replace("http:", "https:")
    server.stop()


def test_a_private_ca_is_trusted_only_when_given_and_its_key_is_not_copied(sim, cli, pem, https_url):
    flags = ["--url", https_url, "--user", sim.bot.login, "--room", sim.room, "--approver", sim.alice.id]
    assert "--ca-file" in cli("init", *flags, stdin=sim.bot.app_password).err
    assert cli("init", *flags, "--ca-file", pem, stdin=sim.bot.app_password).code == 0
    assert "KEY" not in (sim.folder / "ca.pem").read_text()
    assert cli("doctor").code == 0

    config = sim.folder / "talkbridge.yaml"
    config.write_text(config.read_text().replace("ca_file", "# ca_file"))
    assert "nextcloud.ca_file" in cli("doctor").out
