"""`attributes`: every column, described by its family."""

from collections.abc import Sequence
from typing import Any

from imgattr_dist.attributes.registry import build_families, expand_aliases, family_names
from imgattr_dist.names import name_list


def catalogue(families: str | Sequence[str] | None = None) -> list[dict[str, Any]]:
    defaults = {family.name for family in build_families(["default"])}
    names = expand_aliases(name_list(families)) or family_names()
    return [
        {
            "name": family.name,
            "version": family.version,
            "default": family.name in defaults,
            "description": family.description,
            "settings": dict(family.settings),
            "columns": [vars(column) for column in family.columns],
        }
        for family in build_families(names)
        if family.name in names
    ]
