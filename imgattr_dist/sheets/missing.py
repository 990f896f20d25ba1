"""Cells that say, in one way or another, that they have no value."""

import re

_PLACEHOLDER = re.compile(r"|n/a|n\.a\.?|nan|null|\((null|blank)\)|<na>|\\n", re.IGNORECASE)
# These come in every language: #N/A, #NV, #I/T, #DIV/0!, #WERT!, #NAME?. A hashtag has no such slash or ending.
_SPREADSHEET_ERROR = re.compile(
    r"#(\S+/\S+|\S+[!?]|#+|n[av]|yok|ref|value|num|getting_data|hiányzik)|err:\d+", re.IGNORECASE
)
_NO_CLASS = re.compile(r"na|[-\u2013\u2014.?]", re.IGNORECASE)


def is_missing_name(cell: str) -> bool:
    """For groups, controls and users, where `NA` may be North America."""
    return bool(_PLACEHOLDER.fullmatch(cell) or _SPREADSHEET_ERROR.fullmatch(cell))


def is_missing_class(cell: str) -> bool:
    """`none` is a class, as in none, minor, major."""
    return is_missing_name(cell) or _NO_CLASS.fullmatch(cell) is not None


def is_missing_number(cell: str) -> bool:
    """Among numbers, any word after `#` is an error."""
    return is_missing_class(cell) or re.fullmatch(r"none|#\D+", cell, re.IGNORECASE) is not None
