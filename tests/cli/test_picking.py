"""One run on real files of listings, then every way to pick a cover with it."""

import csv
import json
import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pandas as pd
import psutil
import pytest

from imgattr_dist import InputError, Scorer, pick, read_table, score, train
from tests.support import clicks as sheets
from tests.support.data import blotches, encoded
from tests.support.running import Place

pytestmark = pytest.mark.slow

LISTINGS, PHOTOS, PATTERN = 40, 3, r"/(\w+)-"


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """Bright listings do better, but within one the darker photo wins. Photo 0 of each is its darkest."""
    root, random = tmp_path_factory.mktemp("shop"), np.random.default_rng(0)
    place, listings = Place(root), np.repeat(np.arange(LISTINGS), PHOTOS)
    levels, steps = random.uniform(0.3, 0.7, LISTINGS)[listings], np.tile([-0.15, 0, 0.15], LISTINGS)
    keys = [f"shoes/sku{listing:02d}-{row % PHOTOS}.png" for row, listing in enumerate(listings)]
    for row, key in enumerate(keys):
        place.put(key, encoded(np.uint8(blotches(row) * (levels + steps)[row])))
    place.put("shoes/sku00-9.png", b"")
    place.put("shoes/banner.png", 999)
    place.extract()
    sheet = pd.DataFrame(sheets.clicks(random, 4 * (levels - 0.5) - 3 * steps, image=keys, listing=listings))
    sheet.to_csv(root / "clicks.csv", index=False)
    train(place.store, sheet, root / "run", target="clicks/impressions", group="listing", models="ridge", folds=3)
    return root


def covers(table):
    return [row["image"] for row in table.to_pylist() if row["rank"] == 1]


def test_the_cover_is_chosen_by_the_model_for_within_a_listing(shop, cli, tmp_path):
    said = cli("pick", shop / "run", shop / "store", tmp_path / "covers.csv", "--key-pattern", PATTERN)
    with open(tmp_path / "covers.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    assert said.startswith("40 covers picked from 120 images, 1 failed")
    assert list(rows[0]) == ["set", "image", "rank", "score", "faults"]
    assert [(row["set"], row["rank"], row["faults"]) for row in rows[2:5]] == [
        ("sku00", "3", "small"),
        ("sku00", "", "unreadable"),
        ("sku01", "1", "small"),
    ]
    assert np.mean([row["image"].endswith("-0.png") for row in rows if row["rank"] == "1"]) > 0.9
    by_score = score(shop / "run", shop / "store").to_pandas().dropna().set_index("image").score
    assert by_score.filter(like="-0.png").mean() < by_score.filter(like="-2.png").mean()


def test_one_of_a_kind_is_counted_in_the_singular(shop, cli, tmp_path, caplog):
    one_of_each = r"(sku01-0|sku00-9)"
    pick(shop / "run", shop / "store", key_pattern=one_of_each)
    assert "1 set has no readable photo" in caplog.text
    said = cli("pick", shop / "run", shop / "store", tmp_path / "covers.csv", "--key-pattern", one_of_each)
    assert said.startswith("1 cover picked from 1 image, 1 failed")
    assert " in 1 part;" in cli("status", shop / "store")


def test_a_sheet_a_pattern_a_store_and_files_agree(shop):
    by_pattern = covers(pick(shop / "run", shop / "store", key_pattern=PATTERN))
    sheet = pd.read_csv(shop / "clicks.csv")[:12]
    by_sheet = pick(shop / "run", shop / "images", sheet=sheet, within="listing", engine="inline")
    assert covers(by_sheet) == by_pattern[:4] and len(by_sheet) == 12
    lowest = covers(pick(shop / "run", shop / "store", key_pattern=PATTERN, best="low"))
    assert not set(lowest) & set(by_pattern)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "say which photos belong together"),
        (["--within", "listing"], "say which photos belong together"),
        (["--key-pattern", "^x"], "matches no image"),
        (["--key-pattern", "("], "not a regular expression"),
        (["--key-pattern", PATTERN, "--best", "good"], "low or high"),
        (["--sheet", "./never.csv", "--within", "sku"], "would replace the sheet"),
        (["--sheet", "clicks.csv", "--within", "sku"], "no column 'sku'"),
    ],
)
def test_a_wrong_call_names_its_cause(shop, cli, options, message, monkeypatch):
    monkeypatch.chdir(shop)
    assert message in cli("pick", "run", "store", "never.csv", *options, code=2) and not (shop / "never.csv").exists()


def test_a_job_picks_covers_and_says_whether_anything_changed(shop, cli):
    light = read_table(shop / "store").to_pandas().set_index("image").light.dropna()
    sheet = sheets.two_months(np.random.default_rng(0), light.to_numpy(), np.arange(len(light)) % 2, later=-1)
    pd.DataFrame(sheet).assign(image=np.tile(light.index, 2)).to_csv(shop / "months.csv", index=False)
    (shop / "job.toml").write_text(f"""
        images = "images"
        store = "store"
        summary = "summary.json"
        compute.engine = "inline"
        [train]
        labels = "months.csv"
        run = "months"
        target = "clicks/impressions"
        time = "date"
        models = "ridge"
        [pick]
        out = "covers.csv"
        key-pattern = '{PATTERN}'
    """)
    said, summary = cli("run", shop / "job.toml"), json.loads((shop / "summary.json").read_text())
    (change,) = summary["train"]["changes"]
    assert summary["train"]["changed"] == 1 and change["sentence"] in said and summary["pick"]["covers"] == LISTINGS
    assert "light" in (change["attribute"], *change["alternatives"])


def test_one_scorer_serves_many_threads_with_few_processes(shop):
    files = sorted((shop / "images/shoes").glob("sku0[1-8]*"))
    uploads, threads_before = [file.read_bytes() for file in files], cv2.getNumThreads()
    expected = score(shop / "run", uploads).to_pandas().set_index("image").score
    scorer, before = Scorer(shop / "run", workers=2), len(psutil.Process().children())
    with ThreadPoolExecutor(12) as server:
        scores = [one.score for one in server.map(scorer.score, uploads)]
        picks = list(server.map(scorer.pick, [uploads[start : start + PHOTOS] for start in range(0, 24, PHOTOS)]))
        assert len(psutil.Process().children()) <= before + 2
    assert scores == pytest.approx([expected[f"#{place}"] for place in range(24)])
    by_command = covers(pick(shop / "run", shop / "store", key_pattern=PATTERN))[1:9]
    assert [places[0] for places in picks] == [int(image[-5]) for image in by_command]
    assert scorer.pick([b"junk", uploads[0]]) == [1] and scorer.pick([]) == [] and cv2.getNumThreads() == threads_before
    for wrong, message in ((b"junk", "cannot read"), (str(files[0]), "takes the bytes")):
        with pytest.raises(InputError, match=message):
            scorer.score(wrong)

    # As a server does that loads first, and then forks its workers.
    fork = multiprocessing.get_context("fork")
    answer = fork.Queue()
    (child := fork.Process(target=lambda: answer.put(scorer.score(uploads[0]).score), daemon=True)).start()
    assert answer.get(timeout=120) == scores[0]
    child.join()
