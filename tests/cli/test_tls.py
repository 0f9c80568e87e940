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

from tests.support.simulator.background import ServerThread

pytestmark = pytest.mark.simulator


def write_certificate(path, subject, extension, signer=None):
    """Writes the certificate and its key in one file, and returns the key."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    issuer, name = map(x509.Name.from_rfc4514_string, ("CN=private", subject))
    certificate = (
        x509.CertificateBuilder(issuer, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
        .add_extension(extension, critical=False)
        .sign(signer or key, hashes.SHA256())
    )
    secret = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    path.write_bytes(secret + certificate.public_bytes(Encoding.PEM))
    return key


@pytest.fixture
def pem(tmp_path):
    """A CA with no key usage, as `openssl req -x509` makes it. It has signed server.pem beside it."""
    key = write_certificate(tmp_path / "private.pem", "CN=private", x509.BasicConstraints(True, None))
    names = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    write_certificate(tmp_path / "server.pem", "CN=server", names, key)
    return tmp_path / "private.pem"


@pytest.fixture(autouse=True)
def strict_as_python_3_13(monkeypatch):
    create = ssl.create_default_context

    def strict(*arguments, **keywords):
        context = create(*arguments, **keywords)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", strict)


@pytest.fixture
def https_url(harness, pem):
    """The simulator behind TLS."""
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(pem.with_name("server.pem"))

    async def copy(reader, writer):
        with closing(writer), suppress(OSError):
            while data := await reader.read(65536):
                writer.write(data)

    async def relay(reader, writer):
        answers, requests = await asyncio.open_connection("127.0.0.1", urlsplit(harness.nextcloud.url).port)
        await asyncio.gather(copy(reader, requests), copy(answers, writer))

    async def serve(listener, stopping):
        with closing(await asyncio.start_server(relay, sock=listener, ssl=context)):
            await stopping.wait()

    server = ServerThread("tls", serve)
    server.start()
    yield server.origin.replace("http:", "https:")
    server.stop()


@pytest.mark.slow
def test_a_private_ca_is_trusted_only_when_given_and_its_key_is_not_copied(harness, cli, pem, https_url):
    flags = [
        "--url",
        https_url,
        "--user",
        harness.bot.login,
        "--room",
        harness.room,
        "--approver",
        harness.alice.id,
    ]
    assert "--ca-file" in cli("init", *flags, stdin=harness.bot.app_password).err
    assert cli("init", *flags, "--ca-file", pem, stdin=harness.bot.app_password).code == 0
    assert "KEY" not in (harness.folder / "ca.pem").read_text()
    assert cli("doctor").code == 0

    config = harness.folder / "talkbridge.yaml"
    config.write_text(config.read_text().replace("ca_file", "# ca_file"))
    assert "nextcloud.ca_file" in cli("doctor").out


def test_a_trusted_cas_certificate_for_another_name_is_refused(cli, pem, https_url):
    ran = cli("init", "--url", https_url.replace("127.0.0.1", "localhost"), "--ca-file", pem)
    assert "use the name on the certificate" in ran.err
