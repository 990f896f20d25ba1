"""Effects and errors beside statsmodels, and how often a difference is claimed where there is none."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from imgattr_dist import train
from imgattr_dist.learning.data.weights import precision_weights
from imgattr_dist.learning.drivers.effects import fit_drivers
from imgattr_dist.learning.drivers.rows import Rows
from imgattr_dist.learning.drivers.splits import split_drivers
from imgattr_dist.options import TrainOptions
from imgattr_dist.workflows.train import prepare
from tests.support import clicks as sheets
from tests.support.stores import made_store

ROWS = 900


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder, values = tmp_path_factory.mktemp("fixed"), np.random.default_rng(3).uniform(-2, 2, (ROWS, 10))
    return folder, values, made_store(folder / "store", values)


@pytest.mark.parametrize("asked", [{"within": "listing", "controls": "zip"}, {"controls": ["listing", "zip"]}])
def test_effects_and_errors_agree_with_statsmodels(made, asked):
    (folder, values, images), random = made, np.random.default_rng(0)
    listings, zips = sheets.sets_alike_in(random, values[:, 0], 3), 10_000 + random.integers(12, size=ROWS)
    # Noise that grows with the attribute, so that a classical error would be too small.
    noise = random.normal(size=ROWS) * (0.1 + 0.2 * values[:, 1] ** 2)
    target = 3 * sheets.set_means(values[:, 0], listings) - 0.6 * values[:, 0] + 0.4 * values[:, 1] + zips % 3 + noise
    sheet = pd.DataFrame(
        {"image": images, "y": target, "listing": listings, "zip": zips, "x0": values[:, 0], "x1": values[:, 1]}
    )
    run = train(folder / "store", sheet, folder / "run", target="y", models="ridge", folds=2, **asked)

    model = smf.ols("y ~ x0 + x1 + C(listing) + C(zip)", sheet)
    clustered = {"cov_type": "cluster", "cov_kwds": {"groups": listings, "use_correction": False}}
    reference = model.fit(**clustered) if "within" in asked else model.fit(cov_type="HC1")
    assert sorted(driver.attribute for driver in run.drivers) == ["x0", "x1"]
    for driver in run.drivers:
        span = np.ptp(np.percentile(sheet[driver.attribute], [10, 90], method="nearest"))
        assert driver.effect == pytest.approx(span * reference.params[driver.attribute], rel=1e-4)
        error = max(reference.bse[driver.attribute], model.fit().bse[driver.attribute])
        assert (driver.high - driver.low) / 2 == pytest.approx(1.96 * span * error, rel=0.05)


@pytest.mark.parametrize("kind", ["categories", "months", "listings"])
def test_equal_effects_are_seldom_said_to_differ(made, kind):
    (folder, values, images), claims = made, 0
    for seed in range(20):
        random = np.random.default_rng(seed)
        first, second = values[:, random.choice(10, 2, replace=False)].T
        sets = sheets.sets_alike_in(random, first, 4)
        columns, asked = {
            "categories": (sheets.by_category(random, first, [1, 1, 1, 1]), {}),
            "months": (sheets.two_months(random, first, second), {"time": "date"}),
            "listings": (
                sheets.clicks(random, 0.2 * first + random.normal(0, 0.3, ROWS)[sets], s=sets),
                {"group": "s"},
            ),
        }[kind]
        sheet = pd.DataFrame(columns).assign(image=np.resize(images, len(columns["clicks"])))
        data = prepare(TrainOptions(folder / "store", sheet, folder / "run", target="clicks/impressions", **asked))[1]
        target = data.observed / data.observed.std()
        rows = Rows(data, data.values, target, precision_weights(target, data.weights), slice(None))
        claims += split_drivers(rows, fit_drivers(rows, 0).effects, 0, is_logged=False).is_split
    assert claims <= 2
