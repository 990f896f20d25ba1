"""Are the concepts' names true? AUC against voc's classes."""

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.common import record
from benchmarks.neural_support import table_of, voc_counts

CONCEPT_OF_CLASS = {
    **{name: name for name in ("person", "aeroplane", "bicycle", "bird", "boat", "bottle", "bus", "car", "cat")},
    **{name: name for name in ("chair", "dog", "horse", "motorbike", "sofa", "train")},
    "cow": "farm_animal",
    "sheep": "farm_animal",
    "diningtable": "table",
    "pottedplant": "houseplant",
    "tvmonitor": "electronics",
}


def class_aucs(table):
    present = (voc_counts().loc[table.index] > 0).T.groupby(CONCEPT_OF_CLASS).any().T
    return {name: roc_auc_score(present[name], table[f"concept_{name}"]) for name in present}


def main():
    classes = class_aucs(table_of("voc"))
    record("neural_concepts", {"voc_mean": np.mean(list(classes.values())), "voc": classes})


if __name__ == "__main__":
    main()
