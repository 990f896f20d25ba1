"""Text from the bytes of a file that a person saved."""


def text_of(data: bytes) -> str:
    """Unicode with a byte-order mark, else UTF-8, else the Windows code page."""
    from bs4 import UnicodeDammit  # Slow to import, and most commands read no text.

    return UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
