"""`attributes`: every column, described by its family."""

from typing import Any

from imgattr_dist.attributes.registry import build_families, expand_aliases, family_names
from imgattr_dist.options import AttributesOptions
from imgattr_dist.options.fields import command


@command(AttributesOptions)
def catalogue(options: AttributesOptions) -> list[dict[str, Any]]:
    """Each family with its version, settings and columns."""
    defaults = {family.name for family in build_families(["default"])}
    names = expand_aliases(options.families) or family_names()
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
