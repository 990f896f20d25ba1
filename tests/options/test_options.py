"""One declaration gives the command line, the job file and the Python signature."""

import inspect
import re

import numpy as np
import pytest

import imgattr_dist
from imgattr_dist import InputError
from imgattr_dist.cli.parser import COMMANDS, build_parser
from imgattr_dist.options import TrainOptions
from imgattr_dist.options.fields import public_options
from imgattr_dist.workflows.job import read_job
from tests.support.running import ROOT


def test_the_three_ways_to_give_options_agree(tmp_path):
    store, labels, run = (str(tmp_path / name) for name in ("store", "labels.csv", "run"))
    in_python = TrainOptions(
        store, labels, run, target="y", controls=["a,b", "c"], models="lasso, gp", folds=np.int64(3)
    )
    words = ["--target", "y", "--control", "a,b", "--control", "c", "--models", "lasso,gp", "--folds", "3"]
    given = vars(build_parser().parse_args(["train", store, labels, run, *words]))
    del given["command"], given["json"]
    section = (
        'labels = "labels.csv"\nrun = "run"\ntarget = "y"\ncontrols = ["a,b", "c"]\nmodels = ["lasso", "gp"]\nfolds = 3'
    )
    (tmp_path / "job.toml").write_text(f'images = "images"\nstore = "store"\n[train]\n{section}')
    assert in_python == TrainOptions(**given) == read_job(tmp_path / "job.toml").train
    assert (in_python.controls, in_python.models, in_python.key) == (["a,b", "c"], ["lasso", "gp"], "image")


def test_a_function_shows_its_options_with_their_defaults_and_help():
    parameters = inspect.signature(imgattr_dist.train).parameters
    assert list(parameters)[:4] == ["store", "labels", "run", "target"] and parameters["folds"].default == 5
    assert "group: images that share this stay in one fold" in imgattr_dist.train.__doc__
    with pytest.raises(TypeError, match="fold"):
        imgattr_dist.train("store", "labels.csv", "run", target="y", fold=3)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"folds": "many"}, "--folds should be a valid integer"),
        ({"seed": -1}, "--seed must be at least 0"),
        ({"controls": 3}, "--control "),
        ({"concepts": 3}, "--concepts must be a path"),
    ],
)
def test_a_wrong_value_names_its_option(given, message):
    with pytest.raises(InputError, match=message):
        TrainOptions("store", "labels.csv", "run", target="y", **given)


@pytest.mark.parametrize("name", COMMANDS)
def test_every_option_has_help_and_stands_in_the_docs(name):
    docs = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    assert COMMANDS[name].options.__doc__.endswith(".")
    for option in public_options(COMMANDS[name].options).values():
        if option.written.startswith("--"):
            assert option.help and re.search(rf"{option.written}(?![\w-])", docs), option.written
