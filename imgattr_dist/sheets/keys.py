"""Which image a sheet's key means."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from urllib.parse import unquote, unquote_plus, urlsplit

import numpy as np

from imgattr_dist.arrays import Integers
from imgattr_dist.errors import InputError
from imgattr_dist.names import folded
from imgattr_dist.sheets.folders import Guess, settle
from imgattr_dist.sheets.sheet import LeftOut, Sheet, Texts

_URL = re.compile(r"[a-z][a-z0-9+.-]+://", re.IGNORECASE)
_NUMBER = re.compile(r"0*(\d+?)(\.0)?")
_ROUNDED_ID = re.compile(r"\d([.,]\d+)?E\+\d+", re.IGNORECASE)


@dataclass(frozen=True)
class Joined:
    """For each of the distinct `keys`, the positions of its `images`: none, one or, with a key pattern, several."""

    keys: Texts
    images: list[list[int]]
    left_out: list[LeftOut]

    def image_of_rows(self) -> Integers:
        """Each row's first image, or -1."""
        return np.array([found[0] if found else -1 for found in self.images])[self.keys.codes]


def join_keys(sheet: Sheet, column: str, images: Sequence[str], source: str = "", pattern: str | None = None) -> Joined:
    """Find each row's key among the table's `images`, which lie in the folder or prefix `source`."""
    keys = sheet.texts(column)
    named = [key for key in keys.distinct if key]
    found, guesses = (_by_pattern(named, images, pattern), {}) if pattern else _by_path(named, images)
    trusted, ignored = settle(guesses, found, images, source, sheet.name)
    found |= trusted
    unmatched = keys.each(lambda key: key not in found)
    rounded = unmatched & keys.each(_ROUNDED_ID.fullmatch)
    if rounded.any():
        row = int(rounded.argmax())
        raise sheet.error(row, f"the key {keys[row]} was rounded by a spreadsheet: format the column as text")
    ambiguous = {key: matches for key, matches in found.items() if len(matches) > 1 and not pattern}

    def rivals(row: int) -> str:
        return f": {keys[row]} could be {' or '.join(images[image] for image in ambiguous[keys[row]][:3])}"

    left_out = sheet.left_out("rows match no image", unmatched, lambda row: f": {keys[row] or '(empty)'}")
    left_out += sheet.left_out("rows have an ambiguous key", keys.each(ambiguous.__contains__), rivals)
    if len(found) == len(ambiguous):
        problems = f"{'. '.join(map(str, left_out))}. Images are named like {', '.join(images[:2])}"
        hint = "" if pattern else ". If a key stands for several images, give --key-pattern"
        raise InputError(f"no row of {sheet.name} names one image: {problems}{hint}")
    left_out += LeftOut.of("of the sheet's folders, which the table lacks (their rows were used without them)", ignored)
    return Joined(keys, [[] if key in ambiguous else found.get(key, []) for key in keys.distinct], left_out)


def drawn_keys(images: Sequence[str], pattern: str) -> list[tuple[int, str]]:
    """The position and key of each image that matches: the pattern's first group, or else the whole match."""
    expression = re.compile(pattern)
    drawn = ((position, expression.search(image)) for position, image in enumerate(images))
    return [(position, match[min(1, expression.groups)] or "") for position, match in drawn if match]


def _by_pattern(keys: list[str], images: Sequence[str], pattern: str) -> dict[str, list[int]]:
    names = drawn_keys(images, pattern)
    found: dict[str, list[int]] = {}
    for spell in _spellings(keys):
        index = _grouped((spell(name), position) for position, name in names)
        found |= {key: index[spell(key)] for key in keys if key not in found and spell(key) in index}
    return found


def _by_path(keys: list[str], images: Sequence[str]) -> tuple[dict[str, list[int]], dict[str, Guess]]:
    """The keys that fit images as they stand, and those that would without their leading folders."""
    position_of = {image: position for position, image in enumerate(images)}
    found = {key: [position_of[key]] for key in keys if key in position_of}
    prefixed: dict[str, Guess] = {}
    by_name: dict[str, Guess] = {}
    for spell in _spellings(keys):
        paths = {key: [parts_of(form, spell) for form in forms_of(key)] for key in keys if key not in found}
        if not paths:
            break
        whole, endings = _indexes(images, {parts[-1] for forms in paths.values() for parts in forms}, spell)
        for key, forms in paths.items():
            for parts in forms:
                tails = ["/".join(parts[start:]) for start in range(len(parts))]
                # A bare name may be any folder's; a path that is a whole image's is that image's.
                if matches := (len(parts) > 1 and whole.get(tails[0])) or endings.get(tails[0]):
                    found.setdefault(key, matches)
                for guesses, index in ((prefixed, whole), (by_name, endings)):
                    if start := next((start for start in range(1, len(parts)) if tails[start] in index), None):
                        guess = Guess(tuple(parts[:start]), len(parts) - start, index[tails[start]], _is_absolute(key))
                        guesses.setdefault(key, guess)
    # Names alone decide only where no folder in the sheet is the table's.
    folders_known = prefixed or any(len(parts_of(key, str)) > 1 for key in found)
    guesses = prefixed if folders_known else by_name
    return found, {key: guess for key, guess in guesses.items() if key not in found}


def _is_absolute(key: str) -> bool:
    return bool(_URL.match(key) or re.match(r"[/\\]|[A-Za-z]:", key))


def _indexes(
    images: Sequence[str], names: set[str], spell: Callable[[str], str]
) -> tuple[dict[str, list[int]], dict[str, list[int]]]:
    """Images with one of these names, by whole path and by every ending of it, with and without the extension."""
    whole, endings = [], []
    for position, image in enumerate(images):
        folder, _, name = image.rpartition("/")
        for last in {spell(name), spell(name.rpartition(".")[0] or name)} & names:
            parts = [*(parts_of(folder, spell) if folder else ()), last]
            whole.append(("/".join(parts), position))
            endings += [("/".join(parts[start:]), position) for start in range(len(parts))]
    return _grouped(whole), _grouped(endings)


def forms_of(key: str) -> Iterator[str]:
    """A key as it stands, and as what it may be an escaped form of."""
    yield key
    key = key.removeprefix("'")  # How spreadsheets, and our own files, mark text.
    yield key
    path = urlsplit(key.replace("[", "%5B").replace("]", "%5D")).path if _URL.match(key) else key
    yield from dict.fromkeys(form for form in (unquote(path), unquote_plus(path)) if form != key)


def parts_of(path: str, spell: Callable[[str], str]) -> list[str]:
    """A path's folders and name, between slashes of either kind, each as `spell` writes it. Never empty."""
    return [spell(part) for part in re.split(r"[/\\]", path) if part not in ("", ".")] or [""]


def as_number(text: str) -> str:
    """The loosest spelling, in which `007` is `7.0`."""
    name = folded(text)
    return match[1] if (match := _NUMBER.fullmatch(name)) else name


def _spellings(keys: list[str]) -> list[Callable[[str], str]]:
    """Ever looser ways to compare names."""
    # Where no key has leading zeros, a spreadsheet may have taken the IDs for numbers.
    zeros_kept = any(re.fullmatch(r"0\d+", key) for key in keys)
    all_numbers = sum(bool(re.fullmatch(r"\d+(\.0)?", key)) for key in keys) > len(keys) / 2
    return [str, folded, as_number] if all_numbers and not zeros_kept else [str, folded]


def _grouped(pairs: Iterable[tuple[str, int]]) -> dict[str, list[int]]:
    index: dict[str, list[int]] = {}
    for name, position in pairs:
        index.setdefault(name, []).append(position)
    return index
