"""The category and the set of each image to be scored: from a sheet, from its path, or from the run."""

import logging
from collections.abc import Mapping
from typing import NamedTuple

import pyarrow as pa

from imgattr_dist.errors import InputError
from imgattr_dist.extraction.listing import category_of
from imgattr_dist.learning.data.control_columns import Levels
from imgattr_dist.learning.data.label_columns import CATEGORY
from imgattr_dist.names import first_few
from imgattr_dist.options import ScoringOptions
from imgattr_dist.runs.model import Model
from imgattr_dist.sheets.keys import drawn_keys, join_keys
from imgattr_dist.sheets.reader import read_sheet
from imgattr_dist.sheets.sheet import LeftOut, Sheet, warn_of
from imgattr_dist.sheets.shortlist import shortlist
from imgattr_dist.storage.parts import UNCATEGORISED
from imgattr_dist.workflows.scoring_inputs import Images

log = logging.getLogger(__name__)


class SheetFacts(NamedTuple):
    """What a sheet says of the images: their `categories`, and the (set, image) pairs of their `memberships`."""

    categories: dict[str, str]
    memberships: list[tuple[str, str]]


def read_sheet_of(options: ScoringOptions, sets: str | None) -> Sheet:
    """`--sheet`. `sets` names its column of those; without that, it must have categories."""
    categories = options.category_column or CATEGORY
    required = [options.key]
    if sets:
        required.append(sets)
    if options.category_column or not sets:
        required.append(categories)
    return read_sheet(options.sheet, required, [categories])


def read_facts(options: ScoringOptions, images: Images, sets: str | None = None) -> SheetFacts:
    """From `--sheet`, if there is one, and else from the manifest. `sets` names the sheet's column of those."""
    if options.sheet is None:
        return SheetFacts(dict(images.categories), [])
    sheet = read_sheet_of(options, sets)
    column = options.category_column or CATEGORY
    keys = sheet.texts(options.key).distinct
    names = list(shortlist(images.snapshot, keys)) if images.snapshot else images.names()
    joined = join_keys(sheet, options.key, names, images.source)
    rows = joined.image_of_rows()
    left_out = list(joined.left_out)

    def pairs(of: str) -> list[tuple[str, str]]:
        levels = Levels.of(sheet.texts(of))
        known = (rows >= 0) & (levels.codes >= 0)
        if of == sets:
            left_out.extend(sheet.left_out(f"rows have no {of}", (rows >= 0) & ~known))
        distinct = dict.fromkeys(zip(levels.codes[known].tolist(), rows[known].tolist(), strict=True))
        return [(levels.names[code], names[image]) for code, image in distinct]

    categories = {image: name for name, image in pairs(column)} if sheet.has(column) else {}
    facts = SheetFacts({**images.categories, **categories}, pairs(sets) if sets else [])
    warn_of(left_out)
    return facts


def keys_of_images(images: list[str], pattern: str) -> dict[str, str]:
    """What `--key-pattern` draws from each image that it matches."""
    keys = {images[position]: key for position, key in drawn_keys(images, pattern) if key}
    if images and not keys:
        raise InputError(f"--key-pattern matches no image; they are named like {', '.join(images[:2])}")
    unmatched = [image for image in images if image not in keys]
    subject = "file does" if len(unmatched) == 1 else "files do"
    for item in LeftOut.of(f"{subject} not match --key-pattern", unmatched):
        log.warning("%s", item)
    return keys


def categorised(model: Model, rows: pa.Table, source: str, given: Mapping[str, str] | str | None = None) -> pa.Table:
    """The rows with the `category` that the model should take each for. `given` is by image, or one for all."""
    images = rows["image"].to_pylist()
    known = model.pipeline.categories
    # A file that was named on its own has no IMAGES for its folders to lie below.
    names = [
        own or (category_of(image, model.card.category_depth) if source else UNCATEGORISED)
        for own, image in zip(_cells(rows, "category"), images, strict=True)
    ]
    if known:
        # What lies above IMAGES, such as /home, says nothing of an image.
        folders = (
            [source.rpartition("/")[2], *image.split("/")[:-1]] if source else image.split("/")[-2:-1]
            for image in images
        )
        names = known.of_images(_cells(rows, "content_hash"), folders, names)
    said = [given] * len(rows) if not isinstance(given, Mapping) else [given.get(image) for image in images]
    names = [(known and known.spelled(own)) or own or name for own, name in zip(said, names, strict=True)]
    rest = rows.drop_columns(["category"] if "category" in rows.column_names else [])
    return rest.append_column("category", pa.array(names, pa.string()))


def _cells(rows: pa.Table, column: str) -> list[str | None]:
    return rows[column].to_pylist() if column in rows.column_names else [None] * len(rows)


def warn_of_unknown_categories(model: Model, categories: pa.ChunkedArray) -> None:
    """Only where the lack of a known category can change the order of the images."""
    known = model.pipeline.categories
    if not known:
        return
    counts = {one["values"]: one["counts"] for one in categories.value_counts().to_pylist()}
    unknown = sum(count for name, count in counts.items() if not known.spelled(name))
    # A category's level matters only beside images that have another.
    is_mixed = unknown < len(categories) and model.pipeline.uses_categories
    if unknown and (is_mixed or model.pipeline.ranks_by_category):
        names = first_few(known.names, 5)
        count = "an image is" if unknown == 1 else f"{unknown:,} images are"
        problem = f"{count} in none of this run's categories ({names})"
        log.warning("%s, so the model that all categories share is used; --category names one", problem)
