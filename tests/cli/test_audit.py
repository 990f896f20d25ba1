"""The audit of a small catalogue with a planted truth, and what its faults mean for scores and covers."""

import csv
import io
import json

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from PIL import Image, ImageDraw, ImageOps

from imgattr_dist import Scorer, audit, explain, extract, pick, read_table, score, train
from tests.support import damage
from tests.support.damage import saved
from tests.support.photos import NAMES, photo
from tests.support.running import ROOT, Place

pytestmark = pytest.mark.slow

HOSTILE = "shoes/=cmd<b>.jpg"


def dimmed(image, gain=0.25):
    return damage.levelled(image, lambda level: level * gain)


def stock(place):
    files = {f"shoes/{name}.jpg": saved(photo(name)) for name in NAMES[:4]}
    files |= {
        "bags/a-crop.jpg": saved(ImageOps.mirror(damage.cropped(photo("coffee"), 0.1, np.random.default_rng(0))), 95),
        "bags/a-soft.jpg": saved(damage.blurred(photo("coffee"), 2.5), 100),
        "bags/very-soft.jpg": saved(damage.blurred(photo("flower"), 7)),
        HOSTILE: saved(dimmed(photo("china"))),
        "bags/cut.jpg": saved(photo("rocket"))[:900],
    }
    missing = saved(damage.placeholder((400, 400), np.random.default_rng(0)))
    files |= {f"{('shoes', 'bags')[number % 2]}/none{number}.jpg": missing for number in range(5)}
    for key, data in files.items():
        place.put(key, data)


def test_the_audit_names_faults_copies_and_the_placeholder(cli, place, tmp_path):
    stock(place)
    place.extract(families="quality")
    said = cli("audit", place.store, tmp_path / "out")
    assert "Faults were found in 9 of 14 images" in said
    assert "One placeholder stands in for 5 images in 2 categories" in said
    with open(tmp_path / "out/audit.csv", newline="") as file:
        rows = {row["image"]: row for row in csv.DictReader(file)}
    assert list(rows[HOSTILE])[:3] == ["image", "faults", "duplicate_group"]
    assert {key: row["faults"] for key, row in rows.items() if row["faults"] and "none" not in key} == {
        "bags/a-soft.jpg": "blurred",
        "bags/very-soft.jpg": "blurred",
        "bags/cut.jpg": "unreadable",
        HOSTILE: "dark",
    }
    copies = {key: row["keep"] for key, row in rows.items() if row["duplicate_group"] == "2"}
    assert copies == dict.fromkeys(["bags/a-crop.jpg", "bags/a-soft.jpg", "shoes/coffee.jpg"], "shoes/coffee.jpg")
    assert {(row["faults"], row["duplicate_group"], row["keep"]) for key, row in rows.items() if "none" in key} == {
        ("blank", "1", "")
    }
    assert rows["shoes/chelsea.jpg"]["duplicate_group"] == ""

    page = BeautifulSoup((tmp_path / "out/audit.html").read_text(), "html.parser")
    assert [image["alt"] for image in page.select("#blurred img")] == ["bags/very-soft.jpg", "bags/a-soft.jpg"]
    assert HOSTILE in page.select_one("#dark .name").text and len(page.select("#blank img")) == 1
    assert [cell.text.split()[0] for cell in page.select("tbody tr")[0].find_all(["th", "td"])[:3]] == [
        "bags",
        "6",
        "5",
    ]
    assert "Watermarks were not looked for" in page.text


