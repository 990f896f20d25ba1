"""The objects below IMAGES, and the category of each."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from statistics import median

import pyarrow as pa

from imgattr_dist.errors import InputError
from imgattr_dist.storage.objects import Blocked, Entry, Objects
from imgattr_dist.storage.parts import UNCATEGORISED

LISTING_SCHEMA = pa.schema([("image", pa.string()), ("token", pa.string()), ("bytes", pa.int64())])

# The driver plans in memory, at about a gigabyte a million objects, and an Arrow column holds 2 GiB of text.
MAX_OBJECTS, _MAX_LISTING_BYTES = 20_000_000, 2**31

# (at least this many top folders, at most this many files in the typical one) look like products.
_PRODUCT_SHAPES = ((20, 12), (300, 60), (10_000, float("inf")))


@dataclass(frozen=True)
class Listing:
    """`blocked` maps the folders and links that could not be entered to the cause. They are among the `objects`."""

    objects: pa.Table
    blocked: dict[str, str]

    def with_hidden(self, stored: pa.Table) -> tuple[pa.Table, dict[str, str]]:
        """The objects, with the `stored` ones that lie behind something blocked; and the cause for all of those."""
        if not self.blocked:
            return self.objects, {}
        causes = {key.removesuffix("/"): cause for key, cause in self.blocked.items()}
        hidden, rows = {}, []
        for row, image in enumerate(stored["image"].to_pylist()):
            above = (image[:end] for end, char in enumerate(image) if char == "/")
            if image not in self.blocked and (folder := next((name for name in above if name in causes), None)):
                hidden[image] = causes[folder]
                rows.append(row)
        behind = stored.select(["image", "token"]).take(pa.array(rows, pa.int64()))
        objects = pa.concat_tables([self.objects, behind.append_column("bytes", pa.repeat(0, len(behind)))])
        return objects.sort_by("image"), hidden | self.blocked


def category_of(image: str, depth: int) -> str:
    return "/".join(image.split("/")[:-1][:depth]) or UNCATEGORISED


def categories_of(images: pa.ChunkedArray, depth: int) -> pa.ChunkedArray:
    chunks = (images.slice(start, 2**16).to_pylist() for start in range(0, len(images), 2**16))
    return pa.chunked_array([[category_of(image, depth) for image in chunk] for chunk in chunks], pa.string())


def guess_depth(images: pa.ChunkedArray) -> int:
    """1, or 0 where the top folders are so many and so small that each must be a product."""
    sizes = Counter(categories_of(images, 1).to_pylist()).values()
    return int(not any(len(sizes) >= folders and median(sizes) <= files for folders, files in _PRODUCT_SHAPES))


def list_images(source: Objects, store_url: str = "", categories: Sequence[str] = (), depth: int = 1) -> Listing:
    """Every object, or those of some categories, sorted by key. A store that lies below IMAGES is left out."""
    blocked: dict[str, str] = {}

    def everything() -> Iterator[Entry]:
        if categories and depth:
            yield from _in_categories(source, categories, depth, blocked.__setitem__)
        else:
            yield from source.list(blocked=blocked.__setitem__)
        yield from (Entry(key, "", 0, 0) for key in blocked)

    entries = everything()
    if store_url.startswith(f"{source.url}/"):
        inside = f"{store_url.removeprefix(f'{source.url}/')}/"
        entries = (entry for entry in entries if not entry.key.startswith(inside))
    batches = []
    while batch := list(islice(entries, 2**16)):
        batches.append(pa.record_batch([list(column) for column in zip(*batch, strict=True)][:3], LISTING_SCHEMA.names))
        if sum(map(len, batches)) > MAX_OBJECTS or sum(done.nbytes for done in batches) > _MAX_LISTING_BYTES:
            limit = f"{MAX_OBJECTS:,} objects and 2 GiB of keys"
            raise InputError(f"one run can list {limit}, and {source.url} has more: run it by --category")
    listing = pa.Table.from_batches(batches, LISTING_SCHEMA)
    return Listing(listing.sort_by("image"), blocked)


def _in_categories(source: Objects, categories: Sequence[str], depth: int, blocked: Blocked) -> Iterator[Entry]:
    for category in categories:
        if category == UNCATEGORISED:
            yield from source.list(recursive=False, blocked=blocked)
        # Folders below a category that is shallower than the depth are categories of their own.
        yield from source.list(category, recursive=category.count("/") + 1 == depth, blocked=blocked)
