"""A file that may be larger than memory, as batches of text columns: Parquet, ORC, or CSV that may be gzipped."""

import csv
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv
import pyarrow.parquet as pq

from imgattr_dist.errors import InputError
from imgattr_dist.sheets.grids import SEPARATORS, count_lines
from imgattr_dist.sheets.reader import read_sheet
from imgattr_dist.sheets.sheet import is_stored_time, no_such_columns, places_of

# Up to this size, a person may have saved it, and it is read as any sheet is.
_SHEET_BYTES = 2**26
_BATCH_ROWS = 2**17

# For each column of the result, the names that it may have in the file, best first. The first column is needed.
Wanted = Mapping[str, Sequence[str]]


class Batch(NamedTuple):
    """`names` are the file's own, for the wanted columns that it has."""

    rows: pa.Table
    names: dict[str, str]


def read_batches(path: str, name: str, wanted: Wanted, header: Sequence[str] | None = None) -> Iterator[Batch]:
    """A column that the file lacks is null, as is an empty cell. Stored times become Unix milliseconds.

    `name` stands for the file in messages. `header` is that of a CSV file which has none.
    """
    try:
        for batch in _batches(path, name, wanted, header):
            names = _names(batch.schema.names, wanted, name)
            cells = {own: _as_text(batch[column], f"{name}: column {column!r}") for own, column in names.items()}
            yield Batch(pa.table({own: cells.get(own, pa.nulls(len(batch), pa.string())) for own in wanted}), names)
    except MemoryError:
        raise
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{name} cannot be read: {str(error)[:300]}") from None


def _batches(path: str, name: str, wanted: Wanted, header: Sequence[str] | None) -> Iterator[pa.RecordBatch | pa.Table]:
    with open(path, "rb") as file:
        start = file.read(4)
    if start == b"PAR1":
        parquet = pq.ParquetFile(path, buffer_size=2**20, pre_buffer=False)
        return parquet.iter_batches(_BATCH_ROWS, columns=_to_read(parquet.schema_arrow.names, wanted, name))
    if start.startswith(b"ORC"):
        from pyarrow.orc import ORCFile

        orc = ORCFile(path)
        return (orc.read_stripe(stripe, _to_read(orc.schema.names, wanted, name)) for stripe in range(orc.nstripes))
    compression = "gzip" if start.startswith(b"\x1f\x8b") else None
    with pa.input_stream(path, compression=compression) as stream:
        text = stream.read(1 if header else _SHEET_BYTES)
    if not text.strip():
        return iter(())
    if header or len(text) == _SHEET_BYTES:
        return _large_csv(pa.input_stream(path, compression=compression), text, name, wanted, header)
    return _sheet(text, name, wanted)


def _sheet(data: bytes, name: str, wanted: Wanted) -> Iterator[pa.Table]:
    if count_lines(data.strip()) == 1:  # A warehouse may write a part that has a header alone.
        _names(_header_of(data)[0], wanted, name)
        return
    every_name = [one for names in wanted.values() for one in names]
    sheet = read_sheet(data, [], every_name, name=name, one_of=next(iter(wanted.values())))
    last_line = data[data.rfind(b"\n") + 1 :].strip(b"\0")
    if sheet.separator and last_line.strip() and last_line.count(sheet.separator.encode()) < len(sheet.header) - 1:
        raise InputError(f"{name} ends in the middle of a row, so it may have been cut short")
    yield pa.table({column: sheet.cells(column) for column in _to_read(sheet.header, wanted, name)})


def _header_of(start: bytes) -> tuple[list[str], str]:
    """The names on the first line, and their separator."""
    line = start[: 2**16].strip().splitlines()[0].decode("utf-8-sig", errors="replace")
    separator = max(SEPARATORS, key=line.count)
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator))], separator


def _large_csv(
    stream: pa.NativeFile, start: bytes, name: str, wanted: Wanted, header: Sequence[str] | None
) -> Iterator[pa.Table]:
    """UTF-8, with the header on its first line."""
    columns, separator = (header, ",") if header else _header_of(start)
    names = _to_read(columns, wanted, name)
    reading = arrow_csv.ReadOptions(column_names=columns, skip_rows=0 if header else 1, use_threads=False)
    parsing = arrow_csv.ParseOptions(delimiter=separator, newlines_in_values=True)
    as_text = arrow_csv.ConvertOptions(include_columns=names, column_types=dict.fromkeys(names, pa.string()))
    for batch in arrow_csv.open_csv(stream, reading, parsing, as_text):
        yield pa.table({column: pc.utf8_trim_whitespace(batch[column]) for column in names})


def _names(header: Sequence[str], wanted: Wanted, name: str) -> dict[str, str]:
    found = {own: [place for one in names for place in places_of(one, header)] for own, names in wanted.items()}
    needed = next(iter(wanted))
    if not found[needed]:
        raise no_such_columns(name, wanted[needed], header)
    return {own: header[places[0]] for own, places in found.items() if places}


def _to_read(header: Sequence[str], wanted: Wanted, name: str) -> list[str]:
    return list(dict.fromkeys(_names(header, wanted, name).values()))


def _as_text(cells: pa.Array | pa.ChunkedArray, where: str) -> pa.Array | pa.ChunkedArray:
    if pa.types.is_nested(cells.type):
        raise InputError(f"{where} holds {cells.type}, not one value a row")
    if is_stored_time(cells.type):
        cells = cells.cast(pa.timestamp("ms"), safe=False).cast(pa.int64())
    texts = cells.cast(pa.string())
    return pc.if_else(pc.equal(texts, ""), None, texts)
