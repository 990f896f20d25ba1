import csv
import gzip
import io
import json
import os
from dataclasses import replace
from datetime import UTC, datetime
from urllib.parse import quote_plus

import pyarrow as pa
import pyarrow.orc as orc
import pyarrow.parquet as pq
import pytest

from imgattr_dist import InputError, JobError
from imgattr_dist.attributes import colour, registry
from imgattr_dist.extraction import attempt, lookup
from imgattr_dist.sheets import batches
from imgattr_dist.storage.locations import open_objects
from imgattr_dist.storage.store import Store
from imgattr_dist.workflows.operate import errors, status
from tests.support.data import blotches, encoded
from tests.support.stores import write_sheet


@pytest.fixture
def manifest(tmp_path):
    return lambda **columns: write_sheet(tmp_path / "manifest.csv", **columns)


def facts(place):
    entries = sorted(place.source.list())
    times = [datetime.fromtimestamp(entry.modified, UTC) for entry in entries]
    keys, etags, sizes = ([entry[field] for entry in entries] for field in range(3))
    return {"key": keys, "etag": etags, "size": sizes, "last_modified": times}


def asked_about_images(proxy):
    """Each (method, key) since the last call. A listing has no key."""
    requests = [r for r in proxy.requests if "/images/" in r.path + r.query and "_commits" not in r.query]
    proxy.requests.clear()
    return sorted((request.method, request.path.partition("/images/")[2]) for request in requests)


def categories(place):
    return dict(zip(*place.table().select(["image", "category"]).to_pydict().values(), strict=True))


def test_a_manifest_of_everything_gives_the_listing_s_table_with_each_key_once(place, manifest):
    keys = place.fill(6)
    spellings = [*keys, f"{place.images}/{keys[0]}", f"./{keys[1]}", keys[2], "", "a/"]
    assert place.extract(manifest=manifest(image=spellings)).listed == 6
    assert place.table() == place.fresh_table()
    assert not place.extract().committed and not place.extract(manifest=manifest(url=spellings)).committed


@pytest.mark.parametrize("columns", [["etag"], ["size", "last_modified"]], ids=str)
def test_an_unchanged_object_costs_no_request(bucket, proxy, manifest, columns):
    keys = bucket.fill(6)
    bucket.extract()

    def run():
        listed = facts(bucket)
        proxy.requests.clear()
        return bucket.extract(manifest=manifest(**{name: listed[name] for name in ("key", *columns)}))

    assert not run().committed and asked_about_images(proxy) == []
    bucket.put(keys[0], 77)
    bucket.put("c/new.png", 78)
    assert run().measured == 2
    assert asked_about_images(proxy) == [("GET", keys[0]), ("GET", "c/new.png"), ("HEAD", keys[0])]
    assert not run().committed and asked_about_images(proxy) == []
    assert bucket.table() == bucket.fresh_table()


def test_a_warehouse_s_own_times_are_checked_once_and_then_remembered(bucket, proxy, manifest):
    bucket.put("a/notes.txt", b"no image")
    bucket.fill(3)
    bucket.extract()
    listed = facts(bucket)
    path = manifest(key=listed["key"], size=listed["size"], updated_at=["2024-05-01 10:00:00+02"] * 4)
    proxy.requests.clear()
    assert bucket.extract(manifest=path).measured == 0
    assert asked_about_images(proxy) == [("HEAD", key) for key in listed["key"]]
    assert not bucket.extract(manifest=path).committed and asked_about_images(proxy) == []


def test_a_change_of_the_same_size_to_an_earlier_time_is_seen(folder, manifest):
    folder.put("a/1.bmp", b"BM broken one")
    keys = ["a/1.bmp", *folder.fill(1)]
    sizes = [os.path.getsize(f"{folder.images}/{key}") for key in keys]
    folder.extract(manifest=manifest(key=keys, size=sizes, mtime=[1_700_000_000] * 2))
    folder.put("a/1.bmp", b"BM broken two")
    assert folder.extract(manifest=manifest(key=keys, size=sizes, mtime=[1_600_000_000, 1_700_000_000])).failed == 1
    assert folder.table() == folder.fresh_table()


