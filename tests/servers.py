"""Fixtures for real Kafka and real Triton. With CI=true they fail where they would skip."""

import os
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import trustme

from doorstep.local import CannotRunHereError, start_kafka, start_triton

USER, PASSWORD = "doorstep", "local-test-secret"
SECURITY = "org.apache.kafka.common.security"


@contextmanager
def required(server):
    """Enters `start_kafka()` or `start_triton()`. Where it cannot run, skips, or fails in CI."""
    with ExitStack() as stack:
        try:
            started = stack.enter_context(server)
        except CannotRunHereError as error:
            if os.environ.get("CI") == "true":
                raise
            pytest.skip(str(error))
        yield started


def all_gone(processes):
    def gone(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return all(map(gone, processes))


def make_certificates(folder: Path):
    """An authority, and a certificate for loopback that serves for both ends of a connection."""
    authority = trustme.CA()
    leaf = authority.issue_cert("127.0.0.1", "localhost")
    files = SimpleNamespace(
        **{name: folder / f"{name}.pem" for name in ("ca", "cert", "key", "key_and_cert")}
    )
    authority.cert_pem.write_to_path(files.ca)
    leaf.cert_chain_pems[0].write_to_path(files.cert)
    leaf.private_key_pem.write_to_path(files.key)
    files.key_and_cert.write_bytes(_pkcs8(files.key.read_bytes()) + files.cert.read_bytes())
    return files


def _pkcs8(key: bytes) -> bytes:
    """The only form of key that Kafka reads."""
    from cryptography.hazmat.primitives import serialization as pem

    loaded = pem.load_pem_private_key(key, password=None)
    return loaded.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption())


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    """Paths `ca`, `cert` and `key`."""
    return make_certificates(tmp_path_factory.mktemp("certificates"))


@pytest.fixture(scope="session")
def secure_kafka(certificates):
    """A broker with `addresses` for PLAINTEXT, SSL, SASL_SSL and SASL_PLAINTEXT.

    SSL wants a client certificate. USER and PASSWORD work with PLAIN and both kinds of SCRAM.
    """
    properties = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": str(certificates.key_and_cert),
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": str(certificates.ca),
        "listener.name.ssl.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
    }
    logins = {
        "plain": f'{SECURITY}.plain.PlainLoginModule required user_{USER}="{PASSWORD}";',
        "scram-sha-256": f"{SECURITY}.scram.ScramLoginModule required;",
        "scram-sha-512": f"{SECURITY}.scram.ScramLoginModule required;",
    }
    for listener in ("sasl_ssl", "sasl_plaintext"):
        for mechanism, login in logins.items():
            properties[f"listener.name.{listener}.{mechanism}.sasl.jaas.config"] = login
    listeners = ("SSL", "SASL_SSL", "SASL_PLAINTEXT")
    server = start_kafka(listeners=listeners, properties=properties, scram_users={USER: PASSWORD})
    with required(server) as broker:
        yield broker


@pytest.fixture(scope="session")
def kafka(request):
    """The shared broker, at `kafka.address`. A test that stops a broker starts one of its own."""
    if address := os.environ.get("DOORSTEP_TEST_BROKER"):
        return SimpleNamespace(address=address)
    return request.getfixturevalue("secure_kafka")


@pytest.fixture(scope="session")
def triton(bundle_dir):
    """Serves `bundle_dir` at `triton.address`. A test that stops it must start it again."""
    with required(start_triton(bundle_dir / "triton")) as server:
        yield server
