"""Stores made from numbers alone, for tests and benchmarks of everything after extraction."""

import hashlib

import numpy as np
import pyarrow as pa

from imgattr_dist.attributes.registry import build_families
from imgattr_dist.extraction.layout import PART_ROWS
from imgattr_dist.extraction.listing import category_of
from imgattr_dist.extraction.tasks import describe
from imgattr_dist.imaging.decode import RECIPE
from imgattr_dist.sheets.writer import csv_bytes
from imgattr_dist.storage.commit import Commit, Part, StoredColumn, StoredFamily
from imgattr_dist.storage.locations import open_objects
from imgattr_dist.storage.parts import conform, encode_part, partition_of, schema_of, to_column
from imgattr_dist.storage.store import Store, new_folder, now
from tests.support.data import blotches, encoded


def image_names(count, categories=None):
    return [f"{'all' if categories is None else categories[row]}/{row:07d}.jpg" for row in range(count)]


def made_store(path, values=None, *, images=None, categories=None, real=None, pictures=None):
    """Commit a table and return its image names.

    `values` (rows, n) become the columns x0, x1, ... of a family `made`. `real` maps the names of real families to
    their (rows, columns) values, or for `embedding` its vectors, or for `quality` both side by side. Either may be a
    function of a row range instead, so that a large table is never in memory; then `images` must be given.
    With `pictures`, a location, each image gets a small file there.
    """
    blocks = ({} if values is None else {"made": values}) | (real or {})
    images = images or image_names(len(next(iter(blocks.values()))), categories)

    hashes = _drawn(images, pictures) if pictures else {}

    def block(name, rows):
        return blocks[name](rows) if callable(blocks[name]) else blocks[name][rows]

    families = [describe(family) for family in build_families(real or {}) if family.name in blocks]
    if values is not None:
        names = [f"x{column}" for column in range(block("made", np.arange(1)).shape[1])]
        columns = tuple(StoredColumn(name=name, label=name, description="Made up.", unit="none") for name in names)
        families.insert(0, StoredFamily(name="made", version="1", columns=columns))

    store, parts = Store(path), []
    number = max(store.numbers(), default=0) + 1
    folder, category_by_row = new_folder(number), np.array([category_of(image, 1) for image in images])
    for category in np.unique(category_by_row).tolist():
        members = np.flatnonzero(category_by_row == category)
        for rows in np.array_split(members, -(-len(members) // PART_ROWS)):
            table = {"image": [images[row] for row in rows]}
            table["content_hash"] = [hashes.get(row, f"{row + 1:064x}") for row in rows]
            same = {"category": category, "status": "ok", "token": "0", "families": ",".join(sorted(blocks))}
            same |= {"width": 500, "height": 400, "bytes": 50_000}
            table |= {name: [value] * len(rows) for name, value in same.items()}
            for family in families:
                found = block(family.name, rows)
                table |= {
                    c.name: to_column(found[:, i:] if c.length else found[:, i], c)
                    for i, c in enumerate(family.columns)
                }
            file = f"{partition_of(category)}/{len(parts)}.parquet"
            store.objects.write(f"{folder}/{file}", encode_part(conform(pa.table(table), schema_of(families))))
            parts.append(Part(file=file, category=category, rows=len(rows), failed=0, skipped=0))
    facts = {"number": number, "parent": None, "created": now(), "writer": "test", "folder": folder, "recipe": RECIPE}
    source = str(pictures or f"{store.url}-images")
    store.publish(Commit(**facts, source=source, category_depth=1, families=families, parts=parts))
    return images


def _drawn(images, location):
    objects, hashes = open_objects(str(location)), {}
    for row, image in enumerate(images):
        objects.write(image, content := encoded(blotches(row), "JPEG"))
        hashes[row] = hashlib.sha256(content).hexdigest()
    return hashes


def write_sheet(path, **columns):
    path.write_bytes(csv_bytes([list(columns), *zip(*columns.values(), strict=True)]))
    return path
