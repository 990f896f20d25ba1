import struct
import zlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from imgattr_dist import InputError, JobError
from imgattr_dist.attributes import colour, registry
from imgattr_dist.imaging.formats import MAX_BYTES
from imgattr_dist.workflows.operate import errors
from tests.support.data import blotches, encoded

# Loaded by each new decoder process: a file that ends in one of these words does what a decoder's bug might.
SABOTAGE = """
import ctypes, time
from PIL import Image
real_open = Image.open
def sabotaged(file, *arguments, **options):
    word = file.getvalue()[-5:]
    if word == b"CRASH": ctypes.string_at(0)
    if word == b"STALL": time.sleep(1000)
    if word == b"BLOAT": bytearray(6 * 2**30)
    return real_open(file, *arguments, **options)
Image.open = sabotaged
"""


def reasons(place):
    return {row["image"]: row["status"] for row in errors(place.store)}


def png_claiming(width, height):
    png = encoded(blotches(0))
    header = b"IHDR" + struct.pack(">II", width, height) + png[24:29]
    return png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]


def test_broken_files_get_a_reason_and_other_files_are_skipped(place):
    place.put("a/no extension", 1)
    place.put("a/really-a-png.TXT", 2)
    broken = {"a/cut.jpg": encoded(blotches(3), "JPEG")[:-300], "a/empty.png": b"", "a/page.JPG": b"<html>"}
    broken["a/bomb.png"] = png_claiming(20_000, 20_000)
    others = {
        "a/.DS_Store": b"\0\0\0\1Bud1",
        "a/._photo.jpg": b"\0\5\x16\7\0",
        "a/photo.xmp": b"<x>" * 50_000,
        "c/only.json": b"{}",
    }
    for key, content in (broken | others).items():
        place.put(key, content)
    summary = place.extract()
    assert (summary.measured, summary.failed, summary.skipped) == (2, 4, 4)
    assert reasons(place) == {
        "a/cut.jpg": "corrupt",
        "a/empty.png": "empty",
        "a/page.JPG": "unsupported",
        "a/bomb.png": "too large",
    }
    assert len(place.table()) == 6 and place.table()["light"].null_count == 4


def test_a_file_past_the_byte_limit_is_refused_unread(folder):
    (key,) = folder.fill(1)
    folder.put("a/huge.png", 1)
    with open(f"{folder.images}/a/huge.png", "ab") as file:
        file.truncate(100 * MAX_BYTES)
    folder.extract()
    assert reasons(folder) == {"a/huge.png": "too large"} and key in folder.table()["image"].to_pylist()


def test_a_file_that_crashes_hangs_or_bloats_the_decoder_costs_one_row(bucket, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(SABOTAGE)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("IMGATTR_DECODE_SECONDS", "3")
    bucket.fill(6)
    for word in ("CRASH", "STALL", "BLOAT"):
        bucket.put(f"a/{word}.png", encoded(blotches(0)) + word.encode())
    with ThreadPoolExecutor(1) as new_thread:  # Which gets a new decoder.
        assert new_thread.submit(bucket.extract).result().measured == 6
    assert reasons(bucket) == {"a/CRASH.png": "crashed", "a/STALL.png": "timeout", "a/BLOAT.png": "too large"}


@pytest.mark.parametrize("always", [False, True])
def test_a_family_that_fails_costs_a_row_only_if_the_image_is_to_blame(folder, monkeypatch, always):
    def fragile(pictures):
        if always or any(picture.width == 7 for picture in pictures):
            raise RuntimeError("out of luck")
        return colour.family().measure(pictures)

    monkeypatch.setattr(
        registry, "_factory", lambda name: lambda: replace(colour.family(), measure=fragile, batch_size=3)
    )
    folder.fill(4)
    folder.put("a/odd.png", encoded(blotches(0, (7, 7))))
    if always:
        with pytest.raises(JobError, match="does not work on a worker"):
            folder.extract()
    else:
        assert folder.extract().measured == 4 and reasons(folder) == {"a/odd.png": "not measurable"}


def test_a_folder_without_images_is_refused(folder):
    folder.put("notes.txt", b"hello")
    with pytest.raises(InputError, match="none of the files"):
        folder.extract()