@pytest.mark.parametrize("etags", [None, "out of date", "two versions"])
def test_where_a_manifest_does_not_vouch_the_storage_is_asked(place, manifest, etags):
    keys = place.fill(4)
    place.extract()
    before = facts(place)["etag"]
    place.put(keys[0], 77)
    path = {
        None: lambda: manifest(key=keys),
        "out of date": lambda: manifest(key=keys, etag=["0"] * 4),
        "two versions": lambda: manifest(key=keys * 2, etag=before + facts(place)["etag"]),
    }[etags]()
    assert place.extract(manifest=path, dry_run=True).measured == place.extract(manifest=path).measured == 1
    assert not place.extract(manifest=path).committed and place.table() == place.fresh_table()


@pytest.mark.slow
def test_many_lookups_go_to_the_workers(folder, manifest, monkeypatch):
    keys = folder.fill(12)
    folder.extract()
    folder.put(keys[0], 77)
    monkeypatch.setattr(lookup, "_IMAGES_A_TASK", 1)
    assert folder.extract(manifest=manifest(key=keys), engine="dask", workers=1).measured == 1


def test_a_killed_run_on_bare_keys_resumes(folder, manifest, monkeypatch):
    path = manifest(key=folder.fill(6))
    with monkeypatch.context() as patch, pytest.raises(TypeError):
        patch.setattr(attempt, "make_layout", None)
        folder.extract(manifest=path)
    assert folder.extract(manifest=path).measured == 0 and folder.table() == folder.fresh_table()
    assert status(folder.store)["staged_pieces"] == 0


@pytest.mark.parametrize("columns", [[], ["etag"], ["size", "last_modified"]], ids=str)
def test_a_missing_object_is_a_failure_until_it_arrives(place, manifest, columns):
    keys, listed = place.fill(3), facts(place)
    path = manifest(key=[*keys, "a/late.png"], **{name: [*listed[name], listed[name][0]] for name in columns})
    assert place.extract(manifest=path).failed == 1
    (error,) = errors(place.store)
    assert (error["image"], error["status"]) == ("a/late.png", "unreadable") and "in the manifest" in error["error"]
    assert not place.extract(manifest=path, max_failures=0).committed
    place.put("a/late.png", 9)
    assert place.extract(manifest=path).measured == 1 and place.table() == place.fresh_table()


def test_many_missing_objects_stop_the_run_and_keys_of_another_folder_stop_it_at_once(folder, manifest):
    keys = folder.fill(30)
    with pytest.raises(InputError, match=r"none of 20 keys .*/images/images/"):
        folder.extract(manifest=manifest(key=[f"images/{key}" for key in keys]))
    with pytest.raises(JobError, match="11 of the table's 41"):
        folder.extract(manifest=manifest(key=[*keys, *(f"a/gone{number}.png" for number in range(11))]))


@pytest.mark.parametrize(
    "key",
    ["../secret.png", "a/../../x.png", "/etc/x.png", "s3://other/images/a.png", "https://cdn/a.png", "{}-2/a.png"],
)
def test_a_key_outside_images_is_refused(place, manifest, key):
    path = manifest(key=[*place.fill(2), key.format(place.images)])
    with pytest.raises(InputError, match="is outside"):
        place.extract(manifest=path)
    assert place.files() == []


def test_the_guard_against_mass_removal_holds(folder, manifest):
    keys = folder.fill(6)
    folder.extract()
    with pytest.raises(InputError, match=r"4 of 6 stored images are not in .*manifest\.csv"):
        folder.extract(manifest=manifest(key=keys[:2]))
    with pytest.raises(InputError, match=r"no files in .*manifest\.csv"):
        folder.extract(manifest=manifest(key=[]))
    assert folder.extract(manifest=manifest(key=keys[:2]), allow_removals=True).removed == 4


