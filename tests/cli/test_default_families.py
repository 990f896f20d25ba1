"""The default families through the whole job, with the real models."""

import json
import subprocess
import sys

import numpy as np
import pyarrow.parquet as pq
import pytest
import skimage.data

from imgattr_dist import load_model, score
from imgattr_dist.attributes.neural.supported import DETR
from imgattr_dist.attributes.registry import build_families
from tests.attributes.test_checkpoints import linked_copy
from tests.support.data import encoded
from tests.support.stores import made_store, write_sheet

pytestmark = pytest.mark.slow

HIDING = """
import sys, imgattr_dist
from imgattr_dist.cli.main import main

class Hiding:
    def find_spec(self, name, *_):
        if name in self.names:
            raise ModuleNotFoundError(name)

sys.meta_path.insert(0, Hiding())
"""


def test_own_concepts_need_no_image_and_travel_with_the_model(cli, folder, tmp_path):
    for name in ("chelsea", "coffee"):
        folder.put(f"{name}.jpg", encoded(getattr(skimage.data, name)(), "JPEG"))
    folder.extract(families=None)
    assert (
        folder.table()["families"][0].as_py() == "colour,composition,concepts,content,embedding,quality,shape,texture"
    )
    (tmp_path / "images").rename(tmp_path / "away")
    (tmp_path / "mine.txt").write_text("# mine\na tabby cat\n\nan espresso\n")
    cli("export", folder.store, tmp_path / "all.parquet", "--concepts", tmp_path / "mine.txt")
    cat, coffee = pq.read_table(tmp_path / "all.parquet").sort_by("image").to_pylist()
    assert (
        cat["concept_a_tabby_cat"] > coffee["concept_a_tabby_cat"]
        and cat["concept_an_espresso"] < coffee["concept_an_espresso"]
    )

    # Made-up images between the two, scored by how much of the cat is in them.
    random = np.random.default_rng(0)
    share, ends = random.random((60, 1)), [np.frombuffer(row["embedding"], "<f2") for row in (cat, coffee)]
    vectors = share * ends[0] + (1 - share) * ends[1] + random.normal(0, 0.015, (60, len(ends[0])))
    images = made_store(
        tmp_path / "made",
        random.normal(size=(60, 1)),
        real={"embedding": vectors / np.linalg.norm(vectors, axis=1)[:, None]},
    )
    labels = write_sheet(tmp_path / "labels.csv", image=images, y=share[:, 0])
    cli(
        "train",
        tmp_path / "made",
        labels,
        tmp_path / "run",
        "--target",
        "y",
        "--models",
        "ridge",
        "--concepts",
        tmp_path / "mine.txt",
    )
    (tmp_path / "mine.txt").unlink()
    assert load_model(tmp_path / "run").card.phrases == ["a tabby cat", "an espresso"]
    assert np.corrcoef(score(tmp_path / "run", tmp_path / "made").sort_by("image")["score"], share[:, 0])[0, 1] > 0.8


def test_the_default_job_needs_no_torch_and_scoring_no_scikit_learn(folder, tmp_path):
    def without(libraries, call):
        code = f"{HIDING}\nHiding.names = {libraries.split()}\n{call}"
        done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout + done.stderr

    folder.put("face.jpg", encoded(skimage.data.astronaut(), "JPEG"))
    random, torch = np.random.default_rng(0), "torch torchvision transformers timm lassonet facenet_pytorch"
    real = {family.name: random.normal(size=(60, len(family.columns))) for family in build_families(["content"])}
    write_sheet(tmp_path / "y.csv", image=made_store(tmp_path / "made", real=real), y=real["content"][:, 0])
    job = "from imgattr_dist import *; extract('images', 'store', engine='inline')"
    job += "; print(similar('store', text='an astronaut').results[0].image)"
    job += "; train('made', 'y.csv', 'run', target='y', families='content', models='lassonet', folds=2)"
    assert "face.jpg" in without(torch, job)
    assert "Score " in without(f"{torch} sklearn statsmodels", "main(['explain', 'run', 'images/face.jpg'])")
    folder = linked_copy(DETR, tmp_path / "other", {"dropout": 0})
    refusal = without(torch, f"main(['extract', 'images', 'store', '--set', 'content.detector={folder}'])")
    assert 'pip install ".[torch]"' in refusal


def test_a_changed_vocabulary_is_derived_from_stored_embeddings(bucket, proxy):
    bucket.fill(2)
    bucket.extract(families="embedding")
    proxy.requests.clear()
    assert bucket.extract(families="concepts").committed and proxy.image_reads() == []
    assert bucket.table() == bucket.fresh_table("concepts")


def test_a_model_that_cannot_be_had_stops_the_run_at_the_start(cli, folder, tmp_path):
    folder.fill(2)
    message = cli("extract", folder.images, folder.store, "--set", f"content.detector={tmp_path}/none", code=2)
    assert f"{tmp_path}/none" in message and folder.files() == []


def test_the_study_compares_without_and_with_content_on_the_same_folds(cli, tmp_path):
    random = np.random.default_rng(0)
    real = {
        family.name: random.normal(size=(90, len(family.columns))) for family in build_families(["shape", "content"])
    }
    labels = write_sheet(
        tmp_path / "labels.csv", image=made_store(tmp_path / "store", real=real), y=real["content"][:, 0]
    )
    options = ("--target", "y", "--families", "shape", "--models", "lasso,knn,tree", "--folds", 3)
    assert "with_content" in cli("study", tmp_path / "store", labels, tmp_path / "run", *options)
    without, with_content = json.loads((tmp_path / "run/metrics.json").read_text())["study"].values()
    assert without["accuracy"] < 0.7 < 0.9 < with_content["accuracy"]
    assert without["noise_check"]["chance"] == pytest.approx(100 * 10 / 510)
    figures = {path.name for path in (tmp_path / "run/figures").iterdir()}
    assert figures >= {f"with_content-{name}.svg" for name in ("correlations", "path", "shares")}