def test_a_job_counts_new_faults_by_its_own_thresholds(cli, folder, tmp_path):
    stock(folder)
    job = 'images = "images"\nstore = "store"\nsummary = "summary.json"\n[compute]\nengine = "inline"\n'
    job += '[extract]\nfamilies = ["quality"]\n[audit]\nout = "audit"\nthresholds = { dark = 0.1 }\n'
    (tmp_path / "job.toml").write_text(job)
    first = cli("run", tmp_path / "job.toml", "--json")["audit"]
    assert (first["new_faults"], first["faults"]["dark"], first["is_first"]) == (8, 0, True)

    (tmp_path / "audit/audit.csv").write_text("sorted; and saved again")
    folder.put("shoes/chelsea.jpg", saved(damage.shrunk(photo("chelsea"), 90)))
    assert "1 fault is new since the last audit" in cli("run", tmp_path / "job.toml")
    second = json.loads((tmp_path / "summary.json").read_text())["audit"]
    assert (second["faulty"], second["new_faults"], second["new"]["small"]) == (9, 1, 1)
    assert audit(folder.store, tmp_path / "audit", thresholds={"dark": 0.1}).summary.new_faults == 0


def test_an_older_store_gets_quality_alone_and_says_what_it_lacks(cli, folder, tmp_path):
    stock(folder)
    folder.extract()
    before = folder.table()
    assert "--families quality`" in cli("audit", folder.store, tmp_path / "out", code=2)
    folder.extract(families="quality", categories=["shoes"])
    partial = audit(folder.store, tmp_path / "out")
    assert partial.summary.unmeasured == 5 == partial.table["reasons"].to_pylist().count("not measured")
    folder.extract(families="quality")
    assert folder.table().select(["image", "light"]) == before.select(["image", "light"])
    assert audit(folder.store, tmp_path / "out").summary.unmeasured == 0


@pytest.mark.parametrize(
    ("given", "message"), [("blury=0.5", "did you mean 'blurred'"), ("dark=45", "from 0 to 1"), ("dark", "NAME=VALUE")]
)
def test_a_wrong_threshold_is_refused(cli, given, message):
    assert message in cli("audit", "store", "out", "--threshold", given, code=2)


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """Darker photos do better. The run `sound` saw none that was too dark, and the run `mixed` saw many."""
    root, random = tmp_path_factory.mktemp("shop"), np.random.default_rng(0)
    place = Place(root)
    for number, gain in enumerate([*np.linspace(0.7, 1, 40), *np.linspace(0.2, 0.4, 24)]):
        left, top = random.integers(0, [200, 70]).tolist()
        part = photo(NAMES[number % 5]).crop((left, top, left + 280, top + 240)).rotate(90 * (number % 4), expand=True)
        place.put(f"{number:02d}.jpg", saved(dimmed(part, gain)))
    place.extract(families="colour,quality")
    table = read_table(place.store).to_pandas()
    sheet = pd.DataFrame({"image": table.image, "y": -table.light})
    for run, rows in (("sound", sheet[:40]), ("mixed", sheet)):
        train(place.store, rows, root / run, target="y", families="colour", models="ridge", folds=3)
    (root / "new").mkdir()
    uploads = {"dark": dimmed(photo("coffee")), "empty": dimmed(photo("coffee"), 0), "good": photo("coffee")}
    for name, image in uploads.items():
        (root / f"new/sku-{name}.jpg").write_bytes(saved(image))
    return root


def order(run, images, **options):
    ranked = pick(run, images, key_pattern="sku", engine="inline", **options)
    return [name[4:-4] for name in ranked["image"].to_pylist()]


def test_a_fault_that_the_model_never_saw_loses_whatever_its_score(shop, cli):
    scores = score(shop / "sound", shop / "new", engine="inline").to_pandas().set_index("image")
    assert scores.score["sku-dark.jpg"] > scores.score["sku-good.jpg"] and scores.columns[-1] == "faults"
    assert scores.faults.to_dict() == {"sku-dark.jpg": "dark", "sku-empty.jpg": "blank", "sku-good.jpg": ""}
    assert order(shop / "sound", shop / "new") == ["good", "dark", "empty"]
    assert order(shop / "sound", shop / "new", thresholds={"dark": 0.1}) == ["dark", "good", "empty"]

    files, scorer = [path.read_bytes() for path in sorted((shop / "new").iterdir())], Scorer(shop / "sound")
    assert scorer.pick(files) == [2, 0, 1] and scorer.score(files[0]).faults == ["dark"]
    assert "The image is dark" in cli("explain", shop / "sound", shop / "new/sku-dark.jpg")


