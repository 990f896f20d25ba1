import numpy as np
from hypothesis import given, settings, strategies as st

from imgattr_dist.learning.validation.folds import assign_folds


@settings(max_examples=50, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(st.integers(0, 20), st.integers(0, 3)), min_size=2, max_size=80), st.integers(2, 6))
def test_folds_keep_groups_whole_and_none_is_empty(rows, count):
    groups, classes = np.array(rows).T
    for target in (classes[:, None].astype(float), np.eye(4)[classes]):
        folds = assign_folds(target, groups, count, seed=0)
        assert len(set(zip(groups, folds, strict=True))) == len(set(groups))
        assert set(folds) == set(range(min(count, len(set(groups)))))


def test_a_rare_class_reaches_every_fold():
    classes = np.arange(100) < 5
    assert sorted(assign_folds(np.eye(2)[classes.astype(int)], None, 5, seed=3)[classes]) == [0, 1, 2, 3, 4]
