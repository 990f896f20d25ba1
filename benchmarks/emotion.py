"""Emotion distributions on the abstract paintings: every model, and the choice among them, on each set of families."""

import time

from benchmarks.common import DATA, OUT, record, store_of
from benchmarks.rated_sets import EMOTIONS
from imgattr_dist import train

FAMILIES = ("gist", "elements", "principles", "default")
MEASURES = ("kl", "ssd", "bhattacharyya", "r2", "accuracy")


def measure(store, families):
    used, run = time.process_time(), OUT / "runs" / f"emotion-{families}"
    metrics = train(store, DATA / "abstract" / "votes.csv", run, target=EMOTIONS, families=families).metrics
    return {name: metrics[name] for name in (*MEASURES, "kl_of_mean", "model", "attributes")} | {
        "cpu_seconds": time.process_time() - used,
        "models": {
            m["name"]: {name: m[name] for name in (*MEASURES, "kl_sd", "chosen_share")} for m in metrics["models"]
        },
    }


def main():
    store = store_of("abstract", ",".join(FAMILIES))
    record("emotion", {families: measure(store, families) for families in FAMILIES})


if __name__ == "__main__":
    main()
