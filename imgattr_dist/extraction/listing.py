"""The objects below IMAGES, and the category of each."""

from collections.abc import Iterator, Sequence
from itertools import islice
from statistics import median

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from imgattr_dist.extraction.scratch import Scratch
from imgattr_dist.storage.objects import Blocked, Entry, ObjectRefused, Objects
from imgattr_dist.storage.parts import UNCATEGORISED

# `modified` is in Unix milliseconds, and `category` is a manifest's. `problem` says why an object cannot be read.
CREATE_LISTED = """
CREATE TABLE listed (image TEXT, token TEXT, bytes BIGINT, modified BIGINT, category TEXT, problem TEXT)
"""

# (at least this many top folders, at most this many files in the typical one) look like products.
_PRODUCT_SHAPES = ((20, 12), (300, 60), (10_000, float("inf")))
# More would live long enough to keep the garbage collector busy.
_ENTRIES_AT_ONCE = 1000
_ARCHIVED = "it is archived: restore it"


def category_of(image: str, depth: int) -> str:
    """Its first `depth` folders, or `UNCATEGORISED` if that leaves none."""
    return "/".join(image.split("/")[:-1][:depth]) or UNCATEGORISED


def folder_category(depth: int) -> str:
    """`category_of` the column `image`, in SQL."""
    folders = f"array_to_string(string_split(image, '/')[:-2][:{depth}], '/')"
    return f"coalesce(nullif({folders}, ''), '{UNCATEGORISED}')"


def guess_depth(scratch: Scratch) -> int:
    """1, or 0 where the top folders are so many and so small that each must be a product."""
    most = _PRODUCT_SHAPES[-1][0]
    sizes = scratch.column(f"SELECT count(*) FROM listed GROUP BY {folder_category(1)} LIMIT {most}")
    are_products = any(len(sizes) >= folders and median(sizes) <= files for folders, files in _PRODUCT_SHAPES)
    return 0 if are_products else 1


def list_images(
    scratch: Scratch, source: Objects, store_url: str = "", categories: Sequence[str] = (), depth: int = 1
) -> dict[str, str]:
    """Fill `listed` with every object, or those of some categories. A store that lies below IMAGES is left out.

    Gives the cause for each folder and link that could not be entered. Those are listed too.
    """
    blocked: dict[str, str] = {}
    if categories and depth:
        entries = _in_categories(source, categories, depth, blocked.__setitem__)
    else:
        entries = source.list(blocked=blocked.__setitem__)
    scratch.run(CREATE_LISTED)
    scratch.add("listed", _batches(entries, source))
    if blocked:
        problems = {"image": list(blocked), "token": [""] * len(blocked), "problem": list(blocked.values())}
        scratch.add("listed", [pa.table(problems)])
    leave_out_store(scratch, source.url, store_url)
    scratch.keep_one_row_an_image("listed", "modified DESC")
    return blocked


def listed_rows(scratch: Scratch) -> pa.Table:
    """All of them at once, for a command whose answer has a row for each."""
    rows = scratch.stream("SELECT image, bytes, category, problem FROM listed ORDER BY ALL")
    return rows.take(scratch.count("listed"))


def leave_out_store(scratch: Scratch, source_url: str, store_url: str) -> None:
    """Drop from `listed` the files of a store that lies below IMAGES."""
    if store_url.startswith(f"{source_url}/"):
        inside = f"{store_url.removeprefix(f'{source_url}/')}/"
        scratch.run("DELETE FROM listed WHERE starts_with(image, $inside)", inside=inside)


def list_hidden(scratch: Scratch, blocked: dict[str, str]) -> None:
    """Add the `stored` objects that lie behind something blocked, so that they do not pass for deleted."""
    if not blocked:
        return
    causes = {key.removesuffix("/"): cause for key, cause in blocked.items()}

    def cause_for(image: str) -> str | None:
        above = (image[:end] for end, char in enumerate(image) if char == "/")
        return None if image in blocked else next((causes[name] for name in above if name in causes), None)

    for rows in scratch.stream("SELECT image, token FROM stored").in_lots():
        problems = pa.array(map(cause_for, rows["image"].to_pylist()), pa.string())
        scratch.add("listed", [rows.append_column("problem", problems).filter(problems.is_valid())])


def _batches(entries: Iterator[Entry], source: Objects) -> Iterator[pa.Table]:
    archives_refuse = None
    while batch := list(islice(entries, _ENTRIES_AT_ONCE)):
        keys, tokens, sizes, times, archived = zip(*batch, strict=True)
        # Some stores give the name of an archive to a tier that can be read as usual.
        if archives_refuse is None and any(archived):
            archives_refuse = _is_refused(source, keys[archived.index(True)])
        columns = {
            "image": keys,
            "token": tokens,
            "bytes": sizes,
            "modified": np.array(np.multiply(times, 1e6).round(), np.int64) // 1000,
            "problem": pc.if_else(archived, pa.scalar(_ARCHIVED if archives_refuse else None, pa.string()), None),
        }
        yield pa.table(columns)


def _is_refused(source: Objects, key: str) -> bool:
    try:
        source.fetch(key, lambda head, size: False, witnesses=())
    except (ObjectRefused, FileNotFoundError) as error:
        return isinstance(error, ObjectRefused)
    return False


def _in_categories(source: Objects, categories: Sequence[str], depth: int, blocked: Blocked) -> Iterator[Entry]:
    for category in categories:
        if category == UNCATEGORISED:
            yield from source.list(recursive=False, blocked=blocked)
        # Folders below a category that is shallower than the depth are categories of their own.
        yield from source.list(category, recursive=category.count("/") + 1 == depth, blocked=blocked)
