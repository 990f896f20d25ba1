import json
import shutil

import numpy as np
import pytest

from imgattr_dist import InputError, extract, similar
from imgattr_dist.cli.main import main
from imgattr_dist.workflows import similar as workflow
from tests.support.data import encoded
from tests.support.stores import made_store

RED, BLUE, GREEN = (220, 20, 20), (20, 20, 220), (20, 220, 20)


def scene(ground, patch=None, cell=0):
    pixels = np.full((90, 90, 3), ground, np.uint8)
    pixels[cell // 3 * 30 :, cell % 3 * 30 :][:30, :30] = patch or ground
    return encoded(pixels)


@pytest.fixture(scope="module")
def gallery(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gallery")
    files = {
        "query.png": scene(BLUE, RED, 2),
        "blue.png": scene(BLUE),
        "red <on> green.png": scene(GREEN, RED, 6),
        "green.png": scene(GREEN),
        "broken.png": scene(RED)[:60],
    }
    (folder / "images").mkdir()
    for name, data in files.items():
        (folder / "images" / name).write_bytes(data)
    extract(folder / "images", folder / "store", families="colour,grid", engine="inline", max_failures=1)
    return folder


def names(found):
    return [match.image for match in found.results]


def unit_vectors(count):
    vectors = np.random.default_rng(0).normal(size=(count, 768))
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float16)


def test_embeddings_come_first_and_equal_a_full_sort(tmp_path):
    vectors = unit_vectors(60)
    vectors[5] = np.nan
    images = made_store(tmp_path, np.zeros((60, 1)), categories=list("abc") * 20, real={"embedding": vectors})
    found, cosines = similar(tmp_path, images[7], top=6), vectors.astype(float) @ vectors[7].astype(float)
    best = np.argsort(-cosines)[1:7]
    assert (found.by, found.searched, names(found)) == ("embedding", 58, [images[row] for row in best])
    assert [match.score for match in found.results] == pytest.approx(cosines[best], abs=1e-5)


def test_a_phrase_is_searched_among_the_embeddings(tmp_path, monkeypatch):
    vectors = unit_vectors(9)
    images = made_store(tmp_path, real={"embedding": vectors})
    with pytest.raises(InputError, match="phrase is empty"):
        similar(tmp_path, text=" ")
    monkeypatch.setattr(workflow, "phrase_vectors", lambda family, phrases: vectors[[len(phrases[0])]])
    assert names(similar(tmp_path, text="four", top=1)) == [images[4]]


def test_ties_break_by_image_across_parts(tmp_path):
    images = ["a/q", "a/3", "a/2", "a/1", "a-b/9", "b/0"]
    made_store(tmp_path, images=images, real={"embedding": unit_vectors(1)[[0] * 6]})
    assert names(similar(tmp_path, "a/q", top=3)) == ["a-b/9", "a/1", "a/2"]


def test_attributes_are_compared_in_standard_deviations(tmp_path):
    values = np.array([[0, 0], [100, 0], [0, 1], [-3000, 1], [3000, np.nan]])
    images = made_store(tmp_path, values)
    found = similar(tmp_path, images[0])
    assert (found.by, names(found)[:2], len(found.results)) == ("attributes", images[1:3], 4)


def test_a_table_larger_than_the_sample_is_scaled_from_all_over(tmp_path):
    values = np.random.default_rng(0).normal(size=(12_000, 2)) * [1, 1000]
    values[-1] = values[0] + [0, 1]
    images = made_store(tmp_path, values, categories=np.arange(12_000) // 500)
    assert names(similar(tmp_path, images[0], top=1)) == images[-1:]


def test_the_grid_matches_the_whole_image_and_clicks_their_cell(gallery):
    plain, clicked = (similar(gallery / "store", "query.png", at=at) for at in ([], [(0.9, 0.1)]))
    assert (plain.by, plain.searched, names(plain)[0]) == ("grid", 3, "blue.png")
    assert (clicked.by, names(clicked)[0]) == ("clicks", "red <on> green.png")
    assert clicked.results[0].score > 0.95


def test_clicks_weigh_by_their_order_worked_by_hand(tmp_path):
    # Cell t of the query is all colour t; the others are colour 0 or 8 throughout. No textures are shared.
    grids = np.zeros((3, 9, 131))
    grids[0, range(9), range(9)] = grids[1, :, 0] = grids[2, 0, 8] = 1
    images = made_store(tmp_path, real={"grid": grids.reshape(3, -1)})
    by_cell, by_whole = (similar(tmp_path, images[0], at=[(1, 1), (0, 0)], whole=whole) for whole in (False, True))
    assert (names(by_cell), names(by_whole)) == ([images[2], images[1]], [images[1], images[2]])
    assert [match.score for match in by_cell.results] == pytest.approx([4 / 7 / 2, 3 / 7 / 2])
    assert [match.score for match in by_whole.results] == pytest.approx([3 / 7 / 2, 1 / 9 / 2])


@pytest.mark.parametrize("by", ["grid", "attributes"])
def test_a_file_finds_what_its_stored_row_does(gallery, tmp_path, by):
    stored = similar(gallery / "store", "query.png", by=by)
    assert similar(gallery / "store", gallery / "images" / "query.png", by=by) == stored
    copy = similar(gallery / "store", shutil.copy(gallery / "images" / "query.png", tmp_path), by=by)
    assert (copy.results[0].image, copy.results[0].score) == ("query.png", pytest.approx(1))
    assert copy.results[1:] == stored.results


def test_a_file_changed_since_the_extraction_is_measured_again(gallery, tmp_path):
    images = shutil.copytree(gallery / "images", tmp_path / "images")
    extract(images, tmp_path / "store", families="grid", engine="inline", max_failures=1)
    (images / "query.png").write_bytes(scene(GREEN))
    assert names(similar(tmp_path / "store", images / "query.png")) == ["green.png", "red <on> green.png", "blue.png"]


def test_the_command_prints_json_and_writes_a_page(gallery, tmp_path, capsys):
    options = ["--at", "0.9,0.1", "--top", "2", "--page", str(tmp_path / "a.html"), "--json"]
    assert main(["similar", str(gallery / "store"), *options[:2], "query.png", *options[2:]]) == 0
    assert [set(result) for result in json.loads(capsys.readouterr().out)["results"]] == [{"image", "score"}] * 2
    page = (tmp_path / "a.html").read_text()
    assert page.count("data:image/jpeg") == 3
    assert "red &lt;on&gt; green.png" in page


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "either an IMAGE or --text"),
        (["query.png", "--text", "a car"], "either an IMAGE or --text"),
        (["--text", "a car"], "--text needs stored embeddings"),
        (["--text", "a car", "--at", "0,0"], "--at needs an IMAGE"),
        (["--text", "a car", "--by", "grid"], "leave out --by"),
        (["query.png", "--at", "120,40"], "not pixels"),
        (["query.png", "--at", "nan,0"], "from 0 to 1"),
        (["query.png", *["--at", "0,0"] * 6], "5 times at most"),
        (["query.png", "--whole"], "--whole needs --at"),
        (["query.png", "--by", "gird"], "did you mean 'grid'"),
        (["query.png", "--by", "embedding"], "--families embedding"),
        (["query.png", "--top", "0"], "--top must be"),
        (["absent.png"], "neither a file nor an image of the store"),
        (["broken.png"], "could not be read when the store was made"),
        ([__file__], "cannot read"),
    ],
)
def test_refusals(gallery, capsys, arguments, message):
    assert main(["similar", str(gallery / "store"), *arguments]) == 2
    assert message in capsys.readouterr().err


def test_clicks_need_the_grid(tmp_path):
    images = made_store(tmp_path, np.eye(3))
    with pytest.raises(InputError, match="--families grid"):
        similar(tmp_path, images[0], at=[(0.5, 0.5)])


def test_a_store_and_a_query_on_s3(gallery, bucket):
    for file in (gallery / "images").iterdir():
        bucket.put(file.name, file.read_bytes())
    bucket.extract(families="grid", max_failures=1)
    assert similar(bucket.store, f"{bucket.images}/query.png") == similar(gallery / "store", "query.png")
    assert names(similar(gallery / "store", f"{bucket.images}/green.png", top=1)) == ["green.png"]
