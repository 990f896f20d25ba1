"""The 8-bit models against plain eager torch: CPU time in the same run, and what the rounding costs in accuracy."""

import time
from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa
import torch
from imgattr_dist.attributes.neural.inputs import at_working_size, detector_input, encoder_input
from imgattr_dist.attributes.neural.loading import Detector, ImageEncoder, device
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.common import DATA, record
from benchmarks.neural_support import NINE_CLASSES, concepts_of, count_f1, kept, picture_of, table_of
from imgattr_dist.attributes.neural import detection, runtime, scene
from imgattr_dist.attributes.neural.checkpoints import DETR, SIGLIP, Checkpoint
from imgattr_dist.attributes.registry import build_families
from imgattr_dist.storage.parts import half_vectors
from imgattr_dist.threads import one_thread

ENCODER, DETECTOR = Checkpoint(SIGLIP), Checkpoint(DETR)
COUNTS = [f"{name}_count" for name in NINE_CLASSES]


@cache
def eager(module, checkpoint):
    return module(checkpoint).to(device())


def eager_embeddings(pictures):
    outputs = runtime.run_in_torch(eager(ImageEncoder, ENCODER), [encoder_input(ENCODER, p.rgb) for p in pictures])
    return torch.nn.functional.normalize(torch.cat([vector for (vector,) in outputs])).numpy()


def eager_counts(picture):
    image = at_working_size(picture.rgb)
    (outputs,) = runtime.run_in_torch(eager(Detector, DETECTOR), [detector_input(DETECTOR, image)])
    values = scene.attributes(detection.scene_of(DETECTOR, image, outputs, 0.9))
    return [values[name] for name in COUNTS]


def cpu_ms(function, items):
    function(items[:1])
    start = time.process_time()
    function(items)
    return (time.process_time() - start) * 1000 / len(items)


def network_speed(module, checkpoint, inputs):
    """Eager torch gets the better of one batch and one image at a time."""
    model = eager(module, checkpoint)
    plain = min(
        cpu_ms(lambda batch: runtime.run_in_torch(model, batch), inputs),
        cpu_ms(lambda batch: [runtime.run_in_torch(model, [one]) for one in batch], inputs),
    )
    ours = cpu_ms(runtime.network(module, checkpoint), inputs)
    return {"eager_ms": plain, "ours_ms": ours, "ratio": plain / ours}


def speed(images):
    pictures = [picture_of("voc", image) for image in images]
    sized = [at_working_size(picture.rgb) for picture in pictures]
    return {
        "siglip": network_speed(ImageEncoder, ENCODER, [encoder_input(ENCODER, p.rgb) for p in pictures]),
        "detr": network_speed(Detector, DETECTOR, [detector_input(DETECTOR, image) for image in sized]),
        "whole_family_ms": {f.name: cpu_ms(f.measure, pictures) for f in build_families(["embedding", "content"])},
    }


def voc_accuracy(table):
    counts = kept(f"eager-voc-{DETECTOR.revision}", lambda: [eager_counts(picture_of("voc", i)) for i in table.index])
    return {"eager_f1": count_f1(pd.DataFrame(counts, table.index, COUNTS)), "ours_f1": count_f1(table)}


def beauty_pearson(embeddings, labels):
    """Ridge on the concepts alone, with themes kept together, averaged over five splits into five folds."""
    concepts = concepts_of(embeddings)
    model = make_pipeline(StandardScaler(), RidgeCV(np.logspace(0, 4, 17)))
    splits = [GroupKFold(5, shuffle=True, random_state=seed) for seed in range(5)]
    predictions = [cross_val_predict(model, concepts, labels.beauty, groups=labels.theme, cv=cv) for cv in splits]
    return np.mean([np.corrcoef(predicted, labels.beauty)[0, 1] for predicted in predictions])


def eager_oasis(images):
    return kept(
        f"eager-oasis-{ENCODER.revision}", lambda: [eager_embeddings([picture_of("oasis", i)])[0] for i in images]
    )


def oasis_accuracy(table):
    labels = pd.read_csv(DATA / "oasis" / "labels.csv", index_col="image").loc[table.index]
    plain = eager_oasis(table.index)
    ours = half_vectors(pa.chunked_array([table.embedding.tolist()]), plain.shape[1])
    cosines = (plain * ours).sum(axis=1)
    return {
        "eager_pearson": beauty_pearson(plain, labels),
        "ours_pearson": beauty_pearson(ours, labels),
        "cosine_to_eager": {"mean": cosines.mean(), "least": cosines.min()},
    }


def main():
    voc, oasis = table_of("voc"), table_of("oasis")
    with one_thread():
        record("neural_speed", {**speed(voc.index[::17]), "voc": voc_accuracy(voc), "oasis": oasis_accuracy(oasis)})


if __name__ == "__main__":
    main()
