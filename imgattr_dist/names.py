"""Names as users give them, in whatever letter case or Unicode form, and as messages list and count them."""

import difflib
import unicodedata
from collections.abc import Iterable, Sequence


def name_list(names: str | Sequence[str] | None) -> list[str]:
    """`"a, b"` or `["a", "b"]`."""
    parts = names.split(",") if isinstance(names, str) else names or ()
    return list(dict.fromkeys(part.strip() for part in parts if part.strip()))


def folded(text: str) -> str:
    """Equal for texts that differ only in letter case, Unicode form or spacing."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def listed(names: Sequence[str], joint: str = "and") -> str:
    """As in "a, b and c"."""
    return f" {joint} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def counted(count: int, noun: str, plural: str = "") -> str:
    """As in "1 image" and "1,200 images"."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def first_few(names: Sequence[str], most: int) -> str:
    """As in "a, b, ...", where the dots stand for any beyond the first `most`."""
    return ", ".join(names[:most]) + (", ..." if len(names) > most else "")


def choices(wrong: str, known: Iterable[str]) -> str:
    """The end of a message about a name that does not exist."""
    names = list(known)
    guess = difflib.get_close_matches(wrong, names, n=1)
    shown = first_few(names, 30)
    return f"did you mean {guess[0]!r}? There are: {shown}" if guess else f"there are: {shown}"
