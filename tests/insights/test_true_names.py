"""Concepts are named only where the images show them, and the model may use the embedding."""

import re

import numpy as np
import pandas as pd
import pytest

from imgattr_dist import InputError, load_model, read_table, score
from imgattr_dist.attributes.neural.checkpoints import Checkpoint
from imgattr_dist.attributes.neural.supported import SIGLIP
from imgattr_dist.attributes.neural.vocabulary import CONCEPTS, THINGS, shipped_path, vocabulary
from tests.support.embeddings import direction, showing

pytestmark = pytest.mark.slow

ROWS = 300


def results(run):
    return pd.read_csv(f"{run.path}/attributes.csv").set_index("attribute").result


def test_the_things_are_many_distinct_and_shipped():
    names = [concept.name for listed in (CONCEPTS, THINGS) for concept in vocabulary(listed)]
    assert len(vocabulary(THINGS)) >= 3000 and len(set(names)) == len(names)
    assert len(np.load(shipped_path(Checkpoint(SIGLIP), THINGS))) == len(vocabulary(THINGS))
    verdicts_and_traits = r"\b(beautiful|ugly|good|bad|cheap|luxury|man|woman|boy|girl|elderly|poor|rich|asian|fat)\b"
    assert not [thing.phrase for thing in vocabulary(THINGS) if re.search(verdicts_and_traits, thing.phrase.lower())]


def test_a_thing_that_no_column_holds_is_discovered_and_scored(learn, random, tmp_path):
    shark = np.arange(ROWS) % 25 == 0
    run = learn(None, showing(random, ROWS, shark=shark), y=random.normal(size=ROWS) - 3 * shark)
    (driver,) = run.drivers
    assert (driver.attribute, driver.shape) == ("concept_shark", "present") and driver.low < -3 < driver.high
    assert re.fullmatch(r"Images that show a shark average [\d.]+ lower y \(.*; 12 images\)\.", run.headlines[0])
    scores = score(run.path, tmp_path / "store").sort_by("image")["score"].to_numpy()
    assert scores[shark].max() < scores[~shark].min()
    assert scores == pytest.approx(run.model.predict(read_table(tmp_path / "store").sort_by("image")))


@pytest.mark.parametrize(
    ("word", "faintness", "reason"),
    [("jewellery", 0.06, "too few images show it"), ("pixelation", 0.5, "not shown to follow its name")],
)
def test_a_cosine_that_follows_the_target_is_not_enough_for_a_name(learn, random, word, faintness, reason):
    real = showing(random, ROWS, **{word: faintness * random.uniform(-1, 0, ROWS)})
    cosine = real["embedding"] @ direction(word)
    run = learn(None, real, y=cosine / cosine.std() + random.normal(0, 0.3, ROWS))
    assert run.metrics["verdict"] == "signal" and results(run)[f"concept_{word}"] == reason
    stated = [finding.attribute.name for finding in run.findings]
    stated += [name for driver in run.drivers for name in (driver.attribute, *driver.alternatives)]
    assert f"concept_{word}" not in stated


def test_a_thing_that_all_images_show_is_not_named(learn, random):
    amount = random.uniform(0.15, 1, ROWS)
    run = learn(None, showing(random, ROWS, kitchen=amount), y=amount + random.normal(0, 0.1, ROWS))
    assert results(run)["concept_kitchen"] == "too few images clearly lack it"


def test_a_users_phrase_is_named_only_if_it_is_shown(learn, random, tmp_path, caplog):
    (phrases := tmp_path / "mine.txt").write_text("a tractor\na wedding cake\n")
    tractor = np.arange(ROWS) % 10 == 0
    with caplog.at_level("INFO"):
        run = learn(
            None,
            showing(random, ROWS, tractor=tractor),
            y=2 * tractor + random.normal(size=ROWS),
            options={"concepts": phrases},
        )
    assert run.drivers[0].attribute == "concept_a_tractor" and run.headlines[0] in caplog.text
    assert "“a wedding cake”: too few images show it" in caplog.text


def test_the_saved_model_uses_what_only_the_embedding_holds(learn, random, tmp_path):
    x, trait = random.normal(size=(ROWS, 5)), random.normal(size=ROWS)
    embeddings = random.normal(0, 0.02, (ROWS, 768)) + np.outer(trait, random.normal(0, 0.01, 768))
    embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True)
    labels = {"y": trait + x[:, 0] + random.normal(0, 0.3, ROWS)}
    run = learn(x, {"embedding": embeddings}, **labels, options={"models": "ridge,embedding,drivers"})
    alone = run.metrics["alone"]
    assert run.metrics["pearson"] > max(alone["embedding"]["pearson"], alone["drivers"]["pearson"]) + 0.1
    table = read_table(tmp_path / "store")
    assert load_model(run.path).predict(table.to_pandas()) == pytest.approx(run.model.predict(table))
    with pytest.raises(InputError, match="needs the column 'embedding'"):
        run.model.predict(table.drop_columns("embedding"))

    for narrowed in ({"models": "ridge"}, {"models": None, "families": "made", "folds": 2}):
        run = learn(x, {"embedding": embeddings}, **labels, options=narrowed)
        assert run.model.predict(table.drop_columns("embedding")) == pytest.approx(run.model.predict(table))
        assert "embedding" in [model["name"] for model in run.metrics["models"]]


def test_the_embedding_model_needs_embeddings(learn, random):
    with pytest.raises(InputError, match="--families concepts"):
        learn(random.normal(size=(60, 3)), y=range(60), options={"models": "embedding"})


def test_a_word_that_an_unrelated_kind_of_image_only_hints_at_is_not_named(learn, random):
    hinted = np.arange(ROWS) % 10 == 0
    real = showing(random, ROWS, film_poster=np.ones(ROWS), dog=0.85 * hinted)
    run = learn(None, real, y=2 * hinted + random.normal(size=ROWS))
    sheet = pd.read_csv(f"{run.path}/attributes.csv").set_index("attribute")
    assert sheet.images["concept_dog"] >= 20 and sheet.result["concept_dog"] == "too few images show it"
