"""Text from the bytes of a file that a person saved."""

from bs4 import UnicodeDammit


def text_of(data: bytes) -> str:
    """Unicode with a byte-order mark, else UTF-8, else the Windows code page."""
    return UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
