"""`misread-by-1` holds some files, and the store that the first release made of them. It is never written again."""

import os
import shutil
import struct
from pathlib import Path

import pytest

from imgattr_dist import JobError
from imgattr_dist.extraction import fetching
from imgattr_dist.storage.store import Store
from imgattr_dist.workflows.operate import errors

RELEASED = Path(__file__).parent / "misread-by-1"


@pytest.fixture
def released(folder, tmp_path):
    shutil.copytree(RELEASED, tmp_path, dirs_exist_ok=True)
    for image in (tmp_path / "images").glob("*/*"):
        os.utime(image, (0, 0))
    commit = tmp_path / "store/_commits/000001.json"
    commit.write_text(commit.read_text().replace('"/images"', f'"{folder.images}"'))
    return folder


def by_image(table):
    return {row["image"]: row for row in table.to_pylist()}


def versions_of(store):
    return [(family.name, family.version) for family in Store(store).latest().families]


def test_only_the_misread_files_are_measured_again_and_only_once(released, monkeypatch):
    before, versions = by_image(released.table()), versions_of(released.store)
    summary = released.extract(families=None, max_failures=0)
    after, fresh = by_image(released.table()), by_image(released.fresh_table("colour,shape"))
    assert (summary.measured, summary.failed) == (6, 1) and versions_of(released.store) == versions
    for image, row in after.items():
        assert row == (before if image.startswith("sound/") else fresh)[image]
        assert (row == before[image]) == image.startswith("sound/")
    assert [row["image"] for row in errors(released.store)] == ["misread/raw.dng", "sound/cut.jpg"]

    monkeypatch.setattr(fetching, "open_objects", None)
    assert not released.extract(families=None).committed


def test_a_misread_file_loses_the_values_of_families_that_are_left_out(released):
    released.extract(families="colour")
    rows = by_image(released.table())
    assert rows["misread/hdr.avif"]["edges"] is None and rows["sound/photo.avif"]["edges"] is not None


def test_a_run_of_one_category_leaves_the_others_to_be_mended_later(released):
    assert released.extract(families=None, categories="sound").measured == 0
    assert released.extract(families=None).measured == 6


def test_its_parts_gain_checksums(released):
    released.extract(families=None)
    snapshot = Store(released.store).current()
    (part,) = (part for part in snapshot.commit.parts if part.category == "sound")
    path, light = Path(snapshot.path, part.file), by_image(released.table())["sound/photo.jpg"]["light"]
    path.write_bytes(path.read_bytes().replace(struct.pack("<f", light), struct.pack("<f", 1.8e38)))
    with pytest.raises(JobError, match="checksum"):
        snapshot.read(snapshot.schema.names)


def test_a_blank_picture_that_is_out_of_reach_that_night_is_mended_later(released, tmp_path):
    os.rename(tmp_path / "images/misread/cut-out.png", tmp_path / "away.png")
    os.symlink(tmp_path / "nowhere", tmp_path / "images/misread/cut-out.png")
    released.extract(families=None)
    os.replace(tmp_path / "away.png", tmp_path / "images/misread/cut-out.png")
    released.extract(families=None)
    assert by_image(released.table())["misread/cut-out.png"]["light"] < 0.9
