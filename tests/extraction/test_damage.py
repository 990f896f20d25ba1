"""Parts and staged pieces that are no longer what was written."""

import os
import struct
from pathlib import Path

import pytest

from imgattr_dist import InputError, JobError, read_table
from imgattr_dist.extraction import attempt
from imgattr_dist.storage.store import Store
from imgattr_dist.workflows.doctor import doctor
from imgattr_dist.workflows.operate import gc, rollback, status
from tests.support.proxy import once, refusal


def newest_part(place, category="a"):
    commit = Store(place.store).latest()
    return next(f"{commit.folder}/{part.file}" for part in commit.parts if part.category == category)


def flipped(data, position, bit=0):
    return data[:position] + bytes([data[position] ^ 1 << bit]) + data[position + 1 :]


def with_huge_light(data, light):
    return flipped(data, data.index(struct.pack("<f", light)) + 3, 6)


def damage(place, key, how):
    data = place.objects.read(key)
    if how == "missing":
        place.objects.remove(key)
    elif how == "cut":
        place.objects.write(key, data[: len(data) // 2])
    elif how == "swapped":
        place.objects.write(key, place.objects.read(newest_part(place, "b")))
    else:
        place.objects.write(key, with_huge_light(data, place.fresh_table()["light"][0].as_py()))


@pytest.mark.parametrize("how", ["missing", "cut", "flipped", "swapped"])
def test_a_damaged_part_is_named_by_all_and_measured_again(place, caplog, how):
    place.fill(6)
    place.extract()
    damage(place, key := newest_part(place), how)
    with pytest.raises(JobError, match=f"{key}.*run `imgattr extract {place.images} {place.store}`"):
        place.table()
    assert key in status(place.store)["damaged"][0]
    check = doctor([place.store], "colour")[-1]
    assert not check.ok and key in check.detail

    summary = place.extract()
    assert (summary.measured, summary.removed) == (3, 0) and key in caplog.text
    assert place.table() == place.fresh_table() and status(place.store)["damaged"] == []


@pytest.mark.parametrize("options", [{"rebuild": True}, {"categories": "b"}], ids=str)
def test_any_kind_of_run_mends_a_part(folder, options):
    folder.fill(6)
    folder.extract()
    damage(folder, newest_part(folder), "cut")
    folder.extract(**options)
    assert folder.table() == folder.fresh_table()


def test_a_damaged_part_does_not_hide_the_loss_of_most_images(folder):
    keys = folder.fill(20, "a")
    folder.extract()
    damage(folder, newest_part(folder), "missing")
    for key in keys[1:]:
        folder.source.remove(key)
    with pytest.raises(InputError, match="19 of 20 stored images"):
        folder.extract()


@pytest.mark.parametrize("answer", [(403, "InvalidObjectState"), (500, "InternalError")], ids=str)
def test_a_part_that_the_storage_will_not_give_up_is_measured_again(bucket, proxy, monkeypatch, answer):
    monkeypatch.setenv("IMGATTR_RETRY_SECONDS", "0.3")
    bucket.fill(6)
    bucket.extract()
    key = newest_part(bucket)
    proxy.rule = lambda request: refusal(*answer) if request.path.endswith(key) else None
    assert bucket.extract().measured == 3 and bucket.table() == bucket.fresh_table()


def test_a_part_that_is_damaged_in_mid_run_is_not_copied_on(bucket, proxy):
    bucket.fill(6)
    bucket.extract()
    bucket.put("b/new.png", 50)
    key = newest_part(bucket)
    once(proxy, lambda request: request.path.endswith("new.png"), lambda: damage(bucket, key, "cut"))
    bucket.extract()
    assert bucket.table() == bucket.fresh_table()


def test_rot_that_leaves_size_and_time_alone_is_found(folder):
    folder.fill(6)
    folder.extract()
    path = Path(folder.store, newest_part(folder))
    times = path.stat()
    path.write_bytes(with_huge_light(path.read_bytes(), folder.table()["light"][0].as_py()))
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
    with pytest.raises(JobError, match="damaged"):
        read_table(folder.store, ["light"])
    assert folder.extract().measured == 3


@pytest.mark.slow
def test_no_flipped_bit_gives_other_values(folder):
    folder.fill(6, "a")
    folder.extract()
    path, snapshot = Path(folder.store, newest_part(folder)), Store(folder.store).current()
    data, columns = path.read_bytes(), ["image", "status", *snapshot.schema.names[-6:], "light"]
    expected, refused = snapshot.read(columns), 0
    for position in range(0, len(data), 5):
        path.write_bytes(flipped(data, position, position % 8))
        try:
            assert snapshot.read(columns) == expected, position
        except JobError as error:
            assert path.name in str(error)
            refused += 1
    assert refused > 100


@pytest.mark.parametrize("how", ["cut", "flipped"])
@pytest.mark.parametrize("when", ["between runs", "before assembly"])
def test_a_damaged_piece_is_measured_again(place, monkeypatch, how, when):
    place.fill(6)
    make_layout = attempt.make_layout

    def sabotaged(*arguments, **options):
        monkeypatch.setattr(attempt, "make_layout", make_layout)
        damage(place, next(entry.key for entry in place.files() if entry.key.startswith("_staging")), how)
        if when == "between runs":
            raise KeyboardInterrupt
        return make_layout(*arguments, **options)

    monkeypatch.setattr(attempt, "make_layout", sabotaged)
    if when == "between runs":
        with pytest.raises(KeyboardInterrupt):
            place.extract()
    place.extract()
    assert place.table() == place.fresh_table() and status(place.store)["staged_pieces"] == 0


def test_gc_keeps_the_newest_whole_snapshot_and_rollback_refuses_a_damaged_one(place):
    place.fill(4)
    place.extract()
    whole = place.table()
    for number in (1, 2):
        place.put("a/000.png", 50 + number)
        place.extract()
        damage(place, newest_part(place), "cut")
    with pytest.raises(InputError, match="snapshot 2 is not whole"):
        rollback(place.store)
    assert gc(place.store, keep=1).kept == [1, 3]
    rollback(place.store, to=1)
    assert place.table() == whole


def test_gc_leaves_no_empty_folder(folder):
    folder.fill(4)
    folder.extract()
    os.makedirs(f"{folder.store}/snapshots/000002-0123456789ab/part=c-a")
    for category in "ab":
        folder.objects.remove(f"{newest_part(folder, category)}")
        os.makedirs(Path(folder.store, newest_part(folder, category)).parent)
    current = folder.extract().path
    gc(folder.store, keep=1)
    assert os.listdir(f"{folder.store}/snapshots") == [os.path.basename(current)]
