"""Joining freshly measured rows with stored ones, family by family, into a part."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from imgattr_dist.attributes.family import Family
from imgattr_dist.extraction.pieces import read_piece
from imgattr_dist.extraction.tasks import AssembleTask
from imgattr_dist.storage.commit import Part, StoredColumn, StoredFamily
from imgattr_dist.storage.locations import open_objects
from imgattr_dist.storage.objects import Objects
from imgattr_dist.storage.parts import (
    BASE_SCHEMA,
    KEPT,
    MODIFIED,
    NOT_AN_IMAGE,
    OK,
    checksum_of,
    conform,
    encode_part,
    from_column,
    is_kept,
    read_part,
    schema_of,
    to_column,
)
from imgattr_dist.storage.store import overlapped


def assemble_part(task: AssembleTask) -> Part:
    """Write one part of a new snapshot, and describe it for the commit."""
    families = task.versions.families()
    objects = open_objects(task.store)
    schema = schema_of(task.families)
    old = _old_rows(objects, task, schema.append(pa.field(MODIFIED, pa.int64())))
    if task.images is None:
        table = old.drop_columns(MODIFIED)
        modified = old[MODIFIED].to_pylist()
    else:
        fresh = pa.concat_tables([_fresh_rows(objects, task, schema), _failed_rows(task, schema)])
        table = _merged(task.images, fresh, _annotated(old.drop_columns(MODIFIED), task), task.families, task.stale)
        table = _with_column(table, "category", pa.repeat(task.category, len(table)).cast(pa.string()))
        table = with_derived(table, families, task.families)
        modified = task.modified
    key = f"{task.folder}/{task.file}"
    data = encode_part(table, modified)
    if not objects.create(key, data):  # This task has run before, on a machine that rounds otherwise.
        data = objects.read(key)
    statuses = table["status"].to_pylist()
    skipped = statuses.count(NOT_AN_IMAGE)
    rows = len(table) - skipped
    return Part(
        file=task.file,
        category=task.category,
        rows=rows,
        failed=rows - statuses.count(OK),
        skipped=skipped,
        kept=int(is_kept(table).sum()),
        checksum=checksum_of(data),
        page_checksums=True,
        mends=task.mends,
    )


def with_derived(table: pa.Table, families: Sequence[Family], stored: Sequence[StoredFamily]) -> pa.Table:
    """Fill in each derived family for the rows that lack it and have what it reads."""
    columns: dict[str, tuple[StoredColumn, ...]] = {family.name: family.columns for family in stored}
    filled = dict(zip(table.column_names, table.columns, strict=True))
    held = _families_held(table)
    for family in families:
        rows = np.flatnonzero([family.name not in names and names.issuperset(family.reads) for names in held])
        if family.derive and len(rows):
            sources = [column for name in family.reads for column in columns[name]]
            values = family.derive({c.name: from_column(filled[c.name].take(rows), c) for c in sources})
            # The new values go after the old column, and `order` puts each in its row.
            order = np.arange(len(table))
            order[rows] = len(table) + np.arange(len(rows))
            for column in columns[family.name]:
                both = [*filled[column.name].chunks, to_column(values[column.name], column)]
                filled[column.name] = pa.chunked_array(both).take(order)
            for row in rows:
                held[row].add(family.name)
    return pa.table(filled | {"families": _joined(held)}, schema=table.schema)


def _old_rows(objects: Objects, task: AssembleTask, schema: pa.Schema) -> pa.Table:
    outdated = {column.name for family in task.families if family.name in task.stale for column in family.columns}

    def read(key: str) -> pa.Table:
        table = read_part(objects, key, footer=True, checksum=task.old_parts[key])
        if task.images is not None:
            table = table.filter(pc.is_in(table["image"], pa.array(task.images, pa.string())))
        return conform(table.select([name for name in table.column_names if name not in outdated]), schema)

    return pa.concat_tables([schema.empty_table(), *overlapped(read, task.old_parts, 2)])


def _fresh_rows(objects: Objects, task: AssembleTask, schema: pa.Schema) -> pa.Table:
    def read(piece: str) -> pa.Table:
        table = read_piece(objects, piece)
        return conform(table.filter([task.fresh.get(image) == piece for image in table["image"].to_pylist()]), schema)

    return pa.concat_tables([schema.empty_table(), *overlapped(read, sorted(set(task.fresh.values())), 8)])


def _failed_rows(task: AssembleTask, schema: pa.Schema) -> pa.Table:
    rows = [{"image": image} | row._asdict() for image, row in task.failed.items() if row.token is not None]
    return conform(pa.Table.from_pylist(rows, schema=BASE_SCHEMA), schema)


def _annotated(old: pa.Table, task: AssembleTask) -> pa.Table:
    """Rows that stand in for a failed image say so, and misread ones lose their token, so that none is carried over."""
    if not (task.failed or task.misread):
        return old
    images, errors, tokens = (old[name].to_pylist() for name in ("image", "error", "token"))
    for row, image in enumerate(images):
        if failure := task.failed.get(image):
            errors[row] = f"{KEPT}{failure.status}: {failure.error}"
        if image in task.misread:
            tokens[row] = None
    old = _with_column(old, "error", pa.array(errors, pa.string()))
    return _with_column(old, "token", pa.array(tokens, pa.string()))


def _merged(
    images: list[str], fresh: pa.Table, old: pa.Table, families: Sequence[StoredFamily], stale: frozenset[str]
) -> pa.Table:
    """A row for each image. A family's values are the fresh ones, or else the old if those are still true."""
    both = pa.concat_tables([fresh, old])
    wanted = pa.array(images, pa.string())
    in_fresh, in_old = _positions(wanted, fresh, 0), _positions(wanted, old, len(fresh))
    newest = np.where(in_fresh >= 0, in_fresh, in_old)
    # A last element that position -1, "no such row", lands on.
    tokens = np.array([*both["token"].to_pylist(), None])
    held = [*_families_held(both), set()]
    base = both.select(BASE_SCHEMA.names).take(newest)
    still_true = (tokens[in_old] == tokens[newest]) & (np.array(base["status"].to_pylist()) == OK)

    columns = base.columns
    now_held: list[set[str]] = [set() for _ in images]
    for family in families:
        has = np.array([family.name in names for names in held])
        inputs_renewed = np.array([not names.isdisjoint(family.reads) for names in held])[in_fresh]
        carried = has[in_old] & still_true & ~inputs_renewed & (family.name not in stale)
        rows = np.where(has[in_fresh], in_fresh, np.where(carried, in_old, -1))
        columns += both.select([column.name for column in family.columns]).take(pa.array(rows, mask=rows < 0)).columns
        for row in np.flatnonzero(rows >= 0):
            now_held[row].add(family.name)
    return _with_column(pa.table(columns, schema=both.schema), "families", _joined(now_held))


def _positions(images: pa.Array, table: pa.Table, offset: int) -> NDArray[np.int64]:
    """Each image's row in `table` plus `offset`, or -1 if it has none."""
    return pc.add(pc.index_in(images, table["image"]), offset).fill_null(-1).to_numpy()


def _families_held(table: pa.Table) -> list[set[str]]:
    return [set(names.split(",")) if names else set() for names in table["families"].to_pylist()]


def _joined(held: list[set[str]]) -> pa.Array:
    return pa.array([",".join(sorted(names)) or None for names in held], pa.string())


def _with_column(table: pa.Table, name: str, values: pa.Array) -> pa.Table:
    return table.set_column(table.schema.get_field_index(name), name, values)
