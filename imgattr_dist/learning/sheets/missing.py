"""Cells that say, in one way or another, that they have no value."""

import re

# Spreadsheet errors come in every language: #N/A, #NV, #DIV/0!, #WERT!, #NAME?. A hashtag has no such ending.
_PLACEHOLDER = re.compile(
    r"|n/a|n\.a\.?|nan|null|<na>|\\n|#n/[abd]|#nv|#[^\W\d]+(/0)?[!?]|#¡\w+(/0)?!|#¿\w+\?|#{3,}", re.IGNORECASE
)
_NO_CLASS = re.compile(r"na|[-\u2013\u2014.?]", re.IGNORECASE)


def is_missing_name(cell: str) -> bool:
    """For groups, controls and users, where `NA` may be North America."""
    return _PLACEHOLDER.fullmatch(cell) is not None


def is_missing_class(cell: str) -> bool:
    """`none` is a class, as in none, minor, major."""
    return is_missing_name(cell) or _NO_CLASS.fullmatch(cell) is not None


def is_missing_number(cell: str) -> bool:
    return is_missing_class(cell) or cell.lower() == "none"
