import bisect
import random
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest

from imgattr_dist.extraction.listing import category_of, folder_category
from imgattr_dist.extraction.scratch import open_scratch
from imgattr_dist.storage import s3, s3_pages
from imgattr_dist.storage.objects import Entry, StorageError
from imgattr_dist.storage.s3 import S3Objects
from imgattr_dist.storage.s3_listing import list_side_by_side
from imgattr_dist.storage.s3_pages import Page
from tests.support.running import only_minio

SHAPES = {
    "numbered": lambda n: f"IMG_{n:07d}.jpg",
    "hashed": lambda n: f"{random.Random(n).getrandbits(64):016x}",
    "folders": lambda n: f"category-{n % 7}/sku {n // 3}/{n % 3}.jpg",
    "awkward": lambda n: "".join(random.Random(n).choices("a-./é😀", k=7)) + "x",
}


def server(keys, order):
    keys, calls, lock = sorted(keys, key=order), [], threading.Lock()

    def page_of(StartAfter=None, ContinuationToken=None, MaxKeys=None):
        with lock:
            calls.append(StartAfter)
        start = bisect.bisect_right(keys, order(StartAfter), key=order) if StartAfter else int(ContinuationToken or 0)
        entries = [Entry(key, "", 0, 0) for key in keys[start : start + 10]]
        return Page(entries, str(start + 10) if start + 10 < len(keys) else None)

    return page_of, calls


@pytest.mark.parametrize("order", [str, lambda key: key.split("/"), lambda key: key[::-1]], ids=["S3", "tree", "none"])
@pytest.mark.parametrize("shape", SHAPES)
def test_no_key_is_missed_whatever_the_keys_and_the_server_s_order(shape, order):
    keys = set(map(SHAPES[shape], range(5000)))
    page_of, calls = server(keys, order)
    assert {entry.key for entry in list_side_by_side(page_of)} == keys
    if order is str:
        assert any(calls) and len(calls) < 2 * len(keys) / 10


def test_a_server_that_refuses_made_up_keys_is_listed_page_by_page():
    keys = {f"images/{number}" for number in range(1000)}
    page_of, asked = server(keys, str)[0], []

    def strict(StartAfter=None, **position):
        if StartAfter:
            asked.append(StartAfter)
            raise StorageError("NotImplemented")
        return page_of(**position)

    assert {entry.key for entry in list_side_by_side(strict, "images/")} == keys
    assert asked and all(key.startswith("images/") for key in asked)


def test_a_real_server_lists_every_key_in_stretches(bucket, proxy, monkeypatch):
    keys = {SHAPES[shape](n) for shape in ("numbered", "folders") for n in range(150)}
    keys |= {f"a{mark}b/{n} +%41é.png" for mark in "-/._" for n in range(20)}
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda key: bucket.source.write(key, b"x"), keys))
    page = S3Objects._page
    monkeypatch.setattr(S3Objects, "_page", lambda self, **query: page(self, **query | {"MaxKeys": 7}))
    assert bucket.extract(dry_run=True).listed == len(keys)
    assert {entry.key for entry in bucket.source.list()} == keys
    assert any("start-after" in request.query for request in proxy.requests)


@pytest.mark.parametrize("depth", range(4))
def test_a_plan_and_a_score_agree_on_an_image_s_folder(depth):
    images = ["top.png", "a/1.png", "a/b/2.png", "a/b/c/d/3.png", "/1.png", "a//2.png", "shut/", "é/😀/1"]
    with open_scratch() as scratch:
        scratch.run("CREATE TABLE listed (image TEXT)")
        scratch.add("listed", [pa.table({"image": images})])
        found = dict(scratch.run(f"SELECT image, {folder_category(depth)} FROM listed"))
    assert found == {image: category_of(image, depth) for image in images}


@only_minio
def test_a_page_in_the_usual_form_gives_what_botocore_s_parser_gives(bucket, monkeypatch):
    for key in ["a b/50%+é.png", "a&b/<c>.png", "plain.png", 'x/it\'s "so".png']:
        bucket.source.write(key, key.encode())
    answers = []
    monkeypatch.setattr(s3, "page_from", lambda answer: answers.append(answer) or s3_pages.page_from(answer))
    quickly = list(bucket.source.list())
    monkeypatch.setattr(s3_pages, "_USUAL_OBJECT", re.compile("no such text"))
    assert list(bucket.source.list()) == quickly and len(quickly) == 4
    assert ["Contents" in answer for answer in answers] == [False, True]
