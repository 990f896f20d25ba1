"""A file that may be larger than memory, as batches of text columns: Parquet, ORC, or CSV that may be gzipped."""

import csv
from collections.abc import Iterator, Mapping, Sequence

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


def read_batches(path: str, name: str, wanted: Wanted, header: Sequence[str] | None = None) -> Iterator[pa.Table]:
    """A column that the file lacks is null, as is an empty cell. Stored times become Unix milliseconds.

    `name` stands for the file in messages. `header` is that of a CSV file which has none.
    """
    try:
        for batch in _batches(path, name, wanted, header):
            places = _places(batch.schema.names, wanted, name)
            cells = {own: _as_text(batch.column(place)) for own, place in places.items()}
            yield pa.table({own: cells.get(own, pa.nulls(len(batch), pa.string())) for own in wanted})
    except MemoryError:
        raise
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{name} cannot be read: {str(error)[:300]}") from None


def _batches(path: str, name: str, wanted: Wanted, header: Sequence[str] | None) -> Iterator[pa.RecordBatch | pa.Table]:
    with open(path, "rb") as file:
        start = file.read(4)
    if start == b"PAR1":
        parquet = pq.ParquetFile(path, buffer_size=2**20, pre_buffer=False)
        return parquet.iter_batches(_BATCH_ROWS, columns=_names(parquet.schema_arrow.names, wanted, name))
    if start.startswith(b"ORC"):
        from pyarrow.orc import ORCFile

        orc = ORCFile(path)
        return (orc.read_stripe(stripe, _names(orc.schema.names, wanted, name)) for stripe in range(orc.nstripes))
    compression = "gzip" if start.startswith(b"\x1f\x8b") else None
    with pa.input_stream(path, compression=compression) as stream:
        text = stream.read(1 if header else _SHEET_BYTES)
    if not text:
        return iter(())
    if header or len(text) == _SHEET_BYTES:
        return _large_csv(pa.input_stream(path, compression=compression), text, name, wanted, header)
    return _sheet(text, name, wanted)


def _sheet(data: bytes, name: str, wanted: Wanted) -> Iterator[pa.Table]:
    if count_lines(data.strip()) > 1:  # A warehouse may write a part that has a header alone.
        every_name = [one for names in wanted.values() for one in names]
        sheet = read_sheet(data, [], every_name, name=name, one_of=next(iter(wanted.values())))
        yield pa.table({column: sheet.cells(column) for column in _names(sheet.header, wanted, name)})


def _large_csv(
    stream: pa.NativeFile, start: bytes, name: str, wanted: Wanted, header: Sequence[str] | None
) -> Iterator[pa.Table]:
    """UTF-8, with the header on its first line."""
    first_line = start[: 2**16].splitlines()[0].decode("utf-8-sig", errors="replace")
    separator = "," if header else max(SEPARATORS, key=first_line.count)
    columns = header or [cell.strip() for cell in next(csv.reader([first_line], delimiter=separator))]
    names = _names(columns, wanted, name)
    reading = arrow_csv.ReadOptions(column_names=columns, skip_rows=0 if header else 1, use_threads=False)
    parsing = arrow_csv.ParseOptions(delimiter=separator, newlines_in_values=True)
    as_text = arrow_csv.ConvertOptions(include_columns=names, column_types=dict.fromkeys(names, pa.string()))
    for batch in arrow_csv.open_csv(stream, reading, parsing, as_text):
        yield pa.table({column: pc.utf8_trim_whitespace(batch[column]) for column in names})


def _places(header: Sequence[str], wanted: Wanted, name: str) -> dict[str, int]:
    found = {own: [place for one in names for place in places_of(one, header)] for own, names in wanted.items()}
    needed = next(iter(wanted))
    if not found[needed]:
        raise no_such_columns(name, wanted[needed], header)
    return {own: places[0] for own, places in found.items() if places}


def _names(header: Sequence[str], wanted: Wanted, name: str) -> list[str]:
    return [header[place] for place in _places(header, wanted, name).values()]


def _as_text(cells: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    if is_stored_time(cells.type):
        cells = cells.cast(pa.timestamp("ms"), safe=False).cast(pa.int64())
    texts = cells.cast(pa.string())
    return pc.if_else(pc.equal(texts, ""), None, texts)
