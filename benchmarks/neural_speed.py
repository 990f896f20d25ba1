"""Each supported model in 8 bits beside plain torch: CPU time in the same run, and what the rounding costs."""

import time

import numpy as np
import pandas as pd
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import GroupKFold, cross_val_predict

from benchmarks.common import DATA, record
from benchmarks.neural_support import count_f1, picture_of, table_of
from imgattr_dist.attributes import content, embedding
from imgattr_dist.attributes.neural import detection, scene
from imgattr_dist.attributes.neural.checkpoints import Checkpoint
from imgattr_dist.attributes.neural.in_torch import TorchNetwork
from imgattr_dist.attributes.neural.networks import Kind
from imgattr_dist.attributes.neural.supported import DETR, ENCODERS
from imgattr_dist.threads import one_thread

TARGETS = {"oasis": ("beauty", "valence", "arousal"), "savoias": ("complexity",)}
SIDES = (512, 384, 320)


def timed(function, pictures):
    """Its result for each picture, and its CPU milliseconds a picture."""
    function(pictures[0])
    started = time.process_time()
    results = [function(picture) for picture in pictures]
    return results, (time.process_time() - started) * 1000 / len(pictures)


def pearsons(encoder):
    """Ridge on the embedding, with OASIS's themes kept together, averaged over five splits into five folds."""
    figures = {}
    for name, targets in TARGETS.items():
        table = table_of(name, encoder)
        labels = pd.read_csv(DATA / name / "labels.csv", index_col="image").loc[table.index]
        vectors = np.array([np.frombuffer(vector, "<f2") for vector in table.embedding], np.float32)
        groups, model = labels.get("theme", labels.index), RidgeCV(np.logspace(-3, 1, 17))
        for target in targets:
            splits = [GroupKFold(5, shuffle=True, random_state=seed) for seed in range(5)]
            predicted = [cross_val_predict(model, vectors, labels[target], groups=groups, cv=cv) for cv in splits]
            figures[target] = np.mean([np.corrcoef(one, labels[target])[0, 1] for one in predicted])
    return figures


def encoder_figures(name, pictures):
    network, family = TorchNetwork(Kind.ENCODER, Checkpoint(name)), embedding.family(name)
    plain, torch_ms = timed(lambda picture: network([picture.rgb])[0][0], pictures)
    ours, ours_ms = timed(lambda picture: family.measure([picture])["embedding"][0], pictures)
    cosines = (np.array(plain) * ours).sum(axis=1) / np.linalg.norm(plain, axis=1)
    return {"torch_ms": torch_ms, "ms": ours_ms, "cosine": {"mean": cosines.mean(), "least": cosines.min()}}


def detector_figures(pictures, images):
    """The whole family's time, so with faces and clutter. In torch, it is the network and the faces alone."""
    checkpoint = Checkpoint(DETR)
    network = TorchNetwork(Kind.DETECTOR, checkpoint)

    def in_torch(picture):
        (outputs,) = network([detection.at_size(picture.rgb)])
        return scene.attributes(detection.scene_of(checkpoint, picture.rgb, outputs, 0.9))

    def measuring(family):
        return lambda picture: {name: column[0] for name, column in family.measure([picture]).items()}

    ways = {"torch": in_torch} | {f"side {side}": measuring(content.family(side=str(side))) for side in SIDES}
    figures = {}
    for name, function in ways.items():
        rows, milliseconds = timed(function, pictures)
        figures[name] = {"ms": milliseconds, "voc_count_f1": count_f1(pd.DataFrame(rows, images))}
    return figures


def main():
    images = table_of("voc").index
    figures = {encoder.name: {"pearson": pearsons(encoder.name)} for encoder in ENCODERS}
    with one_thread():
        pictures = [picture_of("voc", image) for image in images]
        for name in figures:
            figures[name] |= encoder_figures(name, pictures[::4])
        record("neural_speed", figures | {DETR: detector_figures(pictures, images)})


if __name__ == "__main__":
    main()
