"""The [notify] table."""

from pathlib import Path
from typing import Annotated

from msgspec import Meta

from bearingd.config.base import Section
from bearingd.config.mqtt import CredentialName


class NotifyConfig(Section, frozen=True, kw_only=True):
    """The presence of this table turns notifications on."""

    addresses_file: Path | None = None
    addresses_credential: CredentialName | None = None
    gather_seconds: Annotated[float, Meta(ge=0, le=3600)] = 60.0  # for the other bearings that one fault shakes
    silent_seconds: Annotated[float, Meta(ge=0, le=86400)] = 300.0  # for the overview: longer than a reboot

    def __post_init__(self) -> None:
        if (self.addresses_file is None) == (self.addresses_credential is None):
            raise ValueError("give either addresses_file or addresses_credential")
