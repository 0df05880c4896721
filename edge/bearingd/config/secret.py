"""Secrets stay out of the config, in a file or a systemd credential that it names."""

import os
from pathlib import Path

from bearingd.errors import ConfigError


def secret_path(file: Path | None, credential: str | None) -> Path | None:
    """Outside the service, as in `bearingd check`, a credential is read from where systemd itself looks for it."""
    if credential is None:
        return file
    return Path(os.environ.get("CREDENTIALS_DIRECTORY", "/etc/credstore"), credential)


def read_secret(path: Path, key: str, longest: int) -> str:
    """At most one character more than the `longest`. Errors name the config's `key`."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            return file.read(longest + 1)
    except OSError as error:
        # The path is left out, in case it is the secret itself, typed in the wrong place.
        raise ConfigError(f"{key} cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path}: not UTF-8 text; save it as UTF-8") from None
