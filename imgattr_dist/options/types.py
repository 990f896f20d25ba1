"""The types of options: how a value is checked, and how it is written on the command line."""

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple

from imgattr_dist.errors import InputError
from imgattr_dist.names import choices, name_list
from imgattr_dist.progress import Progress
from imgattr_dist.storage.objects import Location


@dataclass(frozen=True)
class Check:
    """A pydantic validator that does not load pydantic, which would double the time of `--help`."""

    function: Callable[..., Any]
    when: Literal["Before", "After", "Plain"] = "After"

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        import pydantic

        return getattr(pydantic, f"{self.when}Validator")(self.function).__get_pydantic_core_schema__(source, handler)


class Flag(NamedTuple):
    """How an option is written on the command line. A `name` without dashes makes it a positional argument."""

    metavar: str | None = None
    name: str | None = None
    repeated: bool = False
    optional: bool = False


# Marks an option that neither the command line nor a job file has.
PYTHON_ONLY = Flag(name="python only")


def at_least(least: int) -> Check:
    def check(number: int) -> int:
        if not least <= number < 2**31:
            raise ValueError(f"must be at least {least}" if number < least else "is too large")
        return number

    return Check(check)


@Check
def share(number: float) -> float:
    if not 0 <= number <= 1:
        raise ValueError("is a share from 0 to 1")
    return number


def folder_names(categories: Sequence[str]) -> list[str]:
    """Categories as folders below IMAGES: each once, and with no slash at its end."""
    names = list(dict.fromkeys(name.rstrip("/") for name in categories))
    for name in names:
        if {"", ".", ".."} & set(name.split("/")):
            raise InputError(f"{name!r} is not a category: give the name of a folder below IMAGES")
    return names


@Check
def endpoint(url: str) -> str:
    if not re.fullmatch(r"https?://[^\s@?#]+", url):
        raise ValueError("must be a URL such as https://HOST:9000, with no keys in it")
    return url


@Check
def _expression(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"is not a regular expression: {error}") from None
    return pattern


def one_of(what: str, *known: str) -> Check:
    """Accepts only the `known` names. `what` says in the message what they are names of."""

    def check(name: str) -> str:
        if name not in known:
            raise InputError(f"there is no {what} {name!r}; {choices(name, known)}")
        return name

    return Check(check)


def _location_or(other: str = "", is_other: Callable[[Any], bool] = lambda value: False) -> Check:
    """Accepts a location, and from Python also what `is_other`. `other` names that in the message."""

    def check(value: Any, info: Any) -> Any:
        if isinstance(value, str | os.PathLike):
            # A job file passes a function that finds a path beside the file.
            return info.context(value) if info.context else value
        if info.context or not is_other(value):
            also = "" if info.context else other
            raise ValueError(f"must be a path or an s3:// URL{also}, not {type(value).__name__}")
        return value

    return Check(check, "Plain")


def _is_table(value: Any) -> bool:
    return hasattr(value, "__arrow_c_stream__") or hasattr(value, "iloc")


def _is_images(value: Any) -> bool:
    # An open file would give its lines, and a table its column names.
    return isinstance(value, Iterable) and not isinstance(value, Mapping) and not {"read", "columns"} & {*dir(value)}


def _as_text(value: Any) -> Any:
    return value if isinstance(value, bool | list | dict) else str(value)


def _listed(value: Any) -> Any:
    if isinstance(value, str):
        return [value]
    if isinstance(value, Iterable) and not isinstance(value, Mapping):
        return list(value)
    return [] if value is None else value


def _split(value: Any) -> Any:
    return value.split(",") if isinstance(value, str) else _listed(value)


def _point(value: Any) -> Any:
    if not isinstance(numbers := _split(value), list) or len(numbers) != 2:
        raise ValueError(f"takes X,Y such as 0.5,0.25, not {value!r}")
    return numbers


def _by_family(value: Any) -> Any:
    """`["grid.size=4"]`, as the command line gives settings, to `{"grid": {"size": "4"}}`."""
    if not isinstance(value, list):
        return {} if value is None else value
    settings: dict[str, dict[str, str]] = {}
    for text in map(str, value):
        key, _, setting = text.partition("=")
        family, _, name = key.partition(".")
        if not (family and name and setting):
            raise ValueError(f"takes FAMILY.NAME=VALUE, not {text!r}")
        settings.setdefault(family, {})[name] = setting
    return settings


def _by_role(value: Any) -> Any:
    """`["image=photo"]`, as the command line gives columns, to `{"image": "photo"}`."""
    if not isinstance(value, list):
        return {} if value is None else value
    if wrong := [text for text in value if not re.fullmatch("[^=]+=.+", str(text))]:
        raise ValueError(f"takes ROLE=NAME, such as image=photo_url, not {wrong[0]!r}")
    return dict(text.split("=", 1) for text in value)


Place = Annotated[Location, _location_or()]
File = Annotated[Place, Flag("FILE")]
Rows = Annotated[Any, _location_or(", or a pandas or Arrow table", _is_table)]
Image = Annotated[Location | bytes, _location_or(", or a file's bytes", lambda value: isinstance(value, bytes))]
Images = Annotated[Image | Iterable[Image], _location_or(", a file's bytes, or a list of them", _is_images)]
Text = Annotated[str, Check(_as_text, "Before")]
ColumnName = Annotated[str, Flag("COLUMN")]
Pattern = Annotated[str, _expression, Flag("REGEX")]
Number = Annotated[int, Flag("N")]
Count = Annotated[Number, at_least(1)]
Seed = Annotated[Number, at_least(0)]
# One text with commas, or a list.
Names = Annotated[Sequence[str], Check(_split, "Before"), Check(name_list), Flag("A,B")]
Pair = Annotated[Sequence[str], Check(_split, "Before"), Check(name_list), Flag("WINNER,LOSER")]
# One text, or a list.
Several = Annotated[Sequence[str], Check(_listed, "Before")]
Categories = Annotated[Several, Flag("NAME", "--category", repeated=True)]
Point = Annotated[tuple[float, float], Check(_point, "Before")]
Settings = Annotated[
    Mapping[str, Mapping[str, Text]], Check(_by_family, "Before"), Flag("FAMILY.NAME=VALUE", "--set", repeated=True)
]
ManifestColumns = Annotated[
    Mapping[Annotated[str, one_of("role of a column", "image", "category", "etag", "size", "time")], str],
    Check(_by_role, "Before"),
    Flag("ROLE=NAME", "--manifest-column", repeated=True),
]
OnProgress = Annotated[Progress, PYTHON_ONLY]
