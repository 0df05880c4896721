"""Where notifications go. An address often holds a password or a token, so it is known only by its line and service."""

import hashlib
import logging
import re
from urllib.parse import unquote

from bearingd.config.notify import NotifyConfig
from bearingd.config.secret import read_secret, secret_path
from bearingd.errors import ConfigError, needs_extra
from bearingd.notify.notice import Notice

with needs_extra("notify"):
    from apprise import Apprise, AppriseAsset, NotifyFormat, NotifyType
    from apprise.plugins.custom_json import NotifyJSON

LONGEST_FILE = 65536
MOST_ADDRESSES = 50
PATIENCE_S = 60.0  # after Apprise's own 4 s, a slow server would be sent again what it has taken
TYPES = {"notice": NotifyType.INFO, "warning": NotifyType.WARNING, "alarm": NotifyType.FAILURE}

logging.getLogger("apprise").propagate = False  # it quotes addresses


class Address:
    """Raises ConfigError. Sends on one thread at a time."""

    def __init__(self, url: str, line: int) -> None:
        self._url = url
        self.key = hashlib.sha256(url.encode()).hexdigest()[:8]  # too short to confirm a guess of the whole
        # With a timeout of its own, Apprise sends on a pool of threads that would hold up the daemon's exit.
        asset = AppriseAsset(app_id="bearingd", app_desc="bearingd", async_mode=False, service_timeout=0)
        self._service = service = Apprise.instantiate(url, asset)
        where = f"line {line} of the notify addresses"
        if service is None:
            raise ConfigError(f"{where} is not one that Apprise knows: see docs/notify.md; a webhook starts jsons://")
        if len(service) > 1:
            raise ConfigError(f"{where} has several recipients, who would get repeats if one failed: give each a line")
        self.name = f"{service.service_name} (line {line})"
        service.socket_connect_timeout = max(service.socket_connect_timeout, PATIENCE_S)
        service.socket_read_timeout = max(service.socket_read_timeout, PATIENCE_S)
        self._own_fields = dict(service.payload_extras) if isinstance(service, NotifyJSON) else {}

    def send(self, notice: Notice) -> str | None:
        """None if it was taken. Or else the cause, without any word of the address."""
        if isinstance(self._service, NotifyJSON):
            self._service.payload_extras = notice.fields | self._own_fields
        result = Apprise(self._service).notify(notice.body, notice.title, TYPES[notice.severity], NotifyFormat.TEXT)
        if result:
            return None
        cause = " ".join(entry.message for entry in result.logs()) or "it gave no reason"
        words = re.findall(r"[^\s:/@?&=,]{3,}", f"{self._url} {unquote(self._url)}")
        return re.sub("|".join(map(re.escape, sorted(words, key=len, reverse=True))), "…", cause)


def read_addresses(config: NotifyConfig) -> list[Address]:
    key = "notify addresses_file" if config.addresses_file else "notify addresses_credential"
    path = secret_path(config.addresses_file, config.addresses_credential)
    assert path is not None
    text = read_secret(path, key, LONGEST_FILE)
    lines = ((line.strip(), number) for number, line in enumerate(text.splitlines(), 1))
    urls = {url: number for url, number in lines if url and not url.startswith("#")}
    if not 0 < len(urls) <= MOST_ADDRESSES or len(text) > LONGEST_FILE:
        raise ConfigError(f"{key} must hold 1 to {MOST_ADDRESSES} addresses, one a line, in at most 64 KiB")
    return [Address(url, number) for url, number in urls.items()]
