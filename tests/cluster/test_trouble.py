"""Images that kill workers, keys that change, and runs that are stopped."""

import json
import os
import signal
import subprocess
from contextlib import suppress

import psutil
import pytest

from imgattr_dist import JobError
from imgattr_dist.workflows.operate import errors
from tests.cluster.test_kills import hold_at
from tests.support.data import blotches, encoded
from tests.support.running import IMGATTR, QUIET, imgattr, imgattr_json, started, wait_for

pytestmark = pytest.mark.slow

DEADLY = """
import os
from imgattr_dist.attributes.family import Column, Family, each_picture
def measure(picture):
    if picture.width == 7 or "ALWAYS" in os.environ:
        os._exit(1)
    return {"level": picture.rgb.mean()}
def family():
    return Family("deadly", "1", "Kills.", (Column("level", "level", "The mean.", "levels"),), each_picture(measure))
"""


@pytest.fixture
def deadly(folder, tmp_path, monkeypatch):
    (tmp_path / "deadly-1.dist-info").mkdir()
    (tmp_path / "deadly-1.dist-info/METADATA").write_text("Name: deadly\nVersion: 1\n")
    (tmp_path / "deadly-1.dist-info/entry_points.txt").write_text("[imgattr.families]\ndeadly = deadly:family\n")
    (tmp_path / "deadly.py").write_text(DEADLY)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    folder.fill(12)
    folder.put("a/004-killer.png", encoded(blotches(0, (7, 7))))
    return ["extract", folder.images, folder.store, "--families", "deadly", "--workers", 2]


@pytest.mark.parametrize("engine", ["dask", "spark"])
def test_an_image_that_kills_workers_is_named_and_costs_one_row(deadly, folder, java, engine):
    assert imgattr_json(*deadly, "--engine", engine)["measured"] == 12
    assert [(row["image"], row["status"]) for row in errors(folder.store)] == [("a/004-killer.png", "crashed")]
    assert not imgattr_json(*deadly, "--engine", engine)["committed"]


def test_an_image_that_kills_workers_for_a_new_family_keeps_its_other_values(deadly, folder):
    folder.extract()
    assert imgattr_json(*deadly)["measured"] == 12 and folder.table()["light"].null_count == 0
    assert [(row["image"], row["status"]) for row in errors(folder.store)] == [("a/004-killer.png", "crashed")]


def test_workers_that_die_on_anything_blame_no_image(deadly, folder):
    assert "whatever the image" in imgattr(*deadly, code=1, env=os.environ | {"ALWAYS": "1"}).stderr
    assert folder.files() == []


def test_new_keys_reach_a_standing_worker(bucket, minio, scheduler, tmp_path):
    def write_keys(secret):
        keys = f"aws_access_key_id = {minio['AWS_ACCESS_KEY_ID']}\naws_secret_access_key = {secret}"
        (tmp_path / "credentials").write_text(f"[default]\n{keys}\n")

    bucket.fill(4)
    write_keys("a secret that has been withdrawn")
    environment = {name: value for name, value in os.environ.items() if "ACCESS_KEY" not in name}
    environment["AWS_SHARED_CREDENTIALS_FILE"] = str(tmp_path / "credentials")
    with started(scheduler.worker, env=environment, **QUIET):
        with pytest.raises(JobError, match="refused the keys"):
            bucket.extract(engine="dask", address=scheduler.address)
        write_keys(minio["AWS_SECRET_ACCESS_KEY"])
        assert bucket.extract(engine="dask", address=scheduler.address).measured == 4


def has_a_worker(driver):
    with suppress(psutil.NoSuchProcess):  # Imports start short-lived processes.
        return any("spawn_main" in " ".join(child.cmdline()) for child in psutil.Process(driver.pid).children())


def complaints(process):
    return [line for line in process.communicate(timeout=120)[1].splitlines() if " INFO " not in line]


def test_a_lost_scheduler_gives_one_line(bucket, proxy, scheduler):
    bucket.fill(4)
    reached, release = hold_at(proxy, lambda request: "/images/" in request.path)
    command = [*IMGATTR, "extract", bucket.images, bucket.store, "--families", "colour", "--address", scheduler.address]
    with started(scheduler.worker, **QUIET), started(command, stderr=subprocess.PIPE, text=True) as driver:
        assert reached.wait(180)
        scheduler.kill()
        (line,) = complaints(driver)
        release.set()
    assert driver.returncode == 1 and "lost the Dask scheduler" in line


@pytest.mark.parametrize(
    ("stop", "moment"), [(signal.SIGINT, "starting"), (signal.SIGINT, "measuring"), (signal.SIGTERM, "measuring")]
)
def test_a_stopped_job_gives_one_line_and_a_summary_with_the_error(bucket, proxy, tmp_path, stop, moment):
    bucket.fill(4)
    reached, release = hold_at(proxy, lambda request: "/images/" in request.path)
    places = f'images = "{bucket.images}"\nstore = "{bucket.store}"\nsummary = "summary.json"\n'
    (tmp_path / "job.toml").write_text(f'{places}[compute]\nworkers = 1\n[extract]\nfamilies = "colour"\n')
    # As on a terminal: a group of its own, in which Ctrl-C is not ignored.
    terminal = {"start_new_session": True, "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with started([*IMGATTR, "run", tmp_path / "job.toml"], stderr=subprocess.PIPE, text=True, **terminal) as driver:
        if moment == "starting":
            wait_for(lambda: has_a_worker(driver))
        else:
            assert reached.wait(180)
        os.killpg(driver.pid, stop) if stop == signal.SIGINT else driver.terminate()
        (line,) = complaints(driver)
        release.set()
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert driver.returncode == 1 and not summary["ok"] and summary["error"] in line
