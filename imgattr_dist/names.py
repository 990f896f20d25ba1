"""Names as users give them: in lists, and in whatever letter case or Unicode form."""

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


def choices(wrong: str, known: Iterable[str]) -> str:
    """The end of a message about a name that does not exist."""
    names = list(known)
    guess = difflib.get_close_matches(wrong, names, n=1)
    listed = ", ".join(names[:30]) + (", ..." if len(names) > 30 else "")
    return f"did you mean {guess[0]!r}? There are: {listed}" if guess else f"there are: {listed}"
