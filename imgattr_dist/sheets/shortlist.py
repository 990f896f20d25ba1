"""The few images of a large table that a sheet's keys could mean, so that no list of them all is ever held."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import islice

from imgattr_dist.sheets.keys import as_number, drawn_keys, forms_of, parts_of
from imgattr_dist.storage.commit import Part
from imgattr_dist.storage.store import Snapshot

# Of the images that fit some key equally well. Two would show that it is ambiguous.
_RIVALS = 100
# Of those that no key names, for messages.
_EXAMPLES = 20

# Of one part's images, those to keep.
Choose = Callable[[list[str]], Iterable[str]]


def shortlist(snapshot: Snapshot, keys: Iterable[str], pattern: str | None = None) -> dict[str, Part]:
    """Images in order, each with its part. `join_keys` finds among these what it would find among all."""
    keys = set(filter(None, keys))
    if pattern:
        return _chosen(snapshot, _by_pattern(keys, pattern))
    found = _chosen(snapshot, keys.intersection)
    if inexact := keys - found.keys():
        found = dict(sorted((found | _chosen(snapshot, _by_ending(inexact))).items()))
    return found


def _chosen(snapshot: Snapshot, choose: Choose) -> dict[str, Part]:
    found: dict[str, Part] = {}
    examples: dict[str, Part] = {}
    for part, images in snapshot.names():
        found |= dict.fromkeys(choose(images), part)
        examples |= dict.fromkeys(islice((image for image in images if image not in found), _EXAMPLES), part)
        examples = dict(sorted(examples.items())[:_EXAMPLES])
    return dict(sorted((found | examples).items()))


def _by_pattern(keys: set[str], pattern: str) -> Choose:
    loose = set(map(as_number, keys))
    return lambda images: (images[place] for place, key in drawn_keys(images, pattern) if as_number(key) in loose)


def _by_ending(keys: set[str]) -> Choose:
    """Compares in the loosest spelling. Many images may be called `1.jpg`, so each counts by its longest fit."""
    paths = (parts_of(form, as_number) for key in keys for form in forms_of(key))
    endings = {"/".join(parts[start:]) for parts in paths for start in range(len(parts))}
    kept = Counter[tuple[str, bool]]()

    def choose(images: list[str]) -> Iterator[str]:
        for image in images:
            folder, _, name = image.rpartition("/")
            for last in {name, name.rpartition(".")[0] or name}:
                if (loose := as_number(last)) not in endings:
                    continue
                folders = parts_of(folder, str) if folder else []
                ending = last
                while folders and (loose := f"{as_number(folders[-1])}/{loose}") in endings:
                    ending = f"{folders.pop()}/{ending}"
                is_whole_path = not folders
                kept[ending, is_whole_path] += 1
                if kept[ending, is_whole_path] <= _RIVALS:
                    yield image

    return choose
