"""Text from the bytes of a file that a person saved."""

import logging


def text_of(data: bytes) -> str:
    """Unicode with a byte-order mark, else UTF-8, else the Windows code page."""
    from bs4 import UnicodeDammit  # Slow to import, and most commands read no text.

    # It warns of an empty or binary file without naming it. Callers refuse those in their own words.
    logger = logging.getLogger(UnicodeDammit.__module__)
    logger.addFilter(_is_error)
    try:
        return UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    finally:
        logger.removeFilter(_is_error)


def _is_error(record: logging.LogRecord) -> bool:
    return record.levelno >= logging.ERROR
