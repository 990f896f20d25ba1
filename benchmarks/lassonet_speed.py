"""Our cross-validated LassoNet beside the package's own class, on the same inner folds and held-out themes."""

import time

import numpy as np
import torch
from lassonet import LassoNetRegressorCV

from benchmarks.common import record
from benchmarks.jobs import labelled
from imgattr_dist.learning.fitting.scaling import Scaler
from imgattr_dist.learning.models.lassonet import LassoNet
from imgattr_dist.learning.validation.folds import assign_folds, splits
from imgattr_dist.learning.validation.metrics import pearson
from imgattr_dist.threads import one_thread

# The package takes minutes a fold.
OUTER_FOLDS = 2


def main():
    torch.set_num_threads(1)
    data, _ = labelled("oasis", target="beauty", group="theme", families="pixel")
    seconds, predicted = {"ours": 0, "package": 0}, {"ours": np.empty(len(data)), "package": np.empty(len(data))}
    for train, test in splits(assign_folds(data.observed, data.groups, OUTER_FOLDS, seed=0)):
        values, scores = Scaler.fit(data.values[train]).transform(data.values), data.observed[train, 0]
        target = (scores - scores.mean()) / scores.std()
        inner = [
            tuple(map(np.flatnonzero, split))
            for split in splits(assign_folds(target[:, None], data.groups[train], 5, 0))
        ]
        package = LassoNetRegressorCV(cv=inner, verbose=0, random_state=0, torch_seed=0, device="cpu")
        for name, model, extra in (("ours", LassoNet(), {"groups": data.groups[train]}), ("package", package, {})):
            started = time.process_time()
            with one_thread():
                model.fit(values[train], target, **extra)
            seconds[name] += time.process_time() - started
            predicted[name][test] = np.ravel(model.predict(values[test])) * scores.std() + scores.mean()
    figures = {
        name: {"cpu_seconds": seconds[name], "pearson": pearson(data.observed[:, 0], predicted[name])}
        for name in seconds
    }
    record("lassonet_speed", figures | {"times_faster": seconds["package"] / seconds["ours"]})


if __name__ == "__main__":
    main()
