"""`similar`: the images of a store that are most like an image, its clicked parts or a phrase."""

import hashlib
import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from imgattr_dist.attributes.concepts import phrase_vectors
from imgattr_dist.attributes.registry import Settings, build_families, overridden
from imgattr_dist.errors import InputError
from imgattr_dist.imaging.formats import MAX_BYTES
from imgattr_dist.learning.data.attributes import GRID, choose_families, is_measured
from imgattr_dist.learning.data.phrases import EMBEDDING, embedding_family
from imgattr_dist.learning.data.points import RANKS
from imgattr_dist.names import counted
from imgattr_dist.options import SimilarOptions
from imgattr_dist.options.fields import command
from imgattr_dist.options.types import Point
from imgattr_dist.search.matches import Match, best_matches, stored_row
from imgattr_dist.search.similarity import Similarity, closeness, cosine, intersection
from imgattr_dist.storage.commit import Commit, StoredFamily
from imgattr_dist.storage.locations import normalise, read_file, writing
from imgattr_dist.storage.objects import Location
from imgattr_dist.storage.parts import OK, from_column
from imgattr_dist.storage.store import Snapshot, Store

log = logging.getLogger(__name__)

_ATTRIBUTES = "attributes"


@dataclass(frozen=True)
class Found:
    """`by` is embedding, grid, attributes, clicks or text, and `searched` counts the images compared."""

    results: list[Match]
    by: str
    searched: int


@dataclass(frozen=True)
class _Query:
    """An image at `url`. `key` is its name in the table, and `row` its stored values if they are current."""

    url: str
    key: str | None = None
    row: pa.Table | None = None


@command(SimilarOptions)
def similar(options: SimilarOptions) -> Found:
    """Search a store by `image`, which is one of its keys or a file, or by `text`. `at` holds clicks, in order.

    >>> similar("store", "shoes/001.jpg", top=1).results
    [Match(image='shoes/014.jpg', score=0.93)]
    """
    _check_options(options)
    image, text, at = options.image, options.text, options.at
    snapshot = Store(options.store).current()
    url = None
    key = None
    if image is None:
        by = "text"
        family = embedding_family(snapshot.commit, "--text", options.settings)
        (vector,) = phrase_vectors(family, [text or ""])
        similarity = cosine(vector)
    else:
        best_held = next(filter(snapshot.commit.family, (EMBEDDING, GRID)), _ATTRIBUTES)
        by = "clicks" if at else options.by or best_held
        families = _families(snapshot.commit, by)
        query = _find(snapshot, image)
        key = query.key
        values = _values(snapshot, query, families, options.settings)
        url = None if query.row else query.url
        similarity = _similarity(snapshot, by, families, values, at, options.whole)
    results, searched = best_matches(snapshot, similarity, options.top, key)
    readable = sum(part.rows - part.failed for part in snapshot.commit.parts)
    lacking = readable - searched - bool(key)
    if lacking > 0:
        remedy = f"imgattr extract IMAGES STORE --families {','.join(similarity.families)}"
        log.warning("%s not searched: run `%s`", counted(lacking, "image was", "images were"), remedy)
    if options.page is not None:
        from imgattr_dist.report.similarity import matches_page

        with writing(options.page) as file:
            file.write(matches_page(snapshot, results, by, key or str(image or text), url, at))
    return Found(results, by, searched)


def _check_options(options: SimilarOptions) -> None:
    image, text, at, by = options.image, options.text, options.at, options.by
    outside = [point for point in at if not all(0 <= fraction <= 1 for fraction in point)]
    problems = {
        "give either an IMAGE or --text PHRASE": (image is None) == (text is None),
        "--at needs an IMAGE to click on": at and image is None,
        "--at takes fractions of width and height from 0 to 1, not pixels": outside,
        f"--at may be given {RANKS} times at most: later clicks would count for nothing": len(at) > RANKS,
        "--whole needs --at": options.whole and not at,
        "--at searches by the grid: leave out --by": at and by not in (None, GRID),
        "--text searches by the embedding: leave out --by": text is not None and by not in (None, EMBEDDING),
    }
    for problem, found in problems.items():
        if found:
            raise InputError(problem)


def _families(commit: Commit, by: str) -> list[StoredFamily]:
    name = GRID if by == "clicks" else by
    if by == _ATTRIBUTES:
        found = [family for family in choose_families(commit, []) if family.name != GRID]
    else:
        found = [family for family in commit.families if family.name == name]
    if not found:
        family = "pixel" if by == _ATTRIBUTES else name
        raise InputError(f"to search by {by}, first run `imgattr extract IMAGES STORE --families {family}`")
    return found


def _find(snapshot: Snapshot, image: Location) -> _Query:
    name = os.fspath(image)
    url = normalise(image)
    source = f"{snapshot.commit.source}/"
    if "://" not in name and not os.path.isabs(name) and (row := stored_row(snapshot, name)):
        return _Query(source + name, name, row)
    if "://" not in url and not os.path.exists(url):
        examples = [part for part in snapshot.commit.parts if part.rows][:1]
        names = snapshot.read(["image"], examples)["image"][:2].to_pylist()
        known = ", ".join(names)
        raise InputError(f"{name} is neither a file nor an image of the store, whose images are named like {known}")
    key = url.removeprefix(source)
    row = stored_row(snapshot, key) if url.startswith(source) else None
    if row is None:
        return _Query(url)
    content = read_file(url, MAX_BYTES, snapshot.commit.access)
    unchanged = row["content_hash"][0].as_py() == hashlib.sha256(content).hexdigest()
    return _Query(url, key, row if unchanged else None)


def _values(snapshot: Snapshot, query: _Query, stored: Sequence[StoredFamily], overrides: Settings) -> dict[str, Any]:
    """The query's stored values, or else measured ones."""
    if query.row and (status := query.row["status"][0].as_py()) != OK:
        raise InputError(f"{query.key} could not be read when the store was made: {status}")
    if query.row and is_measured(query.row, [family.name for family in stored])[0]:
        return {c.name: from_column(query.row[c.name], c)[0] for family in stored for c in family.columns}
    from imgattr_dist.extraction.unstored import values_of_file

    settings = overridden({family.name: family.settings for family in snapshot.commit.families}, overrides)
    families = build_families([family.name for family in stored], settings)
    versions = {family.name: family.version for family in families}
    for family in stored:
        if versions[family.name] != family.version:
            problem = f"the store has {family.name} {family.version}, and this installation {versions[family.name]}"
            raise InputError(f"{problem}: run `imgattr extract`, or search by an image of the store")
    return values_of_file(query.url, families, snapshot.commit.access_to(query.url))


def _similarity(
    snapshot: Snapshot,
    by: str,
    families: Sequence[StoredFamily],
    values: dict[str, Any],
    at: Sequence[Point],
    whole: bool,
) -> Similarity:
    if by == EMBEDDING:
        return cosine(values[EMBEDDING])
    if by == _ATTRIBUTES:
        return closeness(snapshot, families, values)
    return intersection(families[0], values, at, whole=whole or not at)
