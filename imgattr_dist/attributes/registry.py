"""Families by name: the built-in ones, and those that installed packages add."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points

from imgattr_dist.attributes.family import Family
from imgattr_dist.errors import InputError

ENTRY_POINT_GROUP = "imgattr.families"

# Each is a module of this package with a function `family(**settings) -> Family`.
BUILT_IN = (
    "colour",
    "shape",
    "texture",
    "composition",
    "quality",
    "compression",
    "gist",
    "elements",
    "principles",
    "grid",
    "content",
    "embedding",
    "concepts",
    "style",
)
ALIASES = {
    "pixel": ("colour", "shape", "texture"),
    "default": ("colour", "shape", "texture", "composition", "quality", "content", "concepts"),
}

Settings = Mapping[str, Mapping[str, str]]


def family_names() -> list[str]:
    return [*BUILT_IN, *sorted(entry_points(group=ENTRY_POINT_GROUP).names - set(BUILT_IN))]


def expand_aliases(names: Iterable[str]) -> list[str]:
    """The names in order and once each, with an alias such as `default` replaced by its members."""
    return list(dict.fromkeys(member for name in names for member in ALIASES.get(name, (name,))))


def overridden(stored: Settings, overrides: Settings | None) -> Settings:
    """Settings that a table or a run remembers, with a user's laid over them one by one."""
    given = overrides or {}
    return {name: {**stored.get(name, {}), **given.get(name, {})} for name in (*stored, *given)}


def build_families(names: Iterable[str], settings: Settings | None = None) -> list[Family]:
    """The named families and those they read, each after what it reads.

    `settings` maps a family's name to its keyword arguments. A derived family's function also gets each family
    that it reads, as a keyword argument of that name.
    """
    built: dict[str, Family] = {}

    def build(name: str) -> Family:
        if name not in built:
            factory = _factory(name)
            parameters = inspect.signature(factory).parameters
            sources = [key for key, parameter in parameters.items() if parameter.annotation in (Family, "Family")]
            given = (settings or {}).get(name, {})
            known = [key for key in parameters if key not in sources]
            if unknown := sorted(set(given) - set(known)):
                raise InputError(f"family {name} has no setting {unknown[0]!r}; it has: {', '.join(known) or 'none'}")
            built[name] = factory(**{source: build(source) for source in sources}, **given)
        return built[name]

    for name in expand_aliases(names):
        build(name)
    return list(built.values())


@cache
def _factory(name: str) -> Callable[..., Family]:
    if name in BUILT_IN:
        return import_module(f"imgattr_dist.attributes.{name}").family
    for entry_point in entry_points(group=ENTRY_POINT_GROUP, name=name):
        return entry_point.load()
    raise InputError(f"there is no family {name!r}; choose from: {', '.join([*ALIASES, *family_names()])}")
