"""One page of each kind, made when it is first asked for. Users' text in them is as awkward as it can be."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

from imgattr_dist import audit, fit_recommender, similar, study, train
from imgattr_dist.attributes.registry import build_families
from tests.support import damage
from tests.support.embeddings import showing
from tests.support.pages import LONG, MARKUP, Made
from tests.support.photos import NAMES, photo
from tests.support.purchases import tasteful
from tests.support.running import Place
from tests.support.stores import made_store, write_sheet

ROWS = 240
QUICK = {"models": "lasso,drivers", "folds": 3}


def stocked(folder, values, real=None):
    """Two categories, which alternate."""
    categories = np.resize([f"a{MARKUP}".replace("/", ""), "bags"], len(values))
    images = made_store(folder / "store", values, categories=categories, real=real, pictures=folder / "images")
    return pd.DataFrame(values).add_prefix("x").assign(image=images, category=categories).set_index("image")


def learned(folder, table, options, command=train, **columns):
    sheet = write_sheet(folder / "labels.csv", image=table.index, **columns)
    command(folder / "store", sheet, folder / "run", **QUICK | options)
    return Made(folder / "run/report.html", table.assign(**columns))


def score(folder, random):
    """A slope, a peak, a thing, and one that works oppositely by category. `x4` is the opposite of `x0`."""
    x, dogs = random.normal(size=(ROWS, 30)), np.arange(ROWS) % 7 == 0
    x[:, 4] = -x[:, 0] + random.normal(0, 0.6, ROWS)
    table = stocked(folder, x, showing(random, ROWS, dog=dogs))
    y = 20 + x[:, 0] - 0.5 * x[:, 1] ** 2 + 2 * dogs + np.resize([0.8, -0.8], ROWS) * x[:, 2]
    labels = {MARKUP: y + np.resize([0, 1], ROWS) + random.normal(0, 0.7, ROWS)}
    return learned(folder, table.assign(concept_dog=dogs), {"target": MARKUP}, **labels)


def within(folder, random):
    x = random.normal(size=(ROWS, 6))
    listing = np.arange(ROWS) // 6 * 2 + np.arange(ROWS) % 2
    y = 10 + random.normal(size=ROWS)[listing] + 0.6 * x[:, 0] + random.normal(0, 0.6, ROWS)
    return learned(folder, stocked(folder, x), {"target": "y", "within": "listing"}, y=y, listing=listing)


def votes(folder, random):
    x, outcomes = random.normal(size=(ROWS, 6)), ["joy", MARKUP, "fear"]
    shares = softmax(x[:, :3] + x[:, [1, 2, 3]] / 2 + random.normal(0, 0.5, (ROWS, 3)), axis=1)
    options = {"target": ",".join(outcomes), "models": "softmax,drivers"}
    return learned(folder, stocked(folder, x), options, **dict(zip(outcomes, shares.T, strict=True)))


def classes(folder, random):
    x = random.normal(size=(ROWS, 6))
    status = np.where(x[:, 0] + random.normal(0, 0.7, ROWS) > 0, f"{LONG} sold", f"{LONG} unsold")
    return learned(folder, stocked(folder, x), {"target": "status"}, status=status)


def noise(folder, random):
    return learned(folder, stocked(folder, random.normal(size=(ROWS, 30))), {"target": "y"}, y=random.normal(size=ROWS))


def studied(folder, random):
    x, (content,) = random.normal(size=(ROWS, 4)), build_families(["content"])
    faces = np.zeros((ROWS, len(content.columns)))
    faces[:, [column.name for column in content.columns].index("face_area")] = area = random.random(ROWS)
    table = stocked(folder, x, {"content": faces}).assign(face_area=area)
    options = {"target": "y", "families": "made", "models": "lasso,lassonet,knn", "folds": 3, "repeats": 2}
    return learned(folder, table, options, study, y=20 + 0.4 * x[:, 0] + 5 * area + random.normal(0, 0.5, ROWS))


def recommendation(folder, random):
    values, events = tasteful(users=40, items=60, each=10, unsold=10)
    table = stocked(folder, values)
    sheet = pd.DataFrame({"user": [f"u{user}{MARKUP}" for user in events.users], "image": table.index[events.items]})
    fit_recommender(folder / "store", sheet, folder / "run")
    return Made(folder / "run/report.html", sheet)


def matches(folder, random):
    table = stocked(folder, random.normal(size=(530, 3)))
    found = similar(folder / "store", table.index[0], top=520, page=folder / "like.html")
    return Made(folder / "like.html", pd.DataFrame(map(vars, found.results)))


def audited(folder, random):
    place = Place(folder)
    for name in NAMES[:4]:
        place.put(f"shoes/{name}.jpg", damage.saved(photo(name)))
    for name in ("coffee", "flower"):
        place.put(f"{LONG}/{name}{MARKUP.replace('/', '')}.jpg", damage.saved(damage.blurred(photo(name), 5)))
    place.put("shoes/again.jpg", damage.saved(photo(NAMES[0]), 95))
    place.put("shoes/tiny.jpg", damage.saved(damage.shrunk(photo("china"), 90)))
    place.extract(families="quality")
    audit(place.store, folder / "out")
    return Made(folder / "out/audit.html", place.table().to_pandas().set_index("image"))


@pytest.fixture(scope="session")
def made(tmp_path_factory):
    makers = [score, within, votes, classes, noise, studied, recommendation, matches, audited]

    @cache
    def made(kind):
        (maker,) = (maker for maker in makers if maker.__name__ == kind)
        return maker(Path(tmp_path_factory.mktemp(kind)), np.random.default_rng(1))

    return made
