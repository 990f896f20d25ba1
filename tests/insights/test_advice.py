"""What `explain` says of one image."""

from pathlib import Path

import numpy as np
import pytest

from imgattr_dist import InputError, explain, read_table
from imgattr_dist.cli.explaining import show_explain
from tests.support.embeddings import showing
from tests.support.stores import image_names

ROWS = 400
IMAGES = image_names(ROWS)


def printed(explanation):
    return "\n".join(show_explain(explanation, {}).lines)


@pytest.mark.slow
def test_advice_gives_the_standing_the_best_range_and_the_gain(learn, random):
    x, dog = random.uniform(0, 100, (ROWS, 4)), np.arange(ROWS) % 8 == 0
    x[0, :2], x[1, :2] = (20, 15), (99, 60)
    y = 0.04 * x[:, 0] - 0.001 * (x[:, 1] - 60) ** 2 + dog + random.normal(0, 0.2, ROWS)
    run = learn(x, showing(random, ROWS, dog=dog), y=y)
    poor, good = (explain(run.path, IMAGES[row]) for row in (0, 1))
    slope, peak, thing = poor.advice
    assert [one.attribute for one in poor.advice] == ["x0", "x1", "concept_dog"]
    assert (slope.value, slope.best_high) == (20, None) and slope.percentile == pytest.approx(20, abs=5)
    assert 75 < slope.best_low < 90 and slope.gain == pytest.approx(0.04 * 70, rel=0.1)
    assert 35 < peak.best_low < 60 < peak.best_high < 85 and peak.gain == pytest.approx(0.001 * 45**2, rel=0.15)
    assert (thing.value, thing.gain) == (1, 0)
    assert [one.gain for one in good.advice] == [0, 0, pytest.approx(1, rel=0.15)]
    assert poor.average + sum(part["contribution"] for part in poor.contributions) == pytest.approx(poor.score)

    changeable, subject = printed(poor).split("What the image is of")
    assert "x0: 20.0" in changeable and "a dog: shown" in subject and subject.count("no name covers") == 1
    assert "goes with" in changeable and "cause" not in printed(poor)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("classes", "advised"), [(("bad", "good"), True), (("cold", "warm"), False), (("yes", "no"), False)]
)
def test_advice_on_classes_leads_only_towards_one_that_is_known_to_be_best(learn, random, classes, advised):
    x = random.normal(size=(ROWS, 3))
    x[0, 0] = -1.5
    run = learn(x, y=np.array(classes)[(x[:, 0] + random.normal(0, 0.7, ROWS) > 0).astype(int)])
    result = explain(run.path, IMAGES[0])
    assert (result.predicted_class, "goes with" in printed(result)) == (classes[0], advised)
    asked = explain(run.path, IMAGES[0], best=classes[1])
    assert asked.score < 0.3 and 0.5 < asked.advice[0].gain <= 1 - asked.score and asked.advice[0].best_high is None
    with pytest.raises(InputError, match="no class 'fine'"):
        explain(run.path, IMAGES[0], best="fine")


@pytest.mark.slow
def test_advice_on_a_valley_a_fall_at_the_far_end_and_a_missing_value(learn, random):
    x = random.uniform(0, 100, (ROWS, 3))
    x[:3, :2] = (99, 99), (70, 50), (50, 50)
    y = (x[:, 0] - 50) ** 2 / 800 - np.maximum(x[:, 1] - 90, 0) / 3 + random.normal(0, 0.2, ROWS)
    x[2, 0] = np.nan
    run = learn(x, y=y)
    at_the_ends, inside, missing = (explain(run.path, image) for image in IMAGES[:3])
    valley, cliff = at_the_ends.advice
    assert valley.gain == 0 and 80 < cliff.best_high < 95 and cliff.gain == pytest.approx(3, rel=0.25)
    assert inside.advice[0].best_low > 70 and inside.advice[1].gain == 0
    assert "x0: not measured" in printed(missing) and missing.advice[0].gain == 0

    lowest = explain(run.path, IMAGES[0], best="low")
    assert lowest.advice[0].best_low < 50 < lowest.advice[0].best_high and lowest.advice[0].gain < -2
    assert "takes lower y to be better" in printed(lowest)


def test_a_run_of_format_1_is_still_explained():
    folder = Path(__file__).parents[1] / "formats/1"
    image = next(row["image"] for row in read_table(folder / "store").to_pylist() if row["status"] == "ok")
    result = explain(folder / "run", image, store=folder / "store")
    assert result.average + sum(part["contribution"] for part in result.contributions) == pytest.approx(result.score)
    assert "Train again for advice" in printed(result)
