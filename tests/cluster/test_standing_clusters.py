"""Clusters that somebody else started: empty, too small, or with no way to the model hub."""

import os

import pytest
from distributed import LocalCluster

from imgattr_dist import InputError, JobError
from imgattr_dist.attributes.neural.checkpoints import DETR, Checkpoint
from imgattr_dist.engines import waiting
from tests.attributes.test_checkpoints import linked_copy
from tests.support.running import QUIET, started

pytestmark = pytest.mark.slow


def test_an_adaptive_cluster_starts_from_no_workers(folder):
    folder.fill(4)
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=0, threads_per_worker=1, **local) as cluster:
        cluster.adapt(minimum=0, maximum=1, interval="100ms")
        assert folder.extract(engine="dask", address=cluster.scheduler_address).measured == 4


def test_workers_that_cannot_do_the_job_are_named(folder, scheduler, without_imgattr):
    folder.fill(4)
    with started(scheduler.worker, env=without_imgattr, **QUIET), pytest.raises(JobError, match="install the same"):
        folder.extract(engine="dask", address=scheduler.address)
    small = [*scheduler.worker, "--memory-limit", "2GB"]
    with started(small, **QUIET), pytest.raises(InputError, match=r"1\.9 GiB.*--memory-limit 3GiB"):
        folder.extract(engine="dask", address=scheduler.address, families="default")


def test_losing_the_last_worker_is_said_aloud_and_ends_the_run(folder, scheduler, monkeypatch, caplog):
    folder.fill(200)
    monkeypatch.setattr(waiting, "_FIRST_WARNING_SECONDS", 0)
    with started(scheduler.worker, **QUIET) as worker:

        def end_the_worker(stage, done, total):
            if done:
                monkeypatch.setenv(waiting.PATIENCE_VARIABLE, "1")
                caplog.clear()
                worker.terminate()

        with pytest.raises(JobError, match="has no workers"):
            folder.extract(engine="dask", address=scheduler.address, progress=end_the_worker)
    assert "has no workers; waiting" in caplog.text
    assert folder.extract().measured < 200


def test_workers_get_their_models_from_the_store_and_check_them(bucket, scheduler, tmp_path):
    """The default encoder runs converted. A detector of the user's own lies in a folder that the worker lacks."""
    bucket.fill(2)
    labels = Checkpoint(DETR).config["id2label"] | {"17": "Dog"}
    detector = linked_copy(DETR, tmp_path / "detector", {"id2label": labels})
    options = {"families": "concepts,content", "settings": {"content": {"detector": str(detector)}}}
    (tmp_path / "scratch").mkdir()
    (tmp_path / "hide.py").write_text(
        "from imgattr_dist.attributes.neural import checkpoints\ncheckpoints._folder = None"
    )
    variables = {name: value for name, value in os.environ.items() if not name.startswith(("HF_", "XDG_"))}
    variables |= {"HOME": os.devnull, "HF_HUB_OFFLINE": "1", "TMPDIR": str(tmp_path / "scratch")}
    with started([*scheduler.worker, "--preload", tmp_path / "hide.py"], env=variables, **QUIET):
        assert bucket.extract(engine="dask", address=scheduler.address, **options).measured == 2
        from_the_store = bucket.table()
        (converted,) = (tmp_path / "scratch").rglob("*.onnx")
        assert [file.stat().st_size < 2**28 for file in (tmp_path / "scratch").rglob("*.safetensors")] == [True]

        (config,) = (
            entry.key
            for entry in bucket.files()
            if entry.size == (converted.parent / "config.json").stat().st_size and entry.key.startswith("_models")
        )
        bucket.objects.write(config, bucket.objects.read(config)[::-1])
        (converted.parent / "config.json").unlink()
        with pytest.raises(JobError, match="was damaged"):
            bucket.extract(engine="dask", address=scheduler.address, rebuild=True, **options)
        bucket.extract(engine="dask", address=scheduler.address, rebuild=True, **options)
    bucket.extract(rebuild=True, **options)
    assert bucket.table() == from_the_store
