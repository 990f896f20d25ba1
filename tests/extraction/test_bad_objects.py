"""Objects that can never be read cost their own rows, and no night."""

import errno
import os
from dataclasses import replace

import pytest
import s3fs

from imgattr_dist import JobError
from imgattr_dist.attributes import colour, registry
from imgattr_dist.extraction import measuring
from imgattr_dist.imaging.formats import UnreadableImage
from imgattr_dist.workflows.operate import errors, status
from tests.support.data import blotches, encoded
from tests.support.proxy import refusal


def reasons(place):
    return {row["image"]: row["status"] for row in errors(place.store)}


@pytest.mark.parametrize("code", ["AccessDenied", "InvalidObjectState", "empty"])
def test_eleven_lasting_failures_do_not_keep_new_images_out(bucket, proxy, code):
    bucket.fill(120)
    bucket.extract()
    for number in range(11):
        bucket.put(f"a/bad{number}.png", b"" if code == "empty" else 500 + number)
    if code != "empty":
        proxy.rule = lambda request: refusal(403, code) if "/bad" in request.path else None
    assert bucket.extract().failed == 11
    assert not bucket.extract(max_failures=0).committed
    bucket.put("b/new.png", 400)
    assert bucket.extract(max_failures=0).measured == 1
    assert list(reasons(bucket).values()) == ["empty" if code == "empty" else "unreadable"] * 11


def test_failures_that_were_accepted_once_are_not_charged_again(folder):
    folder.fill(4)
    for number in range(30):
        folder.put(f"a/bad{number}.png", b"")
    folder.extract(max_failures=1)
    assert folder.extract(rebuild=True).failed == 30


def test_broken_workers_cannot_spoil_a_small_category(folder, monkeypatch):
    folder.fill(132, "abcdefghijk")
    folder.extract()

    def too_slow(data, at_full_size):
        raise UnreadableImage("timeout", "the machine is overloaded")

    monkeypatch.setattr(measuring, "decode_safely", too_slow)
    with pytest.raises(JobError, match="12 of the 12 images read have not changed"):
        folder.extract(categories="a", rebuild=True)


@pytest.mark.parametrize(
    "fault",
    [
        refusal(400, "InvalidRequest"),
        refusal(500, "InternalError"),
        refusal(503, "SlowDown"),
        "drop",
        "stall",
        "drip",
        refusal(403, "SignatureDoesNotMatch"),
        refusal(404, "NoSuchKey"),
        refusal(200, "NoObject"),
    ],
    ids=lambda fault: fault[:12],
)
def test_one_object_that_always_fails_costs_its_own_row(bucket, proxy, monkeypatch, fault):
    monkeypatch.setenv("IMGATTR_RETRY_SECONDS", "0.5")
    monkeypatch.setattr(s3fs.S3FileSystem, "read_timeout", 1)
    keys = bucket.fill(6)
    proxy.rule = lambda request: fault if request.path.endswith(keys[2]) else None
    assert bucket.extract().measured == 5 and reasons(bucket) == {keys[2]: "unreadable"}
    proxy.rule = None
    assert bucket.extract().measured == 1 and bucket.table() == bucket.fresh_table()


def test_downloads_that_all_fail_are_an_outage_even_if_listing_works(bucket, proxy, monkeypatch):
    monkeypatch.setenv("IMGATTR_RETRY_SECONDS", "0.3")
    bucket.fill(4)
    bucket.extract()
    bucket.put("a/new.png", 50)
    proxy.rule = lambda request: refusal(500, "InternalError") if "/images/" in request.path else None
    with pytest.raises(JobError, match="InternalError"):
        bucket.extract()
    assert status(bucket.store)["snapshots"] == [1]


@pytest.mark.parametrize("changed", [False, True])
def test_an_image_that_turns_unreadable_keeps_its_values_and_says_so(bucket, proxy, changed):
    keys = bucket.fill(4)
    bucket.extract()
    light = bucket.table()["light"]
    if changed:
        bucket.put(keys[0], 77)
    proxy.rule = lambda request: refusal(403, "AccessDenied") if request.path.endswith(keys[0]) else None
    assert bucket.extract(rebuild=True).removed == 0 and bucket.table()["light"] == light
    (error,) = errors(bucket.store)
    assert error["status"] == "unreadable" and "earlier values are kept" in error["error"]
    assert not bucket.extract().committed
    proxy.rule = None
    assert bucket.extract().measured == 1 and bucket.table() == bucket.fresh_table()