def test_a_category_column_sets_the_category_and_changing_it_reads_no_image(folder, manifest):
    keys = folder.fill(4, "a")
    folder.extract(manifest=manifest(key=keys, category=["007", "Men's / Shoes", "", "007"]))
    assert list(categories(folder).values()) == ["007", "Men's / Shoes", "a", "007"]
    summary = folder.extract(manifest=manifest(key=keys, category=["x", "x", "y", "007"]))
    assert (summary.measured, summary.moved) == (0, 3) and list(categories(folder).values()) == ["x", "x", "y", "007"]
    assert "--manifest" in Store(folder.store).current().adding("quality")
    with pytest.raises(InputError, match="give --manifest too"):
        folder.extract(categories="a")
    assert not folder.extract().committed
    assert folder.extract(category_depth=1).moved == 4 and folder.table() == folder.fresh_table()


def test_a_run_of_one_category_neither_doubles_nor_loses_an_image_that_moves(folder, manifest, caplog):
    keys = folder.fill(6, "a")
    folder.extract(manifest=manifest(key=keys[:4], category="xxyy"))
    path = manifest(key=keys, category="xyxyxy")
    assert folder.extract(manifest=path, categories="x").measured == 1
    assert categories(folder) == dict(zip(keys, "xxyyx", strict=False)) and "without --category: 2" in caplog.text
    with pytest.raises(InputError, match="run without --category"):
        folder.extract(manifest=write_sheet(path.with_name("z.csv"), key=keys[:4], category="zzzz"), categories="z")
    assert folder.extract(manifest=path).measured == 1 and categories(folder) == dict(zip(keys, "xyxyxy", strict=True))


def test_given_categories_are_remembered_while_any_row_has_one(folder, manifest):
    keys = folder.fill(4)
    folder.extract(manifest=manifest(key=keys[1:], category="XXX"))
    folder.extract(manifest=manifest(key=keys), categories=["X", "a"])
    with pytest.raises(InputError, match="give --manifest too"):
        folder.extract(categories="b")


def test_failures_of_bare_keys_are_counted_once(folder, manifest, monkeypatch):
    path = manifest(key=folder.fill(12))
    folder.put("a/000.png", encoded(blotches(0, (80, 48))))

    def only_wide(pictures):
        assert pictures[0].width > 64
        return colour.family().measure(pictures)

    monkeypatch.setattr(registry, "_factory", lambda name: lambda: replace(colour.family(), measure=only_wide))
    assert folder.extract(manifest=path, max_failures=1).failed == 11
    assert folder.extract(manifest=path).failed == 11 and not folder.extract(manifest=path).committed


def test_a_time_that_cannot_vouch_makes_no_snapshot(folder, manifest):
    keys = folder.fill(2)
    folder.extract()
    assert not folder.extract(manifest=manifest(key=keys, time=["2026-01-01"] * 2)).committed
    assert not folder.extract(manifest=manifest(key=keys, size=[42, 43], time=["2026-01-02"] * 2)).committed


def test_columns_of_other_names_and_a_warehouse_s_spellings(folder, manifest, caplog):
    keys = folder.fill(3, "a")
    path = manifest(key=range(4), photo=[*keys, ""], kind=["7.0", "\\N", "7", "7"])
    folder.extract(manifest=path, manifest_columns=["image=photo", "category=kind"])
    assert list(categories(folder).values()) == ["7", "a", "7"] and "have no key: 1" in caplog.text
    assert "--manifest-column=image=photo" in Store(folder.store).current().remedy
    with pytest.raises(InputError, match="no column 'type'"):
        folder.extract(manifest=path, manifest_columns={"image": "photo", "category": "type"})


def test_a_folder_as_spark_writes_it(place, tmp_path):
    keys, folder = place.fill(5), open_objects(f"{place.store}-manifest")
    sink = io.BytesIO()
    pq.write_table(pa.table({"path": keys[:2], "price": [1, 2]}), sink)
    folder.write("category=a%2Fb/part-0.snappy.parquet", sink.getvalue())
    folder.write("category=7/part-0.csv.gz", gzip.compress("\n".join(["path", *keys[2:]]).encode()))
    folder.write("category=8/part-0.csv", b"path\n")
    folder.write("_SUCCESS", b"")
    folder.write("query.csv.metadata", b"\0\1")
    folder.write("category=7/.part-0.crc", b"\0\1")
    place.extract(manifest=folder.url)
    assert list(categories(place).values()) == ["a/b", "a/b", "7", "7", "7"]
    folder.write("_temporary/0/part-1", b"")
    with pytest.raises(InputError, match="still being written"):
        place.extract(manifest=folder.url)


