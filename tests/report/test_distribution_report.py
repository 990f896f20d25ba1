import numpy as np
import pytest
from bs4 import BeautifulSoup
from PIL import Image
from scipy.special import softmax

from imgattr_dist.insights.analysis import analyse
from imgattr_dist.learning.validation.metrics import divergence
from imgattr_dist.options import TrainOptions
from imgattr_dist.report.distribution import distribution_examples
from imgattr_dist.workflows.train import prepare, save
from tests.support.stores import made_store, write_sheet

OUTCOMES = ["joy", "<b>awe</b>", "fear"]


def trained(folder, outcomes, models):
    """Images come in twins, which share a group and nearly their attributes."""
    random = np.random.default_rng(0)
    values = np.repeat(random.normal(size=(30, 12)), 2, axis=0) + random.normal(0, 0.01, (60, 12))
    images = made_store(folder / "store", values, source=folder / "images")
    (folder / "images" / "all").mkdir(parents=True)
    for image in images:
        Image.new("RGB", (64, 64)).save(folder / "images" / image)
    shares = dict(zip(outcomes, softmax(values[:, : len(outcomes)], axis=1).T, strict=True))
    labels = write_sheet(folder / "labels.csv", image=images, twin=np.arange(60) // 2, **shares)
    options = TrainOptions(
        folder / "store", labels, folder / "run", target=",".join(outcomes), group="twin", models=models, folds=2
    )
    snapshot, data = prepare(options)
    return snapshot, analyse(data, options)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shares")
    snapshot, analysis = trained(folder, OUTCOMES, "sparse,softmax")
    save(analysis, snapshot)
    return analysis, BeautifulSoup((folder / "run" / "report.html").read_text(), "html.parser")


def test_examples_are_out_of_fold_and_run_from_good_to_bad(run):
    analysis, _ = run
    data, examples = analysis.data, distribution_examples(analysis).held_out
    rows = [list(data.images).index(example.image) for example in examples]
    assert len(set(data.groups[rows])) == 8
    for row, example in zip(rows, examples, strict=True):
        assert example.bars == list(zip(OUTCOMES, data.observed[row], analysis.held_out.predicted[row], strict=True))
    errors, median = [e.divergence for e in examples], np.median(divergence(data.observed, analysis.held_out.predicted))
    assert errors == sorted(errors)
    assert errors[1] < median < errors[-2]


def test_an_image_is_rebuilt_from_other_groups_heaviest_first(run):
    analysis, _ = run
    group_of = dict(zip(analysis.data.images, analysis.data.groups, strict=True))
    rebuilt = distribution_examples(analysis).rebuilt
    assert len(rebuilt) == 4
    for example in rebuilt:
        images, weights, _ = zip(*example.sources, strict=True)
        assert group_of[example.image] not in {group_of[image] for image in images}
        assert list(weights) == sorted(weights, reverse=True)
        assert 0.3 < sum(weights) <= 1 + 1e-9


def test_the_page_shows_thumbnails_weights_and_names_as_text(run):
    analysis, page = run
    assert len(page.select(".examples img.thumb")) == 8
    assert [span.text for span in page.select(".shares")[0].find_all("span", class_=False)] == OUTCOMES
    shown = [(figure.img["alt"], figure.b.text) for figure in page.select(".sources figure")]
    rebuilt = distribution_examples(analysis).rebuilt
    assert shown == [(image, f"{weight:.0%}") for example in rebuilt for image, weight, _ in example.sources]


def test_many_outcomes_are_cut_to_the_largest_and_only_the_sparse_model_has_sources(tmp_path):
    examples = distribution_examples(trained(tmp_path, [f"e{n}" for n in range(12)], "mean")[1])
    assert {len(example.bars) for example in examples.held_out} == {10}
    assert not examples.rebuilt
