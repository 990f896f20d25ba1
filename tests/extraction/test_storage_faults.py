from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
import s3fs

from imgattr_dist import JobError
from imgattr_dist.engines import InlineEngine
from imgattr_dist.workflows.operate import errors, gc, status
from tests.support.proxy import once, refusal


def is_image_read(request):
    return request.method == "GET" and "/images/" in request.path


@pytest.mark.parametrize(
    "fault",
    [refusal(503, "SlowDown"), refusal(500, "InternalError"), "drop", "cut", "stall"],
    ids=lambda fault: fault[:12],
)
def test_passing_faults_are_retried_and_never_stored(bucket, proxy, monkeypatch, fault):
    monkeypatch.setattr(s3fs.S3FileSystem, "read_timeout", 1 if fault == "stall" else 15)
    bucket.fill(4)
    seen = Counter()

    def first_tries_fail(request):
        seen[request] += 1
        affected = is_image_read(request) if fault in ("cut", "stall") else "probe" not in request.path
        return fault if affected and seen[request] <= 2 else None

    proxy.rule = first_tries_fail
    assert bucket.extract().measured == 4
    assert min(count for request, count in seen.items() if is_image_read(request)) >= 3
    proxy.rule = None
    assert bucket.table() == bucket.fresh_table()


def test_a_long_outage_fails_the_run_and_the_next_takes_up_its_work(bucket, proxy, monkeypatch):
    keys = bucket.fill(40)
    monkeypatch.setenv("IMGATTR_RETRY_SECONDS", "0.3")
    proxy.rule = lambda _: "drop" if any(request.path.endswith(keys[-1]) for request in proxy.requests) else None
    with pytest.raises(JobError, match="cannot reach"):
        bucket.extract()
    proxy.rule = None
    summary = bucket.extract()
    assert 0 < summary.measured < 20 and summary.reused == 40 - summary.measured
    assert errors(bucket.store) == [] and status(bucket.store)["staged_pieces"] == 0


@pytest.mark.parametrize("moment", ["/images/", "/_staging/", "/_commits/"])
@pytest.mark.parametrize(
    "answer", [refusal(400, "ExpiredToken"), refusal(403, "InvalidAccessKeyId")], ids=["expired", "withdrawn"]
)
def test_keys_that_stop_working_in_mid_run_are_worth_another_try(bucket, proxy, moment, answer):
    bucket.fill(4)
    proxy.rule = lambda _: answer if any(moment in request.path for request in proxy.requests) else None
    with pytest.raises(JobError, match="keys"):
        bucket.extract()
    with pytest.raises(JobError, match="keys"):  # As the next step of a job would.
        status(bucket.store)


def test_keys_that_the_client_knows_to_have_expired_are_worth_another_try(bucket, monkeypatch):
    monkeypatch.setenv("AWS_CREDENTIAL_EXPIRATION", "2020-01-01T00:00:00Z")
    with pytest.raises(JobError, match="expired"):
        bucket.extract()


def test_a_commit_whose_answer_is_lost_counts_once(bucket, proxy):
    bucket.fill(2)
    pending = once(proxy, lambda r: r.method == "PUT" and "_commits" in r.path, lambda: "lose")
    assert bucket.extract().committed and not pending
    assert status(bucket.store)["snapshots"] == [1] and len(bucket.table()) == 2


@pytest.mark.parametrize("change", ["replace", "delete"])
def test_an_object_that_changes_in_mid_run(bucket, proxy, change):
    keys = bucket.fill(4)
    bucket.extract()
    action = (lambda: bucket.put(keys[0], 99)) if change == "replace" else lambda: bucket.source.remove(keys[0])
    once(proxy, lambda request: request.path.endswith(keys[0]), action)
    assert bucket.extract(families="colour,shape").failed == 0
    assert bucket.table() == bucket.fresh_table("colour,shape")
    assert not bucket.extract(families=None).committed


@pytest.mark.parametrize("moment", ["/images/", "/_staging/", "/snapshots/", "/_commits/"])
def test_a_run_that_is_overtaken_plans_again(bucket, proxy, moment):
    """Another run commits, and `gc` removes the snapshot that this one started from."""
    bucket.fill(6)
    bucket.extract()
    bucket.put("a/000.png", 70)

    def overtake():
        bucket.put("b/late.png", 71)
        with ThreadPoolExecutor(1) as pool:
            pool.submit(bucket.extract, categories="b").result()
        gc(bucket.store, keep=1)

    def matches(request):
        return (
            moment in request.path and "probe" not in request.path and (request.method == "PUT" or moment == "/images/")
        )

    pending = once(proxy, matches, overtake)
    assert bucket.extract(categories="a").snapshot == 3 and not pending
    assert bucket.table() == bucket.fresh_table()
    assert bucket.fresh_table()["image"].to_pylist().count("b/late.png") == 1


@pytest.mark.parametrize("moment", ["/snapshots/", "/_commits/"])
def test_gc_during_a_run_removes_nothing_of_it(bucket, proxy, moment):
    bucket.fill(4)
    bucket.extract()
    bucket.put("a/new.png", 70)
    pending = once(proxy, lambda r: r.method == "PUT" and moment in r.path, lambda: gc(bucket.store, keep=1) and None)
    assert bucket.extract().snapshot == 2 and not pending
    assert bucket.table() == bucket.fresh_table()


def test_runs_at_once_lose_and_double_nothing(place):
    keys = place.fill(30)
    with ThreadPoolExecutor(3) as pool:
        summaries = list(pool.map(lambda _: place.extract(), range(3)))
    assert sum(summary.committed for summary in summaries) == 1
    assert place.table()["image"].to_pylist() == keys


def test_a_task_that_runs_twice_does_no_harm(place, monkeypatch):
    place.fill(12)
    expected = place.fresh_table()
    monkeypatch.setattr(
        InlineEngine, "map_unordered", lambda self, fn, tasks: ([fn(task), fn(task)][0] for task in tasks)
    )
    place.extract()
    assert place.table() == expected
