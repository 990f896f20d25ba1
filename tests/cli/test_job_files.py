import json

import pytest

from imgattr_dist.workflows.job import read_job
from tests.support.running import ROOT
from tests.support.stores import write_sheet

PLACES = 'images = "images"\nstore = "store"\nsummary = "summary.json"\n'
JOB = f"""{PLACES}
[compute]
engine = "inline"
[extract]
families = ["colour"]
max-failures = 0
[train]
labels = "labels.csv"
run = "run"
target = "score"
models = "lasso"
[score]
out = "scores.csv"
[gc]
keep = 1
"""


@pytest.mark.slow
def test_a_job_runs_every_step_and_leaves_a_summary_even_when_one_fails(cli, folder, tmp_path):
    keys = folder.fill(40)
    (tmp_path / "job.toml").write_bytes(JOB.replace("\n", "\r\n").encode("utf-8-sig"))
    assert "no file" in cli("run", tmp_path / "job.toml", code=2)
    failed = json.loads((tmp_path / "summary.json").read_text())
    assert (failed["ok"], failed["extract"]["measured"]) == (False, 40) and "labels.csv" in failed["error"]

    write_sheet(tmp_path / "labels.csv", image=keys, score=folder.table()["light"].to_pylist())
    summary = cli("run", tmp_path / "job.toml", "--json")
    assert summary == json.loads((tmp_path / "summary.json").read_text())
    assert (summary["extract"]["reused"], summary["train"]["verdict"], summary["score"]["images"]) == (40, "signal", 40)


@pytest.mark.slow
def test_a_job_s_own_files_below_the_images_make_no_new_snapshot(cli, folder, tmp_path):
    write_sheet(tmp_path / "labels.csv", image=folder.fill(40), score=range(40))
    job = JOB.replace('"summary.json"', '"images/summary.json"').replace('"run"', '"images/run"')
    (tmp_path / "job.toml").write_text(job.replace('"scores.csv"', '"images/a/scores.csv"'))
    assert [cli("run", tmp_path / "job.toml", "--json")["extract"]["snapshot"] for _ in range(3)] == [1, 1, 1]
    assert cli("status", folder.store, "--json")["staged_pieces"] == 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('images = "images"', "store: is needed"),
        (f'{PLACES}secret = "must-not-leak"', "secret: there is no such setting"),
        (f'{PLACES}[extract]\nrebuild = "no"', "extract.rebuild"),
        (f'{PLACES}[compute]\nengine = "ray"', "no engine 'ray'"),
        (JOB.replace('"lasso"', '"laso"'), "no model 'laso'"),
        (f'{PLACES}[score]\nout = "s.csv"', "[score] needs a run"),
        ('images = "C:\\temp\\new"\nstore = "s"', "control character"),
        ("images = images", "line 1"),
        (f'{PLACES}[extract]\nstore = "elsewhere"', "extract.store: there is no such setting"),
        (JOB.replace("out = ", 'images = ["a.jpg"]\nout = '), "score.images: must be a path"),
        (f"{PLACES}[extract]\nsettings = false\nrebuild = 1", "dictionary; extract.rebuild"),
        (f"{PLACES}[gc]", "gc.keep: is needed"),
        (f'{PLACES}[score]\nrun = "run"', "score.out: is needed"),
        (JOB.replace('"labels.csv"', "3"), "train.labels: must be a path"),
    ],
)
def test_a_wrong_job_file_is_refused_before_any_work(cli, folder, tmp_path, text, message):
    folder.fill(1)
    (tmp_path / "job.toml").write_text(text)
    error = cli("run", tmp_path / "job.toml", code=2)
    assert message in error and "must-not-leak" not in error and folder.files() == []


def test_a_wrong_sheet_for_pick_is_refused_before_training(cli, folder, tmp_path):
    write_sheet(tmp_path / "labels.csv", image=folder.fill(40), score=range(40))
    (tmp_path / "job.toml").write_text(f'{JOB}[pick]\nout = "covers.csv"\nsheet = "labels.csv"\nwithin = "sku"')
    assert "no column 'sku'" in cli("run", tmp_path / "job.toml", code=2)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("content", [b"", b"\xef\xbb\xbf", bytes(range(256))], ids=["empty", "mark", "binary"])
def test_a_job_file_with_no_text_is_refused_in_our_words_alone(cli, tmp_path, caplog, content):
    (tmp_path / "job.toml").write_bytes(content)
    assert "job.toml" in cli("run", tmp_path / "job.toml", code=2)
    assert caplog.messages == []


def test_the_example_job_is_valid():
    assert read_job(ROOT / "jobs/nightly.toml").train.target == "score"
