"""`recommend fit` on the MovieLens posters: every model, split by time, at random and by item."""

import time

from benchmarks.common import DATA, OUT, record, store_of
from imgattr_dist import fit_recommender

FAMILIES = "pixel,composition,concepts,style"


def figures_of(store, split):
    started = time.process_time()
    run = fit_recommender(store, DATA / "movies" / "ratings.csv", OUT / "runs" / f"movies-{split}", split=split)
    models = {model["name"]: model for model in run.metrics["models"]}
    return {
        "cpu_seconds": time.process_time() - started,
        "dcfa_over_popular": models["dcfa"]["ndcg@10"] / models["popular"]["ndcg@10"],
        "headlines": run.headlines,
        **{name: count for name, count in run.metrics.items() if "test_" in name},
        "models": {
            name: {key: value for key, value in model.items() if "@" not in key or key.endswith("@10")}
            for name, model in models.items()
        },
    }


def main():
    store = store_of("movies", FAMILIES)
    record("recommend", {split: figures_of(store, split) for split in ("random", "time", "items")})


if __name__ == "__main__":
    main()
