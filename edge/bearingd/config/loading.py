"""Reads the config file, and puts its errors into a user's words."""

import re
import textwrap
import tomllib
import unicodedata
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin, overload

import msgspec

from bearingd.config.gateway import Config
from bearingd.config.machine import hand_down
from bearingd.errors import ConfigError, did_you_mean

T = TypeVar("T", bound=msgspec.Struct)

LARGEST_BYTES = 1 << 20
# tomllib takes a kilobyte for each part of a dotted key, and more by the square of their number.
MOST_DOTS = 50_000
MOST_KEY_PARTS = 32
LONGEST_ERROR = 1000  # an error may quote a key or a value of any length

_KEY_PART = r"""(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')"""
_LONG_KEY = re.compile(rf"(?:\.[ \t]*+{_KEY_PART}[ \t]*+){{{MOST_KEY_PARTS}}}")
_TYPE_WORDS = {
    "int": "a whole number",
    "float": "a number",
    "str": "text",
    "bool": "true or false",
    "array": "a list",
    "object": "a table",
}


@overload
def load_config(path: Path) -> Config: ...
@overload
def load_config(path: Path, kind: type[T]) -> T: ...
def load_config(path: Path, kind: type[msgspec.Struct] = Config) -> msgspec.Struct:
    """Paths in the file are relative to its folder."""
    try:
        tables = hand_down(_tidy(_read_toml(path), kind, ""))
        return msgspec.convert(tables, kind, strict=False, dec_hook=partial(_to_path, path.absolute().parent))
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise ConfigError(f"{path}: not UTF-8 text; save it as UTF-8") from error
    except RecursionError as error:
        raise ConfigError(f"{path}: brackets are nested too deeply for a config") from error
    except (msgspec.ValidationError, ValueError) as error:
        problem = _reword(str(error)) if isinstance(error, msgspec.ValidationError) else str(error)
        raise ConfigError(f"{path}: {textwrap.shorten(problem, LONGEST_ERROR)}") from error


def _read_toml(path: Path) -> dict[str, Any]:
    with path.open(encoding="utf-8-sig") as file:
        text = file.read(LARGEST_BYTES + 1)
    if len(text) > LARGEST_BYTES:
        raise ValueError("larger than 1 MiB, so it is not a config")
    if long_key := _LONG_KEY.search(text):
        line = text.count("\n", 0, long_key.start()) + 1
        raise ValueError(f"line {line} has a dotted key of more than {MOST_KEY_PARTS} parts")
    if text.count(".") > MOST_DOTS:
        raise ValueError(f"more than {MOST_DOTS:,} dots, so it is not a config")
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"{error}{_syntax_hint(text, str(error))}") from error


def _syntax_hint(text: str, message: str) -> str:
    """Names the character that TOML stopped at, where it looks right but is not. The line itself may hold a secret."""
    place = re.search(r"line (\d+), column (\d+)\)$", message)
    if not place:
        return ""
    line = text.split("\n")[int(place[1]) - 1]
    character = line[int(place[2]) - 1 :][:1]
    if not character.isascii():
        return f": that is a {unicodedata.name(character, 'special character').lower()}; type it again in plain text"
    if line.startswith("```"):
        return ": delete the lines of backticks"
    return "; put text in quotes, and write a decimal mark as a point" if "=" in line else ""


def _to_path(folder: Path, _: type, name: object) -> Path:
    if not isinstance(name, str):
        raise ValueError("expected a path, in quotes")
    try:
        return folder / Path(name).expanduser()
    except RuntimeError as error:
        raise ValueError(f"there is no home folder for {Path(name).parts[0]!r}") from error


def _alternatives(kind: Any) -> Iterator[Any]:
    """The members of a union, without their constraints."""
    if get_origin(kind) in (Union, UnionType):
        for member in get_args(kind):
            yield from _alternatives(member)
    elif get_origin(kind) is Annotated:
        yield from _alternatives(get_args(kind)[0])
    else:
        yield kind


def _tidy(value: Any, kind: Any, where: str) -> Any:
    """Forgives letter case and missing or extra quotes, and names an unknown key or choice with the nearest known."""
    if isinstance(value, str) and "\0" in value:
        raise ValueError(f"{where} has a NUL character in it")
    options = list(_alternatives(kind))
    tables = [option for option in options if isinstance(option, type) and issubclass(option, msgspec.Struct)]
    if isinstance(value, dict) and tables:
        return _tidy_table(value, tables, where)
    if type(value) is int and str in options and not {int, float} & set(options):
        return str(value)  # bearing = 6205
    for option in options:
        origin, arguments = get_origin(option), get_args(option)
        if origin is dict and isinstance(value, dict):
            return {key: _tidy(item, arguments[1], f"{where} {key}") for key, item in value.items()}
        if origin is tuple and isinstance(value, list | dict):
            items = value if isinstance(value, list) else [value]  # [asset] typed for [[asset]]
            return [_tidy(item, arguments[0], f"{where} {number}") for number, item in enumerate(items, 1)]
        if origin is Literal and isinstance(value, str | int | float):
            return _choose(str(value), {str(choice): choice for choice in arguments}, where)
    return value


def _tidy_table(value: dict[str, Any], tables: list[type[msgspec.Struct]], where: str) -> dict[str, Any]:
    given = {key.lower(): item for key, item in value.items()}
    if len(given) < len(value):
        raise ValueError(f"{where or 'the top'} has a key twice, in different letter case")
    table = tables[0]
    tidy = {}
    if tag_field := table.__struct_config__.tag_field:
        tags = {str(option.__struct_config__.tag): option for option in tables}
        table = _choose(str(given.pop(tag_field, "")), tags, f"{where} {tag_field}")
        tidy[tag_field] = table.__struct_config__.tag
    known = _fields(table)
    for key, item in given.items():
        if key not in known:
            raise ValueError(f"unknown key {key[:80]!r}{where and ' in '}{where}; {did_you_mean(key[:80], known)}")
        tidy[known[key].encode_name] = _tidy(item, known[key].type, f"{where} {key}".strip())
    return tidy


@cache
def _fields(table: type[msgspec.Struct]) -> dict[str, msgspec.structs.FieldInfo]:
    return {field.encode_name.lower(): field for field in msgspec.structs.fields(table)}


def _choose(word: str, choices: dict[str, Any], where: str) -> Any:
    for name, choice in choices.items():
        if name.lower() == word.lower():
            return choice
    raise ValueError(f"{where} cannot be {word[:80]!r}; {did_you_mean(word[:80], choices)}")


def _reword(message: str) -> str:
    """msgspec's "Expected `int` - at `$.source[0].baud`" as "source 1 baud: expected a whole number"."""
    problem, _, place = message.partition(" - at `$")
    place = re.sub(r"\[(\d+)\]", lambda index: f" {int(index[1]) + 1}", place).replace(".", " ").strip("` ")
    problem = problem.replace("Object missing required field", "missing key")
    if problem.startswith("Expected "):
        problem = re.sub(r"`([\w |]+)`", _name_types, problem.replace("Expected", "expected", 1))
    return f"{place}: {problem}" if place else problem


def _name_types(types: re.Match[str]) -> str:
    return " or ".join(_TYPE_WORDS.get(name, name) for name in types[1].split(" | ") if name != "null")
