"""The [mqtt] table."""

import ipaddress
import re
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta
from msgspec.structs import force_setattr, replace

from bearingd.config.base import Port, Positive, Section, require_name

SPARKPLUG = "spBv1.0"

Seconds = Annotated[float, Meta(ge=0, le=7 * 86400)]
ClientId = Annotated[str, Meta(min_length=1, max_length=128)]
CredentialName = Annotated[str, Meta(pattern=r"^[\w-][\w.-]*$")]


class SparkplugConfig(Section, frozen=True, kw_only=True):
    """The presence of this table turns Sparkplug B on."""

    group: str = "bearingd"
    primary_host: str | None = None
    # A broker notices a dead host after 1.5 of the host's keep-alives, which are commonly 30 s.
    overlap_seconds: Annotated[float, Meta(ge=0, le=600)] = 60.0
    exact_names: bool = False  # keep the characters that Ignition cannot have in a tag's path
    json: bool | None = None  # the JSON topics as well; on by default, unless they would lack a fixed client id
    json_client_id: ClientId | None = None

    def __post_init__(self) -> None:
        require_name("group", self.group)
        if self.group == "STATE":
            raise ValueError("group cannot be 'STATE', which Sparkplug keeps for hosts")
        if self.primary_host is not None:
            require_name("primary_host", self.primary_host)


class MqttConfig(Section, frozen=True, kw_only=True):
    host: str = "127.0.0.1"
    port: Port = 0  # becomes 1883, or 8883 with TLS
    version: Literal["3.1.1", "5", 5] | None = None  # 5 where the broker has it; 3.1.1 for Sparkplug
    client_id: ClientId | None = None
    keepalive_seconds: Annotated[int, Meta(ge=1, le=3600)] = 30

    tls: bool | None = None
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
    key_credential: CredentialName | None = None
    username: Annotated[str, Meta(min_length=1, max_length=1024)] | None = None
    password_file: Path | None = None
    password_credential: CredentialName | None = None
    allow_cleartext_password: bool = False

    commands: bool = False
    max_per_second: Annotated[int, Meta(ge=5, le=100_000)] | None = None  # mqtt/limits.py has both defaults
    backlog_per_second: Annotated[float, Meta(ge=1, le=10000)] | None = None
    # After a broker's restart, subscribers must be back before the backlog comes.
    backlog_delay_seconds: Seconds = 5.0
    by_exception: bool = False
    heartbeat_seconds: Positive = 60.0
    sparkplug: SparkplugConfig | None = None

    def __post_init__(self) -> None:
        require_host("host", self.host)
        if self.version or self.sparkplug:
            force_setattr(self, "version", str(self.version or "3.1.1"))
        certificates = bool(self.ca_file or self.cert_file)
        if self.tls is None:
            force_setattr(self, "tls", certificates or self.port == 8883)
        if certificates and not self.tls:
            raise ValueError("ca_file and cert_file have no use with tls = false")
        if not self.port:
            force_setattr(self, "port", 8883 if self.tls else 1883)
        if self.key_file and self.key_credential:
            raise ValueError("give key_file or key_credential, not both")
        if (self.key_file or self.key_credential) and not self.cert_file:
            raise ValueError("a private key needs its cert_file")
        if self.password_file or self.password_credential:
            self._check_password()
        if self.sparkplug and self.client_id:
            json_id = self.sparkplug.json_client_id
            if json_id == self.client_id or (self.sparkplug.json and not json_id):
                raise ValueError("the JSON topics have their own connection: give it another id, as json_client_id")

    def _check_password(self) -> None:
        if self.password_file and self.password_credential:
            raise ValueError("give password_file or password_credential, not both")
        if self.username is None:
            raise ValueError("a password needs a username")
        local = self.host.lower() == "localhost" or (
            _is_address(self.host) and ipaddress.ip_address(self.host).is_loopback
        )
        if not (self.tls or local or self.allow_cleartext_password):
            raise ValueError(
                f"the password would cross the network to {self.host} in clear: "
                "set tls = true, or accept that with allow_cleartext_password = true"
            )

    @property
    def json_beside_sparkplug(self) -> "MqttConfig | None":
        """The settings of the second connection, if there is one."""
        sparkplug = self.sparkplug
        if not sparkplug or sparkplug.json is False or (self.client_id and not sparkplug.json_client_id):
            return None
        return replace(self, sparkplug=None, client_id=sparkplug.json_client_id)

    @property
    def address(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def require_host(key: str, host: str) -> None:
    if not _is_address(host) and not re.fullmatch(r"([\w-]{1,63}\.)*[\w-]{1,63}\.?", host):
        # Not quoted: a URL may hold a password.
        raise ValueError(f"{key} must be a bare name or address, with no scheme such as mqtt://, user or port")


def _is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True