def test_a_blank_image_gets_no_advice(shop, cli):
    assert explain(shop / "mixed", shop / "new/sku-good.jpg").advice
    assert explain(shop / "mixed", shop / "new/sku-empty.jpg").advice == []
    _, said = cli("explain", shop / "mixed", shop / "new/sku-empty.jpg").splitlines()
    assert said.startswith("The image is blank")


def test_a_fault_alone_makes_an_image_unfamiliar(shop):
    sound = damage.resaved(photo("coffee").crop((100, 30, 380, 270)), 88)
    answers = [explain(shop / "mixed", saved(image)) for image in (sound, damage.shrunk(sound, 150))]
    assert [(answer.faults, answer.unfamiliar) for answer in answers] == [([], False), (["small"], True)]


def test_a_fault_that_the_model_learned_from_is_left_to_it_but_a_blank_never_wins(shop):
    assert order(shop / "mixed", shop / "new") == ["dark", "good", "empty"]
    stored = score(shop / "mixed", shop / "store").to_pandas()
    assert stored.faults.value_counts()["dark"] == 24 and stored.unfamiliar.sum() == 0


def test_a_slight_fault_shows_beside_a_sound_copy_in_the_same_listing(shop):
    sound, bright = (saved(dimmed(photo("motorcycle"), gain)) for gain in (1, 1.45))
    assert score(shop / "sound", [bright])["faults"].to_pylist() == [""]
    for files, order, faults in (([bright, sound], ["#1", "#0"], ["", "overexposed"]), ([bright], ["#0"], [""])):
        ranked = pick(shop / "sound", files, key_pattern="#", best="low").to_pydict()
        assert (ranked["image"], ranked["faults"]) == (order, faults)


def test_a_run_knows_its_images_faults_though_its_store_has_no_quality(shop, tmp_path):
    extract(shop / "images", tmp_path / "store", families="colour", engine="inline")
    sheet = read_table(tmp_path / "store", ["image", "light"])
    run = train(tmp_path / "store", sheet, tmp_path / "run", target="light", models="ridge", folds=3)
    assert run.model.card.familiar_faults == ["dark"]
    assert order(run.path, shop / "new", best="low") == ["dark", "good", "empty"]


def test_a_logo_that_many_listings_share_is_never_their_cover(shop):
    logo = Image.new("RGB", (400, 400), "navy")
    ImageDraw.Draw(logo).regular_polygon((200, 200, 90), 5, fill="gold")
    files = [saved(photo("coffee")), *[saved(logo)] * 10]
    scorer = Scorer(shop / "sound")
    assert (scorer.pick(files[:2]), scorer.pick(files)) == ([1, 0], list(range(11)))


def test_the_copy_to_keep_is_the_original(folder, tmp_path):
    for name in NAMES[:4]:
        original = Image.open(io.BytesIO(saved(photo(name))))
        folder.put(f"{name}/original.jpg", saved(photo(name)))
        folder.put(f"{name}/enlarged.jpg", saved(damage.shrunk(original, 900)))
        folder.put(f"{name}/shrunk.jpg", saved(damage.shrunk(original, 300), 98))
        folder.put(f"{name}/converted.png", saved(damage.resaved(original, 55), kind="PNG"))
        folder.put(f"{name}/padded.jpg", saved(ImageOps.expand(original, (0, 80), "white")))
    folder.extract(families="quality")
    rows = audit(folder.store, tmp_path / "out").table.to_pylist()
    assert [row["keep"] for row in rows] == [f"{row['category']}/original.jpg" for row in rows]


def test_a_released_run_learns_of_faults_too(shop):
    assert order(ROOT / "tests/formats/1/run", shop / "new") == ["good", "dark", "empty"]
