"""Interest weighting on OSIE's real fixations, with model-labelled classes, and on made-up scenes."""

import tempfile
from pathlib import Path

from benchmarks.common import DATA, record, store_of
from benchmarks.jobs import pick
from imgattr_dist import extract, read_table, train
from tests.support.scenes import write_scenes
from tests.support.stores import write_sheet

# The class is the kind of thing that the detector finds covering most of the photo.
KINDS = ("person", "animal", "vehicle", "furniture")


def compared(store, labels, points, folder):
    metrics = train(store, labels, folder / "run", target="object", points=points, families="grid", repeats=2).metrics
    measures = ("balanced_accuracy", "balanced_accuracy_sd", "auc", "auc_sd")
    return {"images": metrics["images"]} | {model["name"]: pick(model, *measures) for model in metrics["models"]}


def main():
    with tempfile.TemporaryDirectory() as scratch:
        folder, store = Path(scratch), store_of("osie", "content,grid")
        areas = read_table(store, ["image", *(f"{kind}_area" for kind in KINDS)]).to_pandas().set_index("image")
        classes = areas[areas.max(axis=1) > 0].idxmax(axis=1).str.removesuffix("_area")
        labels = write_sheet(folder / "osie.csv", image=classes.index, object=classes)
        osie = compared(store, labels, DATA / "osie/points.csv", folder) | {"classes": classes.value_counts().to_dict()}

        write_scenes(folder, 240)
        extract(folder / "images", folder / "store", families="grid", engine="inline")
        scenes = compared(folder / "store", folder / "labels.csv", folder / "points.csv", folder)
    record("interest", {"osie_model_labelled": osie, "made_up_scenes": scenes})


if __name__ == "__main__":
    main()
