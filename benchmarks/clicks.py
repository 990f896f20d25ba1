"""Like with like: the click sheets with a known truth, false claims over many seeds, and pooled labels and votes."""

import logging
import tempfile

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.stats import spearmanr
from sklearn.linear_model import RidgeCV

from benchmarks.common import DATA, OUT, SHARED, record, store_of
from benchmarks.neural_support import table_of
from imgattr_dist import train
from imgattr_dist.insights.analysis import analyse
from imgattr_dist.learning.drivers.effects import fit_drivers
from imgattr_dist.learning.drivers.splits import split_drivers
from imgattr_dist.learning.fitting.prepared import Prepared
from imgattr_dist.options import TrainOptions
from imgattr_dist.workflows.train import prepare
from tests.support import clicks as sheets

CASES = {
    "two_causes": {},
    "best_in_the_middle": {},
    "opposite_by_category": {},
    "category_only": {},
    "seller_only": {"controls": "seller_id"},
    "listings": {"group": "listing"},
    "ab_tests": {"group": "test"},
    "two_months_same": {"time": "date"},
    "two_months_flipped": {"controls": "date"},
}
SEEDS, FOLD_SEEDS = 100, 3
# The default run less its classifiers, which change no score.
SCORING = {"families": "default", "models": "lasso,ridge,lassonet,svr,gp,drivers,embedding"}
CAUSES = ["colourfulness", "sharpness", "light", "saturation_mean", "coarseness", "orientation_entropy"]


def case(store, name, options):
    sheet = SHARED / "cases" / f"{name}.csv"
    run = train(store, sheet, OUT / "cases" / name, target="ctr", weight="impressions", **options)
    figures = {
        "verdict": run.metrics["verdict"],
        "drivers": [" ".join([one.attribute, one.shape, one.category or one.scope]) for one in run.drivers],
        "changes": [change.sentence for change in run.summary.changes or []],
    }
    if "group" in options:
        rows = pd.read_csv(f"{run.path}/predictions.csv").merge(pd.read_csv(sheet), on="image")
        by_set = rows[rows.duplicated("group", keep=False)].groupby("group")
        figures["truly_best_picked"] = (by_set.predicted_within.idxmax() == by_set.truth.idxmax()).mean()
        figures["best_picked"] = run.metrics["within"]["best_picked"]
    return figures


def claims(store, table, seed):
    """Whether each made-up sheet, on two of the real attributes, gives a claim. The last two hold a true one."""
    logging.disable(logging.WARNING)
    random = np.random.default_rng(seed)
    first, second = (table[name].rank().to_numpy() for name in random.choice(CAUSES, 2, replace=False))

    def prepared(columns, **asked):
        sheet = pd.DataFrame(columns).assign(image=np.resize(table.index, len(columns["clicks"])))
        with tempfile.TemporaryDirectory() as run:
            asked |= {"target": "clicks/impressions", "models": "lasso,embedding,drivers", "seed": seed}
            options = TrainOptions(store, sheet, run, **asked)
            return prepare(options)[1], options

    def split(columns, **asked):
        """The step of `train` that finds differences. No model has a part in it."""
        rows = Prepared.of(prepared(columns, **asked)[0], 2).rows
        return split_drivers(rows, fit_drivers(rows, seed).effects, seed, is_logged=False)

    def differs(signs):
        return any(effect.found.scope.category for effect in split(sheets.by_category(random, first, signs)).effects)

    def changes(later):
        return bool(split(sheets.two_months(random, first, second, later), time="date").changes)

    return {
        "seller_only_signal": analyse(
            *prepared(sheets.seller_only(random, first), controls="seller_id")
        ).verdict.is_signal,
        "equal_categories_differ": differs([1, 1, 1, 1]),
        "equal_months_change": changes(1),
    } | ({"one_flat_category": differs([1, 1, 1, 0]), "halved_effect": changes(0.5)} if seed < 20 else {})


def embeddings_of(name):
    table = table_of(name)
    return pd.DataFrame([np.frombuffer(cell, "<f2").astype(float) for cell in table.embedding], table.index)


def ridge():
    return RidgeCV(np.geomspace(1e-3, 1e3, 25))


def houses(seed):
    """Spearman over houses, beside ridge on each house's mean embedding, for the price and for its logarithm."""
    sheet, asked = DATA / "houses/listings.csv", {"target": "price", "key": "house", "key_pattern": r"^(\d+)_"}
    run = train(store_of("houses"), sheet, OUT / "cases/houses", seed=seed, **SCORING, **asked)
    rows = pd.read_csv(f"{run.path}/predictions.csv", index_col="image")
    house = rows.index.str.extract(asked["key_pattern"], expand=False)
    values, rows = embeddings_of("houses").loc[rows.index].groupby(house).mean(), rows.groupby(house).first()
    figures = {"model": run.metrics["spearman"], "one_photo": run.metrics["single"]["spearman"]}
    for name, target in (("ridge", rows.observed), ("ridge_on_log", np.log(rows.observed))):
        predicted = np.empty(len(rows))
        for test in (rows.fold == fold for fold in rows.fold.unique()):
            predicted[test] = ridge().fit(values[~test], target[~test]).predict(values[test])
        figures[name] = spearmanr(predicted, rows.observed).statistic
    return figures


def pairs(seed):
    """Votes between two unseen images that are called rightly, beside ridge on the training images' shares of wins."""
    sheet = DATA / "pairs/votes.csv"
    run = train(store_of("pairs"), sheet, OUT / "cases/pairs", pairs="winner,loser", seed=seed, **SCORING)
    folds, votes = pd.read_csv(f"{run.path}/predictions.csv", index_col="image").fold, pd.read_csv(sheet)
    values, right = embeddings_of("pairs"), []
    for held_out in (votes.map(folds.get) == fold for fold in folds.unique()):
        results, test = votes[~held_out.any(axis=1)].melt(value_name="image"), votes[held_out.all(axis=1)]
        shares = (results.variable == "winner").groupby(results.image).mean()
        model = ridge().fit(values.loc[shares.index], shares)
        right.extend(model.predict(values.loc[test.winner]) > model.predict(values.loc[test.loser]))
    return {"model": run.metrics["within"]["best_picked"], "ridge": np.mean(right)}


def main():
    logging.disable(logging.WARNING)
    store, table = store_of("oasis"), table_of("oasis")[CAUSES]
    found = pd.DataFrame(Parallel(-1)(delayed(claims)(store, table, seed) for seed in range(SEEDS)))
    record("clicks_claims", {name: f"{own.sum():.0f} of {own.count()}" for name, own in found.items()})
    record("clicks_cases", {name: case(store, name, options) for name, options in CASES.items()})
    by_seed = {compare.__name__: pd.DataFrame(map(compare, range(FOLD_SEEDS))) for compare in (houses, pairs)}
    record("clicks_rated", {name: figures.to_dict("list") for name, figures in by_seed.items()})


if __name__ == "__main__":
    main()
