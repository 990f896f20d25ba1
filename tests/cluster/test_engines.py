import json
import os
import subprocess
import sys
from pathlib import Path

import duckdb
import psutil
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest

from imgattr_dist import InputError, JobError, export
from imgattr_dist.engines import open_engine
from infra.minio import client, free_port
from tests.support.running import BIN, QUIET, ROOT, imgattr, imgattr_json, is_listening, started, wait_for

pytestmark = pytest.mark.slow

AWKWARD = [
    "007/a[1].png",
    "007/a1.png",
    "a b/50% off.png",
    "x=y/a%20b.png",
    "café/ü*?.png",
    "cafe\u0301/#.png",
    "_hidden/.dot.png",
    "[a]/+.png",
    "top.png",
]

READ_WITH_SPARK = """
import json, sys
from pyspark.sql import SparkSession
spark = SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false").getOrCreate()
print(json.dumps(sorted(spark.read.parquet(sys.argv[1]).select("image", "category", "light").collect())))
"""


def fill_awkwardly(place):
    for number, key in enumerate(AWKWARD):
        place.put(key, number)
    place.put("only-sidecars/a.json", b"{}")


def test_dask_and_spark_give_equal_tables_that_other_tools_read(bucket, minio, java, tmp_path):
    fill_awkwardly(bucket)
    expected = bucket.fresh_table("pixel")
    assert expected["image"].to_pylist() == sorted(AWKWARD)
    for engine in ("dask", "spark"):
        bucket.store += engine
        summary = imgattr_json(
            "extract", bucket.images, bucket.store, "--families", "pixel", "--engine", engine, "--workers", 2
        )
        assert summary["measured"] == len(AWKWARD) and bucket.table() == expected

    rows = [list(row.values()) for row in expected.select(["image", "category", "light"]).to_pylist()]
    assert [row[1] for row in rows[:2]] == ["007", "007"]
    in_place = ds.dataset(summary["path"].removeprefix("s3://"), filesystem=client(minio), partitioning="hive")
    assert in_place.to_table().drop_columns("part").sort_by("image") == expected

    bucket.store = tmp_path / "store"
    path = bucket.extract(families="pixel").path
    query = "select image, category, light from read_parquet(?, hive_partitioning = true) order by image"
    assert [list(row) for row in duckdb.execute(query, [f"{path}/*/*.parquet"]).fetchall()] == rows
    by_spark = subprocess.run([sys.executable, "-c", READ_WITH_SPARK, path], capture_output=True, check=True).stdout
    assert json.loads(by_spark) == rows


def test_awkward_keys_are_removed_and_exported_exactly(place, tmp_path):
    fill_awkwardly(place)
    place.extract()
    place.source.remove("007/a[1].png")
    assert place.extract(categories=["007", "x=y", "[a]"]).removed == 1
    export(place.store, tmp_path / "all.parquet")
    assert sorted(pq.read_table(tmp_path / "all.parquet")["image"].to_pylist()) == sorted(AWKWARD[1:])


def test_a_separate_dask_scheduler_and_a_worker_of_another_version(bucket, tmp_path):
    bucket.fill(20)
    address = f"tcp://127.0.0.1:{(port := free_port())}"
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    worker = [BIN / "dask", "worker", address, *local, "--nthreads", 1]
    with started([BIN / "dask", "scheduler", "--port", port, *local], **QUIET):
        wait_for(lambda: is_listening(port))
        (tmp_path / "older.py").write_text("import imgattr_dist.extraction.tasks as t\nt.__version__ = '0.0.1'\n")
        with started([*worker, "--preload", tmp_path / "older.py"], **QUIET), pytest.raises(JobError, match=r"0\.0\.1"):
            bucket.extract(engine="dask", address=address)
        with started([*worker, "--nworkers", 2], **QUIET):
            assert bucket.extract(engine="dask", address=address).measured == 20
    assert bucket.table() == bucket.fresh_table()


def test_both_jobs_under_spark_submit_on_a_standalone_master(bucket, java, tmp_path, monkeypatch):
    import pyspark

    bucket.fill(12)
    home = Path(pyspark.__file__).parent
    monkeypatch.setenv("SPARK_HOME", str(home))
    monkeypatch.setenv("PYSPARK_PYTHON", sys.executable)
    monkeypatch.setenv("SPARK_MASTER_OPTS", "-Dspark.master.rest.enabled=false")
    master = f"spark://127.0.0.1:{(port := free_port())}"
    daemon, local = [home / "bin/spark-class"], ["--host", "127.0.0.1", "--webui-port", 0]
    worker = [*daemon, "org.apache.spark.deploy.worker.Worker", *local, "--cores", 1, "--work-dir", tmp_path, master]
    extracting, job = ["extract", bucket.images, bucket.store, "--families", "colour"], tmp_path / "job.toml"
    job.write_text(f'images = "{bucket.images}"\nstore = "{bucket.store}"\n[extract]\nfamilies = "colour"\n')

    def submit(*arguments, master):
        command = [
            home / "bin/spark-submit",
            "--master",
            master,
            "--conf",
            "spark.ui.enabled=false",
            *arguments,
            "--json",
        ]
        output = subprocess.run(command, capture_output=True, text=True, check=True, timeout=600).stdout
        return json.loads(next(line for line in output.splitlines() if line.startswith("{")))

    with started([*daemon, "org.apache.spark.deploy.master.Master", *local, "--port", port], **QUIET):
        wait_for(lambda: is_listening(port))
        with monkeypatch.context() as patch:
            patch.setenv("IMGATTR_WORKER_WAIT_SECONDS", "1")
            waited = imgattr(*extracting, "--engine", "spark", "--address", master, code=1).stderr
        assert f"Spark at {master} has given this job no executor" in waited
        with started(worker, **QUIET):
            assert submit(ROOT / "jobs/scheduled.py", job, master=master)["extract"]["measured"] == 12
    assert list(tmp_path.glob("app-*")), "the work never reached the Spark worker"
    assert (
        submit(ROOT / "jobs/rebuild_category.py", bucket.images, bucket.store, "a", master="local[1]")["measured"] == 6
    )
    assert bucket.table() == bucket.fresh_table()


def test_a_local_dask_cluster_listens_on_loopback_only():
    with open_engine("dask", 1, None) as engine:
        assert list(engine.map_unordered(abs, [-1])) == [1]
        ours = [psutil.Process(), *psutil.Process().children(recursive=True)]
        hosts = {c.laddr.ip for process in ours for c in process.net_connections("tcp") if c.status == "LISTEN"}
    assert "127.0.0.1" in hosts and hosts <= {"127.0.0.1", "::1"}


def test_a_script_needs_no_main_guard(folder, tmp_path):
    folder.fill(2)
    script = tmp_path / "script.py"
    call = f"imgattr_dist.extract({folder.images!r}, {folder.store!r}, families='colour', workers=1)"
    script.write_text(f"import imgattr_dist\nprint({call}.measured)\n")
    assert subprocess.run([sys.executable, script], capture_output=True, timeout=300).stdout == b"2\n"


def test_spark_connect_is_refused_by_name(folder):
    folder.fill(1)
    with pytest.raises(InputError, match=r"Spark Connect.*spark://"):
        folder.extract(engine="spark", address="sc://127.0.0.1:15002")


def test_a_missing_spark_gives_the_install_command(folder, tmp_path):
    folder.fill(1)
    (tmp_path / "py4j.py").write_text("raise ImportError")
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    arguments = ("extract", folder.images, folder.store, "--families", "colour", "--engine", "spark")
    assert 'pip install ".[spark]"' in imgattr(*arguments, code=2, env=environment).stderr
