"""The default run on every rated set, beside ridge on the embedding on the same folds; and its drivers' pictures."""

import logging

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from benchmarks.common import DATA, OUT, record
from benchmarks.rated_sets import rated_sets
from imgattr_dist.insights.analysis import analyse
from imgattr_dist.learning.fitting.views import View
from imgattr_dist.learning.validation.metrics import divergence, pearson
from imgattr_dist.options import TrainOptions
from imgattr_dist.report.cards import Cards
from imgattr_dist.report.evidence import sides_of
from imgattr_dist.workflows.train import prepare, save

CELL = (150, 125)


def notebook(analysis):
    """scikit-learn's own, on the target as it stands. Images that share a label are averaged into one row."""
    data, rows = analysis.data, analysis.held_out.counted
    embeddings = View(bags=data.bags).of(data.embeddings.astype(float))[rows]
    observed, folds = data.observed[rows], PredefinedSplit(analysis.held_out.fold[rows])
    ridge = RidgeCV(np.geomspace(1e-3, 1e3, 25))
    predicted = cross_val_predict(ridge, embeddings, observed, cv=folds).reshape(len(observed), -1)
    if data.target.in_shares:
        return divergence(observed, predicted).mean()
    return pearson(observed[:, 0], predicted[:, 0])


def contact_sheet(analysis, images, path):
    """A row for each record of a driver, with the pictures that have most of what it names."""
    cards = Cards(analysis)
    records = [one for one in zip(analysis.drivers, analysis.effects, analysis.curves, strict=True) if one[2]]
    sheet = Image.new("RGB", (8 * CELL[0], max(1, len(records)) * CELL[1]), "white")
    for row, (driver, effect, curve) in enumerate(records):
        ImageDraw.Draw(sheet).text((2, row * CELL[1]), driver.sentence, "black", font_size=12)
        named, _ = sides_of(driver, effect, curve, analysis.data)
        for column, name in enumerate(analysis.data.images[cards.highest(named.clarity, 8, named.members)]):
            image = Image.open(images / name).convert("RGB")
            image.thumbnail((CELL[0] - 2, CELL[1] - 16))
            sheet.paste(image, (column * CELL[0], row * CELL[1] + 15))
    sheet.save(path)


def main():
    logging.disable(logging.WARNING)
    figures = {}
    for name, arguments in rated_sets().items():
        store, sheet, given = arguments()
        options = TrainOptions(store, sheet, OUT / "rated" / name, **given)
        snapshot, data = prepare(options)
        analysis = analyse(data, options)
        run, metric = save(analysis, snapshot), "kl" if data.target.in_shares else "pearson"
        contact_sheet(analysis, DATA / name.partition("_")[0] / "images", OUT / "rated" / f"{name}.png")
        alone = pd.DataFrame(run.metrics["alone"]).loc[metric]
        figures[name] = {"metric": metric, "saved": run.metrics[metric], **alone, "notebook": notebook(analysis)}
        figures[name]["headlines"] = run.headlines
    record("against_embedding", figures)


if __name__ == "__main__":
    main()
