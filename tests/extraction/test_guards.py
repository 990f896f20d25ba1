import pytest

from imgattr_dist import InputError, JobError
from imgattr_dist.extraction import tasks
from imgattr_dist.workflows.operate import errors, gc, rollback, status
from tests.support.proxy import refusal
from tests.support.running import imgattr


@pytest.fixture
def stored(place):
    place.keys = place.fill(6)
    place.extract()
    return place


def test_an_empty_listing_stops_the_run_unless_removals_are_allowed(stored):
    before = stored.files()
    for key in stored.keys:
        stored.source.remove(key)
    with pytest.raises(InputError, match=r"no files in.*--allow-removals"):
        stored.extract()
    assert stored.files() == before
    assert stored.extract(allow_removals=True).removed == 6
    assert len(stored.table()) == 0 and "light" in stored.table().column_names


def test_losing_most_images_stops_the_run(stored):
    for key in stored.keys[:4]:
        stored.source.remove(key)
    with pytest.raises(InputError, match="4 of 6 stored images"):
        stored.extract()
    assert len(stored.table()) == 6


def test_other_images_than_the_stores_stop_the_run(stored):
    stored.images += "/a"
    with pytest.raises(InputError, match="this store describes"):
        stored.extract()


def test_a_mistyped_category_is_never_a_removal(stored):
    with pytest.raises(InputError, match="no files in category 'c'"):
        stored.extract(categories=["a", "c"], allow_removals=True)


def test_a_failed_listing_leaves_the_table(bucket, proxy, monkeypatch):
    bucket.fill(4)
    bucket.extract()
    before = bucket.files()
    monkeypatch.setenv("IMGATTR_RETRY_SECONDS", "0.3")
    proxy.rule = lambda r: refusal(500, "InternalError") if "/images" in r.query and "max-keys" not in r.query else None
    with pytest.raises(JobError, match="InternalError"):
        bucket.extract()
    assert bucket.files() == before


def test_failures_above_the_budget_exit_with_1_and_leave_the_last_snapshot(bucket):
    bucket.fill(4)
    first = bucket.extract()
    for number in range(12):
        bucket.put(f"a/bad{number}.jpg", b"<html>not found</html>")
    assert (
        "12 of the table's 16 images"
        in imgattr("extract", bucket.images, bucket.store, "--engine", "inline", code=1).stderr
    )
    assert status(bucket.store)["path"] == first.path
    assert bucket.extract(max_failures=1).failed == 12
    assert {row["status"] for row in errors(bucket.store)} == {"unsupported"}


@pytest.mark.parametrize(
    ("variable", "value", "code", "cause"),
    [
        ("AWS_SECRET_ACCESS_KEY", "a-wrong-secret-that-must-not-leak", 2, "refused the keys"),
        ("AWS_ACCESS_KEY_ID", "nobody", 2, "refused the keys"),
        ("AWS_ENDPOINT_URL", "http://me:must-not-leak@127.0.0.1:9", 1, "cannot reach http://127.0.0.1:9"),
        ("AWS_ENDPOINT_URL", "127.0.0.1 must-not-leak@", 2, "AWS_ENDPOINT_URL"),
        ("IMGATTR_RETRY_SECONDS", "0.2", 2, "no bucket 'missing'"),
    ],
)
def test_wrong_settings_give_one_line_without_secrets(bucket, monkeypatch, variable, value, code, cause):
    monkeypatch.setenv("IMGATTR_RETRY_SECONDS", "0.2")
    monkeypatch.setenv(variable, value)
    (line,) = imgattr("extract", "s3://missing/images", bucket.store, code=code).stderr.splitlines()
    assert cause in line and "must-not-leak" not in line


def test_no_secret_is_stored(bucket):
    bucket.fill(2)
    bucket.extract()
    assert not any(b"must-not-leak" in bucket.objects.read(entry.key) for entry in bucket.files())


def test_a_store_that_ignores_create_only_writes_is_refused(bucket, proxy):
    bucket.fill(2)
    accepted = b'HTTP/1.1 200 OK\r\nETag: "0"\r\nContent-Length: 0\r\nConnection: close\r\n\r\n'
    proxy.rule = lambda request: accepted if request.method == "PUT" else None
    with pytest.raises(InputError, match="create-only"):
        bucket.extract()


def test_a_worker_with_another_version_is_refused():
    with pytest.raises(JobError, match=r"the driver 0\.0\.0"):
        tasks.FamilyVersions({}, {}, package_version="0.0.0").families()
    with pytest.raises(JobError, match="old on the driver"):
        tasks.FamilyVersions({"colour": "old"}, {}).families()


def test_rollback_steps_back_and_gc_keeps_what_is_needed(stored):
    first = stored.table()
    for number in (1, 2):
        stored.put("a/new.png", 60 + number)
        stored.extract()
    assert [rollback(stored.store)["restored"] for _ in range(2)] == [2, 1]
    assert gc(stored.store, keep=1, dry_run=True).dropped == gc(stored.store, keep=1).dropped == [1, 2, 3, 4]
    assert stored.table() == first and len(stored.files()) == 3
    with pytest.raises(InputError, match="not kept"):
        rollback(stored.store, to=2)
    assert stored.extract().measured == 1


def test_a_newer_or_damaged_table_is_named_as_such(folder):
    folder.objects.write("_commits/000001.json", b'{"format": 99}')
    with pytest.raises(InputError, match="upgrade imgattr"):
        folder.table()
    folder.objects.write("_commits/000001.json", b"{")
    with pytest.raises(InputError, match="damaged"):
        folder.table()
