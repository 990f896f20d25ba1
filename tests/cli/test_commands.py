import csv
import os
import pty
import subprocess
import sys
from contextlib import suppress

import pyarrow.parquet as pq
import pytest

from imgattr_dist.attributes.registry import BUILT_IN
from tests.support.running import IMGATTR, imgattr

INLINE = ("--families", "colour", "--engine", "inline")


def test_help_loads_no_heavy_library():
    code = "import sys, imgattr_dist.cli.main as m; m.build_parser(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numpy", "pyarrow", "torch", "dask", "pyspark", "sklearn", "rich", "pydantic"} & set(loaded)


@pytest.mark.slow
def test_a_pixel_run_loads_no_model_library(folder):
    folder.fill(1)
    call = f"imgattr_dist.extract({folder.images!r}, {folder.store!r}, families='pixel,composition', engine='inline')"
    code = f"import sys, imgattr_dist; {call}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "numba" in loaded and not {"torch", "transformers", "onnxruntime", "dask", "pyspark"} & set(loaded)


def test_a_store_s_life_on_the_command_line(cli, folder, tmp_path):
    folder.fill(4)
    folder.put("=a/\x1b[2Jbad.jpg", b"")
    assert "would read 5" in cli("extract", folder.images, folder.store, *INLINE, "--dry-run")
    first = cli("extract", folder.images, folder.store, *INLINE, "--json")
    assert [first[name] for name in ("listed", "measured", "reused", "removed", "failed")] == [5, 4, 0, 0, 1]
    assert cli("status", folder.store, "--json")["path"] == first["path"]
    assert "=a/\\x1b[2Jbad.jpg  empty" in cli("errors", folder.store)

    assert "Snapshot 2" in cli("extract", folder.images, folder.store, *INLINE, "--category", "a", "--rebuild")
    assert "Snapshot 1 is current again" in cli("rollback", folder.store)
    assert "Removed 2 snapshots" in cli("gc", folder.store, "--keep", 1)
    assert "5 in 3 parts; 1 failed" in cli("status", folder.store)

    assert cli("export", folder.store, tmp_path / "caf\udce9.csv", "--json")["rows"] == 5
    cli("export", folder.store, tmp_path / "table.csv")
    cli("export", folder.store, tmp_path / "table.parquet")
    assert pq.read_table(tmp_path / "table.parquet").sort_by("image") == folder.table()
    with open(tmp_path / "table.csv", newline="") as file:
        rows = {row["category"]: row for row in csv.DictReader(file)}
    assert rows["'=a"]["light"] == "" and 0 < float(rows["a"]["light"]) < 1


def test_export_and_doctor_on_a_bucket(cli, bucket):
    bucket.fill(2)
    bucket.extract()
    cli("export", bucket.store, f"{bucket.store}/out [1].csv")
    assert bucket.objects.read("out [1].csv").count(b"\n") == 3
    checks = cli("doctor", bucket.images, bucket.store, "s3://missing", "--families", "colour", "--json", code=1)[
        "checks"
    ]
    assert [check["ok"] for check in checks[-4:]] == [True, True, True, False] and "no bucket" in checks[-1]["detail"]


def test_attributes_describes_every_column(cli):
    families = cli("attributes", "--json")["families"]
    assert {family["name"] for family in families} == set(BUILT_IN)
    assert all(
        all(column[key] for key in ("label", "description", "unit")) for f in families for column in f["columns"]
    )
    assert "colourfulness" in cli("attributes", "--families", "pixel")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["extract", "images", "store", "--families", "color"], "no family 'color'"),
        (["extract", "nowhere", "store"], "no files in"),
        (["extract", "images", "images"], "same place"),
        (["extract", "gs://bucket", "store"], "not supported"),
        (["extract", "images", "store", "--workers", "0"], "--workers"),
        (["extract", "images", "store", "--category", "../x"], "not a category"),
        (["extract", "images", "store", "--families", "grid", "--set", "grid.cells=4"], "no setting 'cells'"),
        (["status", "images"], "holds no attribute table"),
        (["export", "store", "table.xlsx"], ".parquet or .csv"),
        (["score", "images", "images", "out.csv"], "no whole model"),
        (["demo", "images"], "already holds"),
    ],
)
def test_a_wrong_call_exits_with_2_and_names_the_cause(cli, folder, tmp_path, monkeypatch, arguments, message):
    folder.fill(1)
    monkeypatch.chdir(tmp_path)
    assert message in cli(*arguments, code=2) and not (tmp_path / "store").exists()


@pytest.mark.slow
def test_progress_is_a_bar_on_a_terminal_and_plain_lines_elsewhere(folder):
    folder.fill(3)
    arguments = ["extract", folder.images, folder.store, *INLINE, "--rebuild"]
    plain = imgattr(*arguments).stderr
    assert "measuring: 3 of 3" in plain and "\x1b" not in plain
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        [*IMGATTR, *arguments], stdout=subprocess.DEVNULL, stderr=theirs, env=os.environ | {"TERM": "xterm"}
    ):
        os.close(theirs)
        shown = b""
        with suppress(OSError):
            while chunk := os.read(ours, 4096):
                shown += chunk
    os.close(ours)
    assert b"3/3" in shown and b"/s" in shown


def test_an_installed_package_adds_a_family(folder, tmp_path):
    (tmp_path / "extra-1.dist-info").mkdir()
    (tmp_path / "extra-1.dist-info/METADATA").write_text("Name: extra\nVersion: 1\n")
    (tmp_path / "extra-1.dist-info/entry_points.txt").write_text("[imgattr.families]\nredness = extra:family\n")
    (tmp_path / "extra.py").write_text(
        "from imgattr_dist.attributes.family import Column, Family, each_picture\n"
        "def family():\n"
        "    column = Column('redness', 'red', 'The mean of red.', 'levels')\n"
        "    return Family('redness', '1', 'Red.', (column,), each_picture(lambda p: {'redness': p.rgb.mean()}))\n"
    )
    folder.fill(2)
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    imgattr("extract", folder.images, folder.store, "--families", "redness", "--engine", "inline", env=environment)
    assert all(0 < value < 255 for value in folder.table()["redness"].to_pylist())
