"""The password and the TLS files, and why a connection failed.

Files are read again for each connection, so a renewal needs no restart. A systemd credential is a copy made when the
service starts, and changes only with a restart.
"""

import hashlib
import socket
import ssl
from pathlib import Path

from bearingd.config.mqtt import MqttConfig
from bearingd.config.secret import read_secret, secret_path
from bearingd.errors import ConfigError

LONGEST_PASSWORD = 16384  # room for a signed token, within MQTT's 65,535 bytes


def read_password(config: MqttConfig) -> str | None:
    path = secret_path(config.password_file, config.password_credential)
    if path is None:
        return None
    text = read_secret(path, f"mqtt password_{'file' if config.password_file else 'credential'}", LONGEST_PASSWORD)
    password = text.strip()
    if not password or "\n" in password or len(text) > LONGEST_PASSWORD:
        raise ConfigError(f"{path}: must hold the password alone, on one line of at most {LONGEST_PASSWORD} characters")
    return password


def tls_context(config: MqttConfig) -> ssl.SSLContext | None:
    """Always verifies the broker's certificate and name."""
    if not config.tls:
        return None
    try:
        context = ssl.create_default_context(cafile=config.ca_file)
    except OSError as error:
        raise ConfigError(f"mqtt ca_file {config.ca_file}: {_why(error, 'not a PEM certificate')}") from None
    # Set outright, since Python's defaults vary. From 3.13 they are strict, and refuse an authority with no keyUsage,
    # such as the recipe in mosquitto-tls(7) makes. With a partial chain, ca_file may hold an intermediate authority.
    context.verify_flags = ssl.VERIFY_X509_TRUSTED_FIRST | ssl.VERIFY_X509_PARTIAL_CHAIN
    if config.cert_file:
        key = _key_path(config)
        try:
            context.load_cert_chain(config.cert_file, key, password=_refuse_passphrase)
        except OSError as error:
            cause = _why(error, "not a PEM certificate with the key that belongs to it")
            raise ConfigError(f"mqtt cert_file {config.cert_file}{f' or key {key}' if key else ''}: {cause}") from None
    return context


def fingerprint(config: MqttConfig) -> bytes:
    """A digest that changes with the password, the certificates or the key. Raises ConfigError if one is unusable."""
    tls_context(config)
    digest = hashlib.sha256((read_password(config) or "").encode())
    for path in filter(None, (config.ca_file, config.cert_file, _key_path(config))):
        digest.update(path.read_bytes())
    return digest.digest()


def explain_failure(error: OSError, config: MqttConfig) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        dated = "expired" in error.verify_message or "not yet valid" in error.verify_message
        advice = "is this gateway's clock right?" if dated else "check ca_file, and that host is a name in it"
        return f"the certificate of {config.address} is not trusted ({error.verify_message.rstrip('.')}): {advice}"
    if isinstance(error, ssl.SSLError) or (config.tls and isinstance(error, ConnectionResetError)):
        detail = str(getattr(error, "reason", None) or error.strerror).lower().replace("_", " ")
        return (
            f"TLS with {config.address} failed ({detail}): is that a TLS port, and does it need a client certificate?"
        )
    if isinstance(error, socket.gaierror):
        return f"cannot find the broker {config.host}: {error.strerror}"
    return f"cannot reach a broker at {config.address}: {error.strerror or 'timed out'}"


def _key_path(config: MqttConfig) -> Path | None:
    return secret_path(config.key_file, config.key_credential)


def _why(error: OSError, if_unparsed: str) -> str | None:
    return if_unparsed if isinstance(error, ssl.SSLError) else error.strerror


def _refuse_passphrase() -> str:
    raise ConfigError("the mqtt private key has a passphrase; remove it with `openssl pkey`")
