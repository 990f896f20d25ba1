"""When a key's leading folders may be ignored. `dogs/1.jpg` must never label `cats/1.jpg`."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from imgattr_dist.errors import InputError
from imgattr_dist.names import folded

Folder = tuple[str, ...]

# Up to this share, keys that claim another folder's image are stray rows. Beyond it, folders tell images apart.
_STRAY_SHARE = 0.1
_NEARLY_ALL = 0.9


class Guess(NamedTuple):
    """A key that fits `images` by its last `matched` parts, once the `ignored` folders before them are left out."""

    ignored: Folder
    matched: int
    images: list[int]
    absolute: bool


def settle(
    guesses: Mapping[str, Guess], found: Mapping[str, list[int]], images: Sequence[str], source: str, sheet: str
) -> tuple[dict[str, list[int]], list[str]]:
    """The images of the guesses that can be trusted, and those of their ignored folders that are not IMAGES itself.

    `found` are the keys that needed no guess, and `source` is where the table's `images` lie.
    """
    path = tuple(source.split("/"))
    home = _names_of_source({guess.ignored for guess in guesses.values()}, path)
    certain = {key: guess for key, guess in guesses.items() if guess.ignored in home}
    taken = {matches[0] for matches in found.values()}

    def is_another_image(guess: Guess) -> bool:
        claimed_by_exact_key = guess.images[0] in taken and not guess.absolute
        return claimed_by_exact_key or any(_is_beside(guess.ignored, folder) for folder in home)

    foreign = {key: guess for key, guess in guesses.items() if key not in certain and not is_another_image(guess)}
    _refuse_categories(certain | foreign, images, path, sheet)
    contested = _contested(foreign, certain)
    if len(contested) > _STRAY_SHARE * len(certain | foreign):
        key, guess = next(iter(contested.items()))
        example = f"{key} would label {images[guess.images[0]]}, and so would a key from another folder"
        raise _refusal(sheet, contested.values(), example)
    trusted = {key: guess for key, guess in (certain | foreign).items() if key not in contested}
    unknown = [folder for folder in _ignored(trusted.values()) if _common_ending(folder, path) < len(folder)]
    return {key: guess.images for key, guess in trusted.items()}, _names(unknown)


def _names_of_source(folders: set[Folder], path: Folder) -> set[Folder]:
    """The folders that stand for IMAGES: each that its `path` ends in, and the one that ends most like it."""
    shared = {folder: _common_ending(folder, path) for folder in folders}
    most = max(shared.values(), default=0)
    nearest = [folder for folder in folders if shared[folder] == most]
    endings = {folder for folder in folders if shared[folder] == len(folder)}
    return endings | set(nearest if most and len(nearest) == 1 else ())


def _is_beside(folder: Folder, home: Folder) -> bool:
    """As `dogs` and `dogs/old` are beside `cats`, and `dogs/images` is beside `cats/images`."""
    if len(folder) < len(home):
        return False
    return sum(one != other for one, other in zip(folder, home, strict=False)) <= 1


def _refuse_categories(guesses: Mapping[str, Guess], images: Sequence[str], path: Folder, sheet: str) -> None:
    # These keys have other folders in place of the table's own.
    doubtful = {key: guess for key, guess in guesses.items() if images[guess.images[0]].count("/") >= guess.matched}
    if not _line_up(list(doubtful.values()), images):
        siblings = {folder for folder in _ignored(guesses.values()) if _is_sibling(folder, path)}
        doubtful = {key: guess for key, guess in guesses.items() if guess.matched == 1 and guess.ignored in siblings}
    if doubtful:
        key, guess = next(iter(doubtful.items()))
        raise _refusal(sheet, doubtful.values(), f"{key} has the name of {images[guess.images[0]]}, not its folder")


def _is_sibling(folder: Folder, path: Folder) -> bool:
    """Whether it is IMAGES with one name changed below a common parent: `/photos/dogs` for `/photos/cats`."""
    below = _common_ending(folder, path) + 1
    return _common_ending(folder[:-below], path[:-below]) > 0


def _common_ending(first: Folder, second: Folder) -> int:
    alike = [folded(one) == folded(other) for one, other in zip(first[::-1], second[::-1], strict=False)]
    return [*alike, False].index(False)


def _line_up(guesses: list[Guess], images: Sequence[str]) -> bool:
    """Whether the keys' folders could be categories, as they cannot if they cut across the table's folders."""
    held: dict[Folder, Counter[str]] = defaultdict(Counter)
    for guess in guesses:
        if len(guess.images) == 1:
            held[guess.ignored][images[guess.images[0]].rsplit("/", guess.matched)[0]] += 1
    # Several short paths look just like the table's own, however they cut.
    if len(held) > 1 and not all(guess.absolute for guess in guesses):
        return True
    # A folder for each image, as on some CDNs, lines up with nothing.
    shared = [counts for counts in held.values() if counts.total() > 1 or len(held) == 1]
    lined_up = sum(counts.total() for counts in shared if max(counts.values()) >= _NEARLY_ALL * counts.total())
    return 2 * lined_up > sum(counts.total() for counts in held.values())


def _contested(foreign: Mapping[str, Guess], certain: Mapping[str, Guess]) -> dict[str, Guess]:
    """The foreign keys whose image is also claimed from another folder."""
    claims: dict[int, set[Folder]] = defaultdict(set)
    for guess in [*foreign.values(), *certain.values()]:
        claims[guess.images[0]].add(guess.ignored)
    return {key: guess for key, guess in foreign.items() if len(guess.images) == 1 and len(claims[guess.images[0]]) > 1}


def _ignored(guesses: Iterable[Guess]) -> list[Folder]:
    return list(dict.fromkeys(guess.ignored for guess in guesses))


def _names(folders: Iterable[Folder]) -> list[str]:
    # A URL's scheme and host are no folders.
    paths = (folder[2:] if len(folder[0]) > 2 and folder[0].endswith(":") else folder for folder in folders)
    return list(dict.fromkeys("/".join(path) + "/" for path in paths if path))


def _refusal(sheet: str, guesses: Iterable[Guess], example: str) -> InputError:
    folders = _names(_ignored(guesses))
    named = ", ".join(folders[:5]) + (", ..." if folders[5:] else "")
    return InputError(
        f"{sheet} has folders that the table lacks, and they could be categories ({named}): {example}. "
        "If these are the table's images, give their paths below IMAGES, or their file names alone"
    )
