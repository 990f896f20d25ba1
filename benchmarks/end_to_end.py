"""OASIS in MinIO, on Dask and on Spark, read by other tools, then trained on; and the demo."""

import os
import subprocess
import sys
import time
from statistics import median

import duckdb
import pyarrow.dataset as ds

from benchmarks.common import DATA, record
from benchmarks.jobs import local_minio, pick, timed
from imgattr_dist import read_table
from infra.minio import client


def rows_read_by_others(path, s3, scratch):
    from pyspark.sql import SparkSession

    duckdb.register_filesystem(s3)
    # Plain pyspark has no S3 connector, so it reads a byte-for-byte copy.
    s3.get(path, str(scratch / "copy"), recursive=True)
    spark = SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false").getOrCreate()
    counts = {
        "pyarrow": ds.dataset(path.removeprefix("s3://"), filesystem=s3, partitioning="hive").count_rows(),
        "duckdb": duckdb.execute("select count(light) from read_parquet(?)", [f"{path}/*/*.parquet"]).fetchone()[0],
        "spark": spark.read.parquet(str(scratch / "copy")).where("light >= 0").count(),
    }
    spark.stop()
    return counts


def seconds_for_help():
    started = time.perf_counter()
    subprocess.run([sys.executable, "-m", "imgattr_dist", "--help"], stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - started


def main():
    with local_minio() as scratch:
        s3, figures = client(os.environ), {}
        s3.put(str(DATA / "oasis/images"), "imgattr/images", recursive=True)
        for engine in ("dask", "spark"):
            summary = timed(
                "extract", "s3://imgattr/images", f"s3://imgattr/{engine}", "--families", "pixel", "--engine", engine
            )
            figures[engine] = pick(summary, "measured", "wall_seconds")
        figures["tables_equal"] = read_table("s3://imgattr/dask") == read_table("s3://imgattr/spark")
        figures["rows_read_by"] = rows_read_by_others(summary["path"], s3, scratch)
        run = timed(
            "train",
            "s3://imgattr/dask",
            DATA / "oasis/labels.csv",
            "s3://imgattr/run",
            "--target",
            "beauty",
            "--group",
            "theme",
        )
        figures["train"] = pick(run, "pearson", "accuracy", "chance", "beyond", "wall_seconds")
        figures["demo"] = pick(timed("demo", scratch / "demo"), "recovered", "pearson", "wall_seconds")
    record("end_to_end", figures | {"help_seconds": median(seconds_for_help() for _ in range(5))})


if __name__ == "__main__":
    main()
