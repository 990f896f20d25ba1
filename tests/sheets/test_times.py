from datetime import UTC, datetime

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from imgattr_dist.errors import InputError
from imgattr_dist.sheets.reader import read_sheet
from imgattr_dist.sheets.sheet import Sheet
from imgattr_dist.sheets.times import parse_time, read_times

NOON, LATER = datetime(2024, 3, 5, 12), datetime(2024, 3, 25)
SECONDS = [moment.replace(tzinfo=UTC).timestamp() for moment in (NOON, LATER)]


def times(*cells):
    return read_times(Sheet("events.csv", ["t"], {0: pa.chunked_array([cells])}, [2, 3, 4], ","), "t").tolist()


@pytest.mark.parametrize(
    "cells",
    [
        ("1709640000", "1711324800.0"),
        ("1709640000000", "1711324800000"),
        ("1709640000000000000", "1711324800000000000"),
        ("1,709,640,000", "1,711,324,800"),
        ("45356.5", "45376"),
        ("45356,5", "45376"),
        ("20240305120000", "20240325"),
        ("2024-03-05T12:00:00Z", "2024-03-25"),
        ("2024-03-05 14:00:00+02:00", "2024-03-25 00:00:00 UTC"),
        ("2024/03/05 12:00", "2024/3/25"),
        ("05/03/2024 12:00", "25/03/2024"),
        ("5.3.24 12:00", "25.3.24"),
        ("05.03.2024 12:00", "25.03.2024"),
        ("2024/03/05 12:00", "25/03/2024"),
        ("3/5/2024 12:00 PM", "3/25/2024 12:00 AM"),
        ("5 Mar 2024 07:00 EST", "March 25, 2024"),
        ("Tue Mar 05 2024 13:00:00 GMT+0100 (Central European Standard Time)", "25-Mar-24"),
    ],
)
def test_times_as_people_save_them(cells):
    assert times(*cells) == pytest.approx(SECONDS, abs=0.01)


def test_dates_typed_as_such_in_excel_and_parquet(tmp_path):
    workbook = openpyxl.Workbook()
    for row in (["t"], [NOON], [LATER.date()]):
        workbook.active.append(row)
    workbook.save(tmp_path / "a.xlsx")
    pq.write_table(pa.table({"t": [NOON, LATER]}), tmp_path / "a.parquet")
    for name in ("a.xlsx", "a.parquet"):
        assert read_times(read_sheet(tmp_path / name, ["t"]), "t").tolist() == SECONDS


@pytest.mark.parametrize("cell", ["1711324800", "2024-03-25"])
def test_empty_cells_have_no_time(cell):
    assert np.isnan(times("", "N/A", cell)).tolist() == [True, True, False]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (("01/01/2024", "05/03/2024"), "row 3: '05/03/2024'.* the day or the month first"),
        (("25/03/2024", "26/03/2024", "03/25/2024"), "row 4: '03/25/2024'.* another order than '25/03/2024' in row 2"),
        (("2024-03-05", "soon"), "row 3: 'soon'.* not a date"),
        (("2024-03-05", "2024-02-30"), "row 3: '2024-02-30'.* not a date"),
        (("2024-03-05", "12:30"), "row 3: '12:30'.* not a date"),
        (("2024-03-05", "2024-25-03"), "row 3: '2024-25-03'.* not a date"),
        (("1709640000", "1709640001", "1709640000000"), "row 4: .* not in the unit of the other times"),
        (("1", "2"), "row 2: '1'.* not a time"),
        (("1.71E+12", "1.71E+12"), "row 2: .* rounded by a spreadsheet"),
    ],
)
def test_a_doubtful_time_is_refused_by_row(cells, message):
    with pytest.raises(InputError, match=message):
        times(*cells)


def test_one_time_as_an_option():
    assert parse_time("2024-03-25", "--at") == parse_time("25/03/2024", "--at") == SECONDS[1]
    for text in ("05/03/2024", "", "soon"):
        with pytest.raises(InputError, match="is not a date, or could be two"):
            parse_time(text, "--at")
