import pyarrow as pa

from imgattr_dist.sheets.writer import csv_bytes, table_csv_bytes


def test_text_never_becomes_a_formula():
    assert csv_bytes([["=1+1", "-a", -1.5, None]]) == b"'=1+1,'-a,-1.5,\r\n"
    assert (
        table_csv_bytes(pa.table({"@x": ["+cmd", None], "y": [-1, 2]}), header=True) == b'"\'@x","y"\n"\'+cmd",-1\n,2\n'
    )
