import numpy as np
import pytest

from imgattr_dist import train
from tests.support.stores import made_store, write_sheet


@pytest.fixture
def random():
    return np.random.default_rng(2)


@pytest.fixture
def learn(tmp_path):
    def learn(values, real=None, options=(), **columns):
        images = made_store(tmp_path / "store", values, real=real)
        write_sheet(tmp_path / "labels.csv", image=images, **columns)
        options = {"target": "y", "models": "ridge,drivers", "folds": 3} | dict(options)
        return train(tmp_path / "store", tmp_path / "labels.csv", tmp_path / "run", **options)

    return learn
