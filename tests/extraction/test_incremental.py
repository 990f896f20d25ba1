import os
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import HealthCheck, given, settings, strategies as st

from imgattr_dist import InputError, measure
from imgattr_dist.attributes import colour, shape
from imgattr_dist.extraction import layout
from imgattr_dist.storage.local import LocalObjects
from imgattr_dist.storage.objects import ObjectRefused
from imgattr_dist.storage.store import Store
from imgattr_dist.workflows.operate import errors, gc
from tests.support.running import Place


def counts(summary):
    return summary.listed, summary.measured, summary.reused, summary.removed, summary.failed


@pytest.fixture
def new_colour(monkeypatch):
    """Call it to install another version of the colour family."""
    from imgattr_dist.attributes import registry

    original = registry._factory

    def changed():
        return replace(colour.family(), revision="new")

    return lambda: monkeypatch.setattr(
        registry, "_factory", lambda name: changed if name == "colour" else original(name)
    )


def test_a_second_run_reads_no_image_and_writes_nothing(bucket, proxy):
    bucket.fill(6)
    bucket.put("a/.DS_Store", b"\0\0\0\1Bud1")
    bucket.put("a/broken.jpg", b"\xff\xd8\xff")
    first = bucket.extract()
    proxy.requests.clear()
    second = bucket.extract()
    assert (counts(second), second.skipped, second.path) == ((8, 0, 7, 0, 0), 1, first.path)
    assert proxy.image_reads() == [] and proxy.writes() == []


def test_only_new_and_changed_objects_are_read(bucket, proxy):
    bucket.fill(6)
    bucket.extract()
    bucket.put("a/000.png", 100)
    bucket.put("c/new.png", 101)
    bucket.source.remove("b/001.png")
    proxy.requests.clear()
    assert counts(bucket.extract()) == (6, 2, 4, 1, 0)
    assert proxy.image_reads() == ["a/000.png", "c/new.png"]
    assert bucket.table() == bucket.fresh_table()


def test_unchanged_parts_are_hard_links_and_new_images_form_a_new_part(folder):
    folder.fill(4)
    first = folder.extract()
    folder.put("a/new.png", 50)
    second = folder.extract()
    before, after = (Store(folder.store).read_commit(number).parts for number in (1, 2))
    assert set(before) < set(after) and len(after) == 3
    assert all(os.path.samefile(f"{first.path}/{part.file}", f"{second.path}/{part.file}") for part in before)


def test_a_new_family_is_computed_alone_and_a_store_keeps_its_families(folder):
    folder.fill(4)
    folder.extract()
    expected = folder.fresh_table("colour,shape")
    assert folder.extract(families="colour,shape", dry_run=True).families == {"colour": 0, "shape": 4}
    assert folder.extract(families="shape").measured == 4
    assert folder.table() == expected
    folder.put("a/new.png", 9)
    folder.extract(families=None)
    assert folder.table() == folder.fresh_table("colour,shape")


def test_a_family_left_out_is_null_for_changed_images_until_it_is_asked_for(folder):
    folder.fill(4)
    folder.extract(families="colour,shape")
    folder.put("a/000.png", 77)
    folder.extract(families="colour")
    assert [value is None for value in folder.table()[shape.family().columns[0].name].to_pylist()] == [True] + [
        False
    ] * 3
    assert folder.extract(families=None).measured == 1
    assert folder.table() == folder.fresh_table("colour,shape")


def test_a_changed_family_is_computed_alone_and_for_every_category(folder, new_colour):
    folder.fill(4)
    folder.extract(families="colour,shape")
    new_colour()
    assert folder.extract(families=None, dry_run=True).families == {"colour": 4, "shape": 0}
    with pytest.raises(InputError, match=r"colour has changed.*without --category"):
        folder.extract(categories="a")
    assert folder.extract(families=None).measured == 4
    assert Store(folder.store).latest().family("colour").version.startswith("new")
    assert folder.table() == folder.fresh_table("colour,shape")


def test_a_category_run_lists_and_touches_only_that_category(bucket, proxy):
    bucket.fill(6, ("a", "ab"))
    bucket.extract()
    bucket.source.remove("ab/001.png")
    proxy.requests.clear()
    assert counts(bucket.extract(categories="a", rebuild=True)) == (3, 3, 0, 0, 0)
    assert proxy.image_reads() == ["a/000.png", "a/002.png", "a/004.png"]
    listings = [r.query for r in proxy.requests if "/images" in r.query and "max-keys=1" not in r.query]
    assert listings and all("/images/a/" in query for query in listings)
    assert len(bucket.table()) == 6


def test_a_family_added_to_one_category_gives_the_others_empty_columns(folder):
    folder.fill(4)
    folder.extract()
    folder.extract(families="shape", categories="b")
    assert [value is None for value in folder.table()["edges"].to_pylist()] == [True, True, False, False]
    assert folder.extract(families=None).measured == 2


