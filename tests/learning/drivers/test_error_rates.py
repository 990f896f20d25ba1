"""The search for drivers, over many seeds."""

from dataclasses import replace

import numpy as np
import pytest

from imgattr_dist.learning.data.targets import Classes
from imgattr_dist.learning.drivers.effects import fit_drivers
from imgattr_dist.learning.drivers.rows import Rows
from imgattr_dist.options import TrainOptions
from imgattr_dist.workflows.train import prepare
from tests.support.stores import made_store, write_sheet


def dataset(folder, rows, group_size):
    """Attributes that share factors, and are alike within a group."""
    random, groups = np.random.default_rng(0), np.arange(rows) // group_size
    factors = (random.normal(size=(rows, 8))[groups] + random.normal(0, 0.6, (rows, 8))) @ random.normal(size=(8, 40))
    values = factors + random.normal(0, 2, (rows, 40))
    images = made_store(folder / "store", (values - values.mean(0)) / values.std(0))
    sheet = write_sheet(folder / "labels.csv", image=images, y=range(rows), g=groups)
    return prepare(TrainOptions(folder / "store", sheet, folder / "run", target="y", group="g"))[1]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return dataset(tmp_path_factory.mktemp("drivers"), 600, 6)


def effects(data, target):
    data = replace(data, observed=target[:, None])
    return fit_drivers(Rows(data, data.values, data.observed, np.ones(len(data)), slice(None)), 0).effects


def test_planted_causes_are_found_with_few_false_ones_and_honest_intervals(data):
    found, false, covered = [], [], []
    for seed in range(40):
        random = np.random.default_rng(seed)
        causes = random.choice(40, 3, replace=False).tolist()
        first, second, third = data.values[:, causes].T
        results = effects(data, 0.4 * (first - second - third**2 / 2**0.5) + random.normal(size=600))
        sets = [{term.column for term in (one.found.term, *one.found.alternatives)} for one in results]
        found += [any(cause in held for held in sets) for cause in causes]
        false += [held.isdisjoint(causes) for held in sets]
        for one in (one for one in results if one.found.term.column in causes[:2]):
            truth = 0.4 * (one.shape.end - one.shape.start) * (1 if one.found.term.column == causes[0] else -1)
            covered.append(abs(one.size - truth) < one.change.margin(0.95)[0])
    assert np.mean(found) >= 0.9 and np.mean(false) <= 0.05 and np.mean(covered) >= 0.88


@pytest.mark.parametrize(("of_group", "of_image"), [(0, 1), (1, 0), (1, 0.3)])
def test_noise_and_groups_seldom_give_a_driver(data, of_group, of_image):
    noises = np.random.default_rng(1).normal(size=(60, 2, 600))
    assert sum(bool(effects(data, of_group * one[data.groups] + of_image * other)) for one, other in noises) <= 4


def test_a_control_within_groups_that_differ_widely_gives_no_driver(tmp_path):
    data, false = dataset(tmp_path, 240, 6), 0
    for seed in range(30):
        random = np.random.default_rng(seed)
        values = random.normal(size=(240, 40))[data.groups] + random.normal(0, 0.2, (240, 40))
        rows = replace(data, values=values, controls=data.controls.with_regressors(random.random((240, 6))))
        false += bool(effects(rows, random.normal(size=240)[data.groups] + random.normal(0, 0.2, 240)))
    assert false <= 2


@pytest.mark.slow
def test_many_rows_do_not_turn_slight_effects_into_drivers(tmp_path):
    data, random = dataset(tmp_path, 40_000, 1), np.random.default_rng(0)
    target = np.tanh(2 * data.values[:, 0]) + 0.5 * data.values[:, 1] + data.values[:, 2:] @ random.normal(0, 0.02, 38)
    assert [one.found.term.column for one in effects(data, target + random.normal(0, 0.3, 40_000))] == [0, 1]


def test_many_shuffled_classes_seldom_give_a_driver(data):
    data, false = replace(data, target=Classes("y", list(map(str, range(30))))), 0
    for seed in range(30):
        shares = np.eye(30)[np.random.default_rng(seed).integers(30, size=600)]
        false += bool(fit_drivers(Rows(data, data.values, shares, np.ones(600), slice(None)), 0).effects)
    assert false <= 2
