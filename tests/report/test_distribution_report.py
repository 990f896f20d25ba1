import numpy as np
import pytest
from bs4 import BeautifulSoup
from scipy.special import softmax

from imgattr_dist.insights.analysis import analyse
from imgattr_dist.learning.validation.metrics import divergence
from imgattr_dist.options import TrainOptions
from imgattr_dist.report.cards import Cards
from imgattr_dist.report.distribution import distribution_examples
from imgattr_dist.workflows.train import prepare, save
from tests.support.stores import made_store, write_sheet

OUTCOMES = ["joy", "<b>awe</b>", "fear"]


def trained(folder, outcomes, models):
    """Images come in twins, which share a group and nearly their attributes."""
    random = np.random.default_rng(0)
    values = np.repeat(random.normal(size=(30, 12)), 2, axis=0) + random.normal(0, 0.01, (60, 12))
    images = made_store(folder / "store", values, pictures=folder / "images")
    shares = dict(zip(outcomes, softmax(values[:, : len(outcomes)], axis=1).T, strict=True))
    labels = write_sheet(folder / "labels.csv", image=images, twin=np.arange(60) // 2, **shares)
    options = TrainOptions(
        folder / "store", labels, folder / "run", target=",".join(outcomes), group="twin", models=models, folds=2
    )
    snapshot, data = prepare(options)
    return snapshot, analyse(data, options)


def examples_of(analysis):
    return distribution_examples(analysis, Cards(analysis))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shares")
    snapshot, analysis = trained(folder, OUTCOMES, "sparse,softmax")
    save(analysis, snapshot)
    return analysis, BeautifulSoup((folder / "run" / "report.html").read_text(), "html.parser")


def test_examples_are_out_of_fold_and_run_from_good_to_bad(run):
    analysis, _ = run
    data, examples = analysis.data, examples_of(analysis).held_out
    rows = [list(data.images).index(example.card.image) for example in examples]
    assert len(set(data.groups[rows])) == 8
    for row, example in zip(rows, examples, strict=True):
        assert example.bars == list(zip(OUTCOMES, data.observed[row], analysis.held_out.predicted[row], strict=True))
    every_error = divergence(data.observed, analysis.held_out.predicted)
    errors, median = list(every_error[rows]), np.median(every_error)
    assert errors == sorted(errors)
    assert errors[1] < median < errors[-2]


def test_an_image_is_rebuilt_from_other_groups_heaviest_first(run):
    analysis, _ = run
    group_of = dict(zip(analysis.data.images, analysis.data.groups, strict=True))
    rebuilt = examples_of(analysis).rebuilt
    assert len(rebuilt) == 4
    for example in rebuilt:
        weights = [int(source.badge.removeprefix("Weight ")[:-1]) for source in example.sources]
        assert group_of[example.card.image] not in {group_of[source.image] for source in example.sources}
        assert weights == sorted(weights, reverse=True)
        assert sum(weights) + 100 * example.other_weight == pytest.approx(100, abs=2)
        assert 0.3 < 1 - example.other_weight <= 1 + 1e-9 and sum(weights) > 30


def test_the_page_shows_thumbnails_weights_and_names_as_text(run):
    analysis, page = run
    assert len(page.select(".examples img")) == 8
    assert [span.text for span in page.select(".shares")[0].find_all("span", class_=False)] == OUTCOMES
    shown = [(figure.img["alt"], figure.b.text) for figure in page.select(".sources figure")]
    assert shown == [(card.image, card.badge) for example in examples_of(analysis).rebuilt for card in example.sources]


def test_many_outcomes_are_cut_to_the_largest_and_only_the_sparse_model_has_sources(tmp_path):
    examples = examples_of(trained(tmp_path, [f"e{n}" for n in range(12)], "mean")[1])
    assert {len(example.bars) for example in examples.held_out} == {10}
    assert not examples.rebuilt