@pytest.mark.parametrize("is_large", [False, True])
@pytest.mark.parametrize(
    "text", ['\ufeffImage;Category\r\n"a/é, 1.png"; hats\r\n;\r\n', 'sku,KEY,category\n"7\n8","a/é, 1.png",hats']
)
def test_csv_as_it_is_saved(folder, tmp_path, monkeypatch, text, is_large):
    if is_large:
        monkeypatch.setattr(batches, "_SHEET_BYTES", 30)
    folder.put("a/é, 1.png", 1)
    (tmp_path / "list").write_bytes(text.encode())
    folder.extract(manifest=tmp_path / "list")
    assert categories(folder) == {"a/é, 1.png": "hats"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "there is no manifest"),
        (b"a/000.png\nb/001.png\n", "needs a header with a column called image, key, path"),
        (b"a/000.png\n", "needs a header"),
        (b"key,category\na/000.png,x\nb/00", "cut short"),
        (b"PAR1 cut short", "cannot be read"),
        (gzip.compress(b"key\n" + b"a/000.png\n" * 99, mtime=0)[:-12], "cannot be read"),
    ],
)
def test_a_broken_manifest_is_named(folder, tmp_path, content, message):
    folder.fill(2)
    if content:
        (tmp_path / "list").write_bytes(content)
    with pytest.raises(InputError, match=message):
        folder.extract(manifest=tmp_path / "list")


def inventory_file(rows, kind):
    sink = io.BytesIO()
    if kind == "CSV":
        text = io.StringIO()
        encoded = (row | {"key": quote_plus(row["key"], "/")} for row in rows)
        csv.writer(text, quoting=csv.QUOTE_ALL).writerows(row.values() for row in encoded)
        return gzip.compress(text.getvalue().encode())
    (pq if kind == "Parquet" else orc).write_table(pa.Table.from_pylist(rows), sink)
    return sink.getvalue()


@pytest.mark.parametrize("kind", ["CSV", "Parquet", "ORC"])
def test_an_s3_inventory(bucket, proxy, kind):
    bucket.fill(2)
    bucket.put("a b/50%+é.png", 5)
    (name, _, prefix), listed = bucket.images.removeprefix("s3://").partition("/"), facts(bucket)
    current = [(f"{prefix}/{key}", True, False, etag) for key, etag in zip(listed["key"], listed["etag"], strict=True)]
    others = [("elsewhere/1.png", True, False, "0"), (f"{prefix}/deleted.png", True, True, "")]
    old_versions = [(f"{prefix}/deleted.png", False, False, "0"), (current[0][0], False, False, "0")]
    columns = ["bucket", "key", "is_latest", "is_delete_marker", "e_tag"]
    rows = [dict(zip(columns, [name, *row], strict=True)) for row in current + others + old_versions]
    reports = open_objects(f"{bucket.store}-inventory")
    files = [{"key": f"{reports.url.split('/', 3)[3]}/data/{number}"} for number in range(2)]
    for number in range(2):
        reports.write(f"data/{number}", inventory_file(rows[number::2], kind))
    about = {"sourceBucket": name, "fileFormat": kind, "fileSchema": "Bucket, Key, IsLatest, IsDeleteMarker, ETag"}
    reports.write("2026-01-01T01-00Z/manifest.json", json.dumps(about | {"files": files[:1]}).encode())
    reports.write("2026-01-02T01-00Z/manifest.json", json.dumps(about | {"files": files}).encode())

    assert bucket.extract(manifest=reports.url).listed == 3 and bucket.table() == bucket.fresh_table()
    proxy.requests.clear()
    assert not bucket.extract(manifest=f"{reports.url}/2026-01-02T01-00Z/manifest.json").committed
    assert asked_about_images(proxy) == []
    reports.remove("data/1")
    with pytest.raises(InputError, match="data/1, a part of the manifest, is missing"):
        bucket.extract(manifest=reports.url)