def test_a_dry_run_estimates_and_writes_nothing(place):
    place.fill(40)
    summary = place.extract(dry_run=True)
    assert counts(summary) == (40, 40, 0, 0, 0) and summary.estimated_seconds > 0
    assert place.files() == []


def test_small_parts_are_merged_and_large_categories_split(folder, monkeypatch):
    monkeypatch.setattr(layout, "PART_ROWS", 16)
    for number in range(layout.SMALL_PARTS):
        folder.put(f"a/{number}.png", number)
        folder.extract()
    assert [part.rows for part in Store(folder.store).latest().parts] == [layout.SMALL_PARTS]
    folder.fill(40, ("b",))
    folder.extract()
    assert sorted(part.rows for part in Store(folder.store).latest().parts if part.category == "b") == [13, 13, 14]
    assert folder.table() == folder.fresh_table()


def test_product_folders_make_no_categories_until_a_depth_is_given(folder):
    folder.fill(50, [f"SKU{number}" for number in range(25)])
    folder.extract()
    assert set(folder.table()["category"].to_pylist()) == {"uncategorised"}
    assert folder.extract(category_depth=1).measured == 0
    assert len(set(folder.table()["category"].to_pylist())) == 25


def test_deeper_categories_and_the_top_level(folder):
    for number, key in enumerate(["top.png", "a/1.png", "a/b/2.png", "a/b/c/3.png"]):
        folder.put(key, number)
    folder.extract(category_depth=2)
    assert folder.table()["category"].to_pylist() == ["a", "a/b", "a/b", "uncategorised"]
    assert [folder.extract(categories=name).listed for name in ("a", "a/b", "uncategorised")] == [1, 2, 1]


def test_a_store_below_the_images_is_not_listed(folder):
    folder.fill(3)
    folder.store = f"{folder.images}/table"
    folder.extract()
    assert counts(folder.extract()) == (3, 0, 3, 0, 0)


def test_measure_gives_the_stored_values(folder):
    (key,) = folder.fill(1)
    folder.extract(families="pixel")
    values = measure(f"{folder.images}/{key}", "pixel")
    assert len(values) == 59 and values == folder.table().select(list(values)).to_pylist()[0]


KEYS = st.sampled_from(["a/1.png", "a/2.png", "a/3.png", "b/1.png", "b/notes", "top.png"])
STEPS = st.one_of(
    st.tuples(st.just("put"), KEYS, st.one_of(st.integers(0, 50), st.sampled_from([b"text", b"\x89PNG broken"]))),
    st.tuples(st.just("delete"), KEYS),
    st.tuples(st.just("run"), st.sampled_from(["colour", "shape", None]), st.sampled_from([(), "a"]), st.booleans()),
    st.tuples(st.just("gc")),
    st.tuples(st.just("forbid"), KEYS),
    st.tuples(st.just("damage"), st.integers(0, 9), st.sampled_from(["missing", "cut", "flipped"])),
)


def damage(place, number, how):
    """In place, so that every snapshot which shares the part is hit."""
    snapshot = Store(place.store).current()
    path = Path(snapshot.path, snapshot.commit.parts[number % len(snapshot.commit.parts)].file)
    if how == "missing" or not path.exists():
        path.unlink(missing_ok=True)
    else:
        data = bytearray(path.read_bytes())
        data[len(data) * number // 10] ^= 1
        path.write_bytes(data[: len(data) // 2 + 1] if how == "cut" else data)


@pytest.mark.slow
@settings(max_examples=60, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(st.lists(STEPS, min_size=6, max_size=16))
def test_any_history_ends_equal_to_a_fresh_run(tmp_path_factory, steps):
    forbidden, read_with = set(), LocalObjects.read_with

    def guarded(objects, key, reader):
        if key in forbidden:
            raise ObjectRefused(f"{key}: Permission denied")
        return read_with(objects, key, reader)

    place = Place(tmp_path_factory.mktemp("history"))
    place.put("a/always.png", 99)
    with patch.multiple(layout, PART_ROWS=3, SMALL_PARTS=2), patch.object(LocalObjects, "read_with", guarded):
        place.extract()
        for number, (action, *details) in enumerate(steps):
            if action in ("put", "forbid"):
                place.put(details[0], details[1] if action == "put" else number)
                os.utime(f"{place.images}/{details[0]}", (number, number))  # Two writes may fall in one clock tick.
                forbidden.update(details[:1] if action == "forbid" else ())
            elif action == "delete":
                place.source.remove(*details)
            elif action == "run":
                place.extract(families=details[0], categories=details[1], rebuild=details[2], allow_removals=True)
            elif action == "damage":
                damage(place, *details)
            else:
                gc(place.store, keep=1)
        place.extract(families="colour,shape", allow_removals=True)
        present = {entry.key for entry in place.source.list()}
        assert {row["image"] for row in errors(place.store) if row["status"] == "unreadable"} == forbidden & present
        assert not place.extract(families=None, max_failures=0).committed

        forbidden.clear()
        place.extract(families=None)
        assert place.table() == place.fresh_table("colour,shape")
        assert not place.extract(families=None).committed
