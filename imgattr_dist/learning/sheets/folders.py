"""When a key's leading folders may be ignored. `dogs/1.jpg` must never label `cats/1.jpg`."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from imgattr_dist.errors import InputError
from imgattr_dist.names import folded

Folder = tuple[str, ...]

# Up to this share, keys that claim another folder's image are stray rows. Beyond it, folders tell images apart.
_STRAY_SHARE = 0.1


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
    home = _names_of_source({guess.ignored for guess in guesses.values()}, source)
    parents, taken = {folder[:-1] for folder in home}, {matches[0] for matches in found.values()}

    def is_elsewhere(guess: Guess) -> bool:
        beside_source = any(guess.ignored[:depth] in parents for depth in range(len(guess.ignored)))
        return beside_source or (guess.images[0] in taken and not guess.absolute)

    certain = {key: guess for key, guess in guesses.items() if guess.ignored in home}
    foreign = {key: guess for key, guess in guesses.items() if key not in certain and not is_elsewhere(guess)}

    replacing = {key: guess for key, guess in foreign.items() if images[guess.images[0]].count("/") >= guess.matched}
    if _could_be_categories(list(replacing.values()), images):
        key, guess = next(iter(replacing.items()))
        raise _refusal(sheet, replacing.values(), f"{key} has the name of {images[guess.images[0]]}, not its folder")
    contested = _contested(foreign, certain)
    if len(contested) > _STRAY_SHARE * len(certain | foreign):
        key, guess = next(iter(contested.items()))
        example = f"{key} would label {images[guess.images[0]]}, and so would a key from another folder"
        raise _refusal(sheet, contested.values(), example)
    foreign = {key: guess for key, guess in foreign.items() if key not in contested}
    return {key: guess.images for key, guess in (certain | foreign).items()}, _folders_of(foreign.values())


def _names_of_source(folders: set[Folder], source: str) -> set[Folder]:
    """The folders that are IMAGES: each that its path ends in, and the one that ends most like it."""
    path = tuple(source.split("/"))
    shared = {folder: _common_ending(folder, path) for folder in folders}
    most = max(shared.values(), default=0)
    nearest = [folder for folder in folders if shared[folder] == most]
    endings = {folder for folder in folders if shared[folder] == len(folder)}
    return endings | set(nearest if most and len(nearest) == 1 else ())


def _common_ending(first: Folder, second: Folder) -> int:
    alike = [folded(one) == folded(other) for one, other in zip(first[::-1], second[::-1], strict=False)]
    return [*alike, False].index(False)


def _could_be_categories(guesses: list[Guess], images: Sequence[str]) -> bool:
    """For keys that have other folders in place of the table's own.

    They are harmless where they cut across the table's folders, as one flat export or a CDN's dated folders do.
    """
    held: dict[Folder, list[str]] = defaultdict(list)
    for guess in guesses:
        if len(guess.images) == 1:
            held[guess.ignored].append(images[guess.images[0]].rsplit("/", guess.matched)[0])
    if len(held) > 1 and not all(guess.absolute for guess in guesses):
        return True
    alone = sum(len(folders) == 1 for folders in held.values()) if len(held) > 1 else 0
    mixed = sum(len(folders) for folders in held.values() if len(set(folders)) > 1)
    return 2 * (alone + mixed) < sum(map(len, held.values()))


def _contested(foreign: Mapping[str, Guess], certain: Mapping[str, Guess]) -> dict[str, Guess]:
    """The foreign keys whose image is also claimed from another folder."""
    claims: dict[int, set[Folder]] = defaultdict(set)
    for guess in [*foreign.values(), *certain.values()]:
        claims[guess.images[0]].add(guess.ignored)
    return {key: guess for key, guess in foreign.items() if len(guess.images) == 1 and len(claims[guess.images[0]]) > 1}


def _folders_of(guesses: Iterable[Guess]) -> list[str]:
    folders = dict.fromkeys(guess.ignored for guess in guesses)
    # A URL's scheme and host are no folders.
    paths = (folder[2:] if len(folder[0]) > 2 and folder[0].endswith(":") else folder for folder in folders)
    return list(dict.fromkeys("/".join(path) + "/" for path in paths if path))


def _refusal(sheet: str, guesses: Iterable[Guess], example: str) -> InputError:
    folders = _folders_of(guesses)
    named = ", ".join(folders[:5]) + (", ..." if folders[5:] else "")
    return InputError(
        f"{sheet} has folders that the table lacks, and they could be categories ({named}): {example}. "
        "If these are the table's images, give their paths below IMAGES, or their file names alone"
    )
