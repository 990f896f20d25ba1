"""Clusters that somebody else started: empty, too small, or with no way to the model hub."""

import os
import tempfile
from dataclasses import replace

import pytest
from distributed import LocalCluster

from imgattr_dist import InputError, JobError
from imgattr_dist.attributes import colour
from imgattr_dist.attributes.neural.checkpoints import Checkpoint
from imgattr_dist.attributes.neural.supported import DETR
from imgattr_dist.engines import waiting
from imgattr_dist.extraction.models import share_models
from imgattr_dist.extraction.tasks import FamilyVersions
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
    small = [*scheduler.worker, "--memory-limit", "900MiB"]
    with started(small, **QUIET), pytest.raises(InputError, match=r"0\.9 GiB.*--memory-limit 2GiB"):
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


def test_workers_get_their_models_from_the_store(bucket, scheduler, tmp_path):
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
    from_the_store, fetched = bucket.table(), list((tmp_path / "scratch").glob("imgattr-models-*/*/*"))
    assert sorted(file.suffix for file in fetched if file.stat().st_size > 2**24) == [".onnx", ".safetensors"]
    bucket.extract(rebuild=True, **options)
    assert bucket.table() == from_the_store


def test_a_damaged_model_in_the_store_is_never_used_and_is_put_back(place, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    (tmp_path / "config.json").write_text('{"whole": true}')
    families = [replace(colour.family(), model_files=lambda: ("model", [tmp_path / "config.json"]))]

    def shared():
        return share_models(FamilyVersions.of(families), families, place.store).supplies["model"]

    supply, (entry,) = shared(), place.files()
    place.objects.write(entry.key, b'{"whole": 1234}')
    with pytest.raises(JobError, match="was damaged"):
        supply.install()
    assert Checkpoint(shared().install()).config == {"whole": True}
