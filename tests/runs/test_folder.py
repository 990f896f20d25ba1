"""Replacing a run, with readers and other writers about."""

import errno
import json
import shutil
from copy import deepcopy
from pathlib import Path

import numpy as np
import pytest

from imgattr_dist import InputError, JobError, explain, load_model, recommend, score, train
from imgattr_dist.storage.local import LocalObjects
from imgattr_dist.workflows.doctor import doctor
from tests.support.stores import made_store, write_sheet

RELEASED = Path(__file__).parents[1] / "formats/1"


@pytest.fixture
def learn(tmp_path):
    x = np.random.default_rng(0).normal(size=(40, 3))
    images = made_store(tmp_path / "store", x)
    labels = write_sheet(tmp_path / "labels.csv", image=images, old=x[:, 0], new=x[:, 1], other=x[:, 2])
    return lambda target, run=tmp_path / "run": train(
        tmp_path / "store", labels, run, target=target, models="ridge", folds=2
    )


@pytest.fixture
def before(monkeypatch):
    """Do something, once, just before the first use of the disk whose key contains a text."""

    def before(text, action, methods=("write", "move", "remove")):
        pending = [action]

        def hooked(original):
            def method(self, *arguments):
                if pending and any(text in key for key in arguments if isinstance(key, str)):
                    pending.pop()()
                return original(self, *arguments)

            return method

        for name in methods:
            monkeypatch.setattr(LocalObjects, name, hooked(getattr(LocalObjects, name, None)), raising=False)
        return pending

    return before


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def targets(run):
    return load_model(run).card.target, json.loads((run / "metrics.json").read_text())["target"]


@pytest.mark.slow
@pytest.mark.parametrize("ours", ["new", "old"])
@pytest.mark.parametrize("moment", ["arrays-", "model.json", "report.html", "metrics.json"])
def test_of_two_trains_at_once_one_wins_whole(learn, before, tmp_path, moment, ours):
    learn("old")
    pending = before(moment, lambda: learn("other"))
    learn(ours)
    assert not pending and targets(tmp_path / "run") in [(ours, ours), ("other", "other")]
    assert doctor([tmp_path / "run"], "colour")[-1].detail.endswith("its model's own")


def test_a_full_disk_leaves_the_old_run_as_it_was(learn, tmp_path, monkeypatch):
    learn("old")
    old, copy = contents(tmp_path / "run"), shutil.copyfileobj

    def filling(source, target):
        if b'"parameters"' in source.getvalue():
            raise OSError(errno.ENOSPC, "No space left on device")
        copy(source, target)

    monkeypatch.setattr(shutil, "copyfileobj", filling)
    with pytest.raises(JobError, match="No space"):
        learn("new")
    assert contents(tmp_path / "run") == old


def test_a_reader_is_told_when_a_kill_has_left_the_files_of_another_model(learn, before, tmp_path, caplog):
    def kill():
        raise KeyboardInterrupt

    learn("old")
    before("metrics.json", kill)
    with pytest.raises(KeyboardInterrupt):
        learn("new")
    assert targets(tmp_path / "run") == ("new", "old") and "metrics.json" in caplog.text
    check = doctor([tmp_path / "run"], "colour")[-1]
    assert not check.ok and check.detail.endswith("metrics.json")


def test_a_reader_whose_model_is_replaced_gets_the_new_one(learn, before, tmp_path):
    learn("old")
    before("arrays-", lambda: learn("new"), ["read"])
    assert load_model(tmp_path / "run").card.target == "new"


def test_a_run_in_a_bucket_is_replaced_with_nothing_left_over(learn, bucket):
    learn("old", bucket.store)
    run = learn("new", bucket.store)
    model = json.loads(bucket.objects.read("model/model.json"))
    assert {entry.key for entry in bucket.files()} == {*model["files"], "model/model.json"}
    assert model["model_id"] == run.metrics["model_id"] == json.loads(bucket.objects.read("metrics.json"))["model_id"]


def edits(node, path=()):
    """Every place in a JSON document, save the middle of long lists."""
    yield path
    keys = node if isinstance(node, dict) else range(len(node))[:1] if isinstance(node, list) else ()
    for key in keys:
        yield from edits(node[key], (*path, key))


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["run", "recommender", "with drivers"])
def test_a_hand_edited_model_works_or_is_refused_in_one_line(learn, tmp_path, kind):
    run = Path(learn("old").path) if kind == "with drivers" else shutil.copytree(RELEASED / kind, tmp_path / kind)
    use = {
        "run": lambda: score(run, RELEASED / "store"),
        "recommender": lambda: recommend(run, top=1, at="2024-01-31"),
        "with drivers": lambda: explain(run, "all/0000000.jpg", store=tmp_path / "store").advice,
    }[kind]
    assert len(use())
    original, refused = json.loads((run / "model/model.json").read_text()), 0
    for *parents, last in filter(None, edits(original)):
        for value in ("removed", None, "text", []):
            node = model = deepcopy(original)
            for key in parents:
                node = node[key]
            if value == "removed":
                del node[last]
            else:
                node[last] = value
            (run / "model/model.json").write_text(json.dumps(model))
            try:
                use()
            except InputError as error:
                assert "\n" not in str(error)
                refused += 1
    assert refused > 100


@pytest.mark.slow
@pytest.mark.parametrize("pattern", ["*.npz", "model.json"])
def test_doctor_notices_a_damaged_model(learn, tmp_path, pattern):
    learn("old")
    next((tmp_path / "run/model").glob(pattern)).write_bytes(b"cut")
    check = doctor([tmp_path / "run"], "colour")[-1]
    assert not check.ok and "damaged" in check.detail
