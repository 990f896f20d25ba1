"""A command reads what it needs of a table, and no more."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings, strategies as st

from imgattr_dist import InputError, export, score, train
from imgattr_dist.sheets import shortlist as shortlisting
from imgattr_dist.sheets.keys import join_keys
from imgattr_dist.sheets.reader import read_sheet
from imgattr_dist.storage import store
from imgattr_dist.storage.store import Store
from tests.support.stores import made_store, write_sheet


def test_a_quiet_night_costs_one_request_a_small_part(bucket, proxy):
    bucket.fill(40, [f"c{number}" for number in range(40)])
    bucket.extract(category_depth=1)
    proxy.requests.clear()
    assert not bucket.extract().committed and len(proxy.requests) <= 40 + 8


def test_a_few_columns_of_a_large_part_cost_a_few_small_requests(bucket, proxy):
    values = np.random.default_rng(0).random((8000, 200), np.float32)
    made_store(bucket.store, values)
    snapshot = Store(bucket.store).current()
    proxy.requests.clear()
    table = snapshot.read(["image", "status", "x100", "x102", "x101"])
    assert np.array_equal(table["x102"], values[:, 102]) and len(proxy.requests) == 3 and proxy.received < 2**20


def test_parts_without_a_wanted_image_give_only_their_names(tmp_path, monkeypatch):
    values = np.random.default_rng(0).normal(size=(300, 3))
    images = made_store(tmp_path / "store", values, categories=np.repeat(list("abc"), 100))
    read, read_part = set(), store.read_part

    def noting(objects, key, columns, **options):
        read.update([key.split("/")[2]] if columns != ["image"] else [])
        return read_part(objects, key, columns, **options)

    monkeypatch.setattr(store, "read_part", noting)
    sheet = write_sheet(tmp_path / "b.csv", image=images[100:200], rating=values[100:200, 0])
    run = train(tmp_path / "store", sheet, tmp_path / "run", target="rating", models="ridge", folds=3)
    assert "200 images have no label" in (tmp_path / "run/report.html").read_text()
    assert export(tmp_path / "store", tmp_path / "b.parquet", categories="b") == 100

    wanted = write_sheet(tmp_path / "m.csv", key=[*images[100:103], "b/new.jpg"], category="bbxb")
    rows = {row["image"]: row for row in score(run.path, tmp_path / "store", manifest=wanted).to_pylist()}
    assert [(row["status"], row["category"]) for _, row in sorted(rows.items())] == [
        *(("ok", name) for name in "bbx"),
        ("not measured", "b"),
    ]
    assert rows["b/new.jpg"]["faults"] == "" and read == {"part=c-b"}
    with pytest.raises(InputError, match="would replace"):
        score(run.path, tmp_path / "store", wanted, manifest=wanted)
    with pytest.raises(InputError, match="none of the manifest's images"):
        score(run.path, tmp_path / "store", manifest=write_sheet(wanted, key=["b/new.jpg"]))


NAMES = st.sampled_from(["1.jpg", "1.png", "01.jpg", "A.JPG", "a.jpg", "a b.jpg", "é.jpg"])
FOLDERS = st.lists(st.sampled_from(["x", "y", "X", "7"]), max_size=3)
KEYS = st.tuples(
    st.sampled_from(["", "", "", "/data/", "https://cdn/old/"]),
    FOLDERS,
    st.one_of(NAMES, st.sampled_from(["1", "a", "a%20b.jpg", "e\u0301.jpg"])),
)


class Table:
    def __init__(self, images):
        self.names = lambda: [(None, images[start::3]) for start in range(3)]


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.tuples(FOLDERS, NAMES), min_size=1, max_size=40), st.lists(KEYS, min_size=1, max_size=6), st.booleans()
)
def test_a_shortlist_gives_the_join_that_all_images_give(paths, keys, by_pattern):
    images, pattern = sorted({"/".join([*folders, name]) for folders, name in paths}), r"(\w+)\.\w+$" * by_pattern
    keys = [start + "/".join([*folders, name]) for start, folders, name in keys]

    def joined(among):
        try:
            found = join_keys(read_sheet(pa.table({"image": keys}), ["image"]), "image", among, "/data", pattern)
        except InputError:
            return None
        return [[among[position] for position in positions] for positions in found.images]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(shortlisting, "_EXAMPLES", 0)
        assert joined(list(shortlisting.shortlist(Table(images), keys, pattern))) == joined(images)
