"""The default run on OASIS, what each family adds and costs, and the published study."""

import time
from itertools import accumulate

import numpy as np

from benchmarks.common import DATA, OUT, record, store_of
from benchmarks.jobs import labelled, pick, timed, validated
from imgattr_dist.attributes.registry import ALIASES, build_families
from imgattr_dist.imaging.decode import decode
from imgattr_dist.learning.data.attributes import block_of
from imgattr_dist.learning.validation.metrics import pearson, spearman
from imgattr_dist.threads import one_thread

FAMILIES = ALIASES["default"]


def cpu_ms_by_family():
    """Each family on fresh pictures, so that it pays for the views that it would share."""
    files, costs = sorted((DATA / "oasis/images").rglob("*.jpg"))[::40], {}
    for family in (family for family in build_families(FAMILIES) if family.measure):
        warm_up, *pictures = (decode(file.read_bytes()) for file in files)
        family.measure([warm_up])
        started = time.process_time()
        family.measure(pictures)
        costs[family.name.replace("embedding", "concepts")] = 1000 * (time.process_time() - started) / len(pictures)
    return costs


def by_family(sets, options, metric):
    """Ridge, out of fold, averaged over `sets`: each family alone, with those before it, and left out."""

    def accuracy(families):
        kept = [data.columns(block_of(data.attributes, *families)) for data in sets]
        return np.mean([metric(d.observed[:, 0], validated(d, options).held_out().predicted[:, 0]) for d in kept])

    return {
        names[-1]: {
            "alone": accuracy(names[-1:]),
            "so_far": accuracy(names),
            "without": accuracy(set(FAMILIES) - {names[-1]}),
        }
        for names in accumulate((name,) for name in FAMILIES)
    }


def main():
    arguments = (store_of("oasis"), DATA / "oasis/labels.csv")
    options = ("--target", "beauty", "--group", "theme")
    run, study = (timed(command, *arguments, OUT / f"oasis-{command}", *options) for command in ("train", "study"))
    oasis, ridge = labelled("oasis", target="beauty", group="theme", models="ridge")
    savoias, _ = labelled("savoias", target="complexity", families="default")
    categories = [savoias.rows(savoias.categories == name) for name in np.unique(savoias.categories)]
    with one_thread():
        figures = {
            "oasis": pick(
                run, "pearson", "spearman", "accuracy", "chance", "findings", "model", "beyond", "wall_seconds"
            ),
            "oasis_models": {model["name"]: model.get("pearson", model["accuracy"]) for model in run["models"]},
            "study": {
                name: pick(arm, "attributes", "pearson", "accuracy", "noise_check")
                for name, arm in study["study"].items()
            },
            "cpu_ms": cpu_ms_by_family(),
            "oasis_pearson": by_family([oasis], ridge, pearson),
            "savoias_spearman": by_family(categories, ridge, spearman),
        }
    record("accuracy", figures)


if __name__ == "__main__":
    main()