def test_a_folder_that_cannot_be_listed_is_no_deletion(folder, monkeypatch):
    keys, scandir = folder.fill(6, ("a", "shut", "shut")), os.scandir
    folder.extract()
    os.mkdir(f"{folder.images}/lost+found")
    folder.put("a/new.png", 50)

    def forbidding(path):
        if str(path).endswith(("/lost+found", "/shut")):
            raise PermissionError(errno.EACCES, "Permission denied")
        return scandir(path)

    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", forbidding)
        summary = folder.extract()
        assert (summary.measured, summary.removed, summary.failed) == (1, 0, 2)
        assert reasons(folder) == {"lost+found/": "unreadable", "shut/": "unreadable"}
        assert not folder.extract().committed and not folder.extract(categories="shut").committed
        folder.extract(rebuild=True)
    assert set(keys) < set(folder.table().drop_columns("error").drop_null()["image"].to_pylist())
    folder.extract()
    assert folder.table() == folder.fresh_table()


def test_links_that_lead_nowhere_are_no_deletion(folder, tmp_path):
    keys = folder.fill(6, ("a", "disk", "disk"))
    os.rename(f"{folder.images}/disk", tmp_path / "mounted")
    os.symlink(tmp_path / "mounted", f"{folder.images}/disk")
    assert folder.extract().measured == 6
    os.rename(tmp_path / "mounted", tmp_path / "unmounted")
    os.symlink("self.png", f"{folder.images}/a/self.png")
    assert folder.extract().removed == 0 and set(keys) < set(folder.table()["image"].to_pylist())
    assert reasons(folder) == {"a/self.png": "unreadable", "disk": "unreadable"}


def test_each_link_to_an_outside_folder_keeps_its_rows(folder, tmp_path):
    folder.fill(2, "x")
    os.rename(f"{folder.images}/x", tmp_path / "outside")
    os.symlink(".", tmp_path / "outside/again")
    for name in ("x", "latest"):
        os.symlink(tmp_path / "outside", f"{folder.images}/{name}")
        summary = folder.extract()
    assert (summary.listed, summary.removed) == (4, 0)


def test_a_forbidden_file_that_changes_every_night_makes_one_snapshot(bucket, proxy):
    bucket.fill(2)
    proxy.rule = lambda request: refusal(403, "AccessDenied") if request.path.endswith(".log") else None
    for night in range(3):
        bucket.put("upload.log", b"line\n" * night)
        assert bucket.extract().snapshot == 1


def test_folders_that_link_to_each_other_are_listed_once(folder):
    keys = folder.fill(7, "abcdefg")
    for here in "abcdefg":
        os.symlink("../..", f"{folder.images}/{here}/up")
        for there in "abcdefg":
            os.symlink(f"../{there}", f"{folder.images}/{here}/to-{there}")
    assert folder.extract().listed == 7 and folder.table()["image"].to_pylist() == keys
    assert folder.extract(categories="c").listed == 1


@pytest.mark.parametrize("tries", [1, 99])
@pytest.mark.parametrize("kind", ["torch", "plain"])
def test_a_passing_lack_of_memory_is_not_held_against_the_image(folder, monkeypatch, tries, kind):
    import torch

    left = [tries]

    def short_of_memory(pictures):
        if pictures[0].width == 64 and left[0]:
            left[0] -= 1
            raise {"torch": torch.OutOfMemoryError, "plain": MemoryError}[kind]("out of memory")
        return colour.family().measure(pictures)

    monkeypatch.setattr(registry, "_factory", lambda name: lambda: replace(colour.family(), measure=short_of_memory))
    folder.put("a/wide.png", encoded(blotches(0, (80, 48))))
    folder.put("a/hit.png", 1)
    assert folder.extract().measured == (2 if tries == 1 else 1)
    left[0] = 0
    folder.extract()
    assert folder.table() == folder.fresh_table() and errors(folder.store) == []
