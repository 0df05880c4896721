"""A gateway in one zip file: its store, captures, config and site models."""

import os
import re
import shutil
import sqlite3
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from bearingd.config import Config, load_config
from bearingd.errors import UserError
from bearingd.storage import continuity
from bearingd.storage.database import MAIN, MIRROR, reading, reading_store
from bearingd.storage.lock import exclusive
from bearingd.storage.names import NOTES
from bearingd.storage.parts import read_parts
from bearingd.storage.recovery import aside_name, set_aside

CONFIG = "bearingd.toml"
GATEWAY = "gateway"  # its name, which the config may leave to the host; not in the backups of 2.0
CAPTURE = re.compile(r"captures/[\w-]+/\w+\.npz")
MODEL = re.compile(r"models/\w+/\w+\.onnx")
MODEL_FILES = ("health.onnx", "health.md", "classifier.onnx", "classifier.md")


def model_folder(unpacked: Path, asset: str) -> Path:
    """Where a backup has the asset's site model, if it has one."""
    return unpacked / "models" / f"{zlib.crc32(asset.encode()):08x}"


def _model_files(config: Config) -> dict[str, Path]:
    """Where each member of a backup belongs. Paths come from the config, never from the zip file."""
    return {
        str(model_folder(Path(), asset.name) / name): asset.model / name
        for asset in config.assets
        if asset.model
        for name in MODEL_FILES
    }


def backup(config_path: Path, target: Path) -> None:
    """Safe beside a running daemon. The file appears whole or not at all, readable by its owner alone."""
    config = load_config(config_path)
    members = {CONFIG: config_path} | _model_files(config)
    members |= {str(path.relative_to(config.state_dir)): path for path in config.state_dir.glob("captures/*/*.npz")}
    if target.exists():
        raise UserError(f"{target} already exists: choose another name")
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        partial = Path(scratch, "partial")
        with zipfile.ZipFile(partial, "w", strict_timestamps=False) as archive:
            # The mirror is newer only if the store has lost writes. It is copied first, or it could be newer anyway.
            with suppress(sqlite3.Error), reading(config.state_dir / MIRROR) as db:
                _add_database(archive, db, Path(scratch, MIRROR))
            with reading_store(config.state_dir) as db:
                _add_database(archive, db, Path(scratch, MAIN))
            archive.writestr(GATEWAY, config.gateway)
            for name, path in members.items():
                if path.exists():
                    archive.write(path, name)
        partial.chmod(0o600)
        os.sync()
        partial.rename(target)


def _add_database(archive: zipfile.ZipFile, db: sqlite3.Connection, copy: Path) -> None:
    with closing(sqlite3.connect(copy)) as snapshot:
        db.backup(snapshot)
        snapshot.execute("PRAGMA journal_mode = DELETE")
        read_parts(snapshot)  # raises if the state is damaged
    archive.write(copy, copy.name, zipfile.ZIP_DEFLATED, 1)


@contextmanager
def _opened(source: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(source) as archive:
            if not {MAIN, CONFIG} <= set(archive.namelist()) or archive.testzip():
                raise zipfile.BadZipFile("files are missing or damaged")
            yield archive
    except (zipfile.BadZipFile, zlib.error, sqlite3.Error) as error:
        raise UserError(f"{source} is not a whole bearingd backup: {error}") from error


def unpack(source: Path, folder: Path) -> str:
    """The store, captures and site models, to be read on another machine. Returns the gateway's name."""
    with _opened(source) as archive:
        for name in archive.namelist():
            if name == MAIN or CAPTURE.fullmatch(name) or MODEL.fullmatch(name):
                _extract(archive, name, folder / name)
        return archive.read(GATEWAY).decode(errors="replace") if GATEWAY in archive.NameToInfo else str(source)


def restore(config_path: Path, source: Path) -> list[str]:
    """Says what it did. A config or store already there is set aside; a model or capture already there is kept."""
    with _opened(source) as archive:
        config_path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=config_path.parent) as trial:  # its paths are relative to that folder
            trial.write(text := archive.read(CONFIG))
            trial.flush()
            config = load_config(Path(trial.name))
        with exclusive(config.state_dir):
            done = _restore_state(archive, config.state_dir) + _restore_config(config_path, text)
        models = [path for name, path in _model_files(config).items() if _extract(archive, name, path)]
    os.sync()
    return done + [f"wrote {path}" for path in models]


def _restore_config(path: Path, text: bytes) -> list[str]:
    """Written in place, to keep the owner and mode that the installer gave it."""
    done = []
    if path.exists():
        if path.read_bytes() == text:
            return []
        done.append(f"set aside {shutil.copy(path, aside_name(path, 'replaced'))}")
    path.write_bytes(text)
    return [*done, f"wrote {path}"]


def _restore_state(archive: zipfile.ZipFile, state_dir: Path) -> list[str]:
    with tempfile.TemporaryDirectory(dir=state_dir) as scratch:
        copy = Path(scratch, MAIN)
        _extract(archive, MAIN, copy)
        with reading(copy) as db:
            assets = {asset for asset, name in read_parts(db) if name not in NOTES}
        continuity.remove(state_dir)  # messages may have been sent since the backup: the epoch must change
        aside = [set_aside(state_dir / name, "replaced") for name in (MIRROR, MAIN)]
        copy.rename(state_dir / MAIN)
    _extract(archive, MIRROR, state_dir / MIRROR)
    captures = sum(_extract(archive, name, state_dir / name) for name in archive.namelist() if CAPTURE.fullmatch(name))
    if os.geteuid() == 0:  # under sudo, the files must still belong to the service
        owner = state_dir.stat()
        for path in state_dir.rglob("*"):
            os.lchown(path, owner.st_uid, owner.st_gid)
    done = [f"set aside {path}" for path in aside if path.exists()]
    return [*done, f"restored {len(assets)} asset(s) and {captures} capture(s)"]


def _extract(archive: zipfile.ZipFile, name: str, target: Path) -> bool:
    if name not in archive.NameToInfo or target.exists():
        return False
    target.parent.mkdir(parents=True, exist_ok=True)
    with archive.open(name) as member, target.open("xb") as file:
        shutil.copyfileobj(member, file)
    return True
