"""Is `content` right? Object counts on voc, faces on faces, and animals mistaken for faces on oasis."""

import numpy as np
import pandas as pd
import skimage.data
import torch
from skimage.feature import Cascade
from torchvision.ops import box_iou

from benchmarks.common import DATA, record
from benchmarks.neural_support import count_f1, picture_of, table_of
from imgattr_dist.attributes.neural.checkpoints import Checkpoint
from imgattr_dist.attributes.neural.detection import find_scenes
from imgattr_dist.attributes.neural.supported import DETR
from imgattr_dist.imaging.formats import SIDE
from imgattr_dist.threads import one_thread

# The labelled boxes are squares that leave out the forehead, so a right box often overlaps them by under a half.
LEAST_OVERLAP = 0.3


def our_faces(picture):
    (scene,) = find_scenes(Checkpoint(DETR), [picture], 0.9, SIDE)
    return scene.faces * np.tile([picture.width, picture.height], 2)


def cascade_faces(picture):
    cascade = Cascade(skimage.data.lbp_frontal_face_cascade_filename())
    found = cascade.detect_multi_scale(picture.rgb, 1.2, 1, min_size=(24, 24), max_size=(300, 300))
    return np.array([[f["c"], f["r"], f["c"] + f["width"], f["r"] + f["height"]] for f in found]).reshape(-1, 4)


def face_figures(detect):
    labelled = pd.read_csv(DATA / "faces" / "boxes.csv")
    right = total = 0
    for image, rows in labelled.groupby("image"):
        truth = np.column_stack([rows.left, rows.top, rows.left + rows.width, rows.top + rows.height])
        found = detect(picture_of("faces", image))
        overlaps = box_iou(torch.tensor(found).double(), torch.tensor(truth).double()).numpy()
        right += len({row.argmax() for row in overlaps if row.max() >= LEAST_OVERLAP})
        total += len(found)
    return {"labelled": len(labelled), "found": right, "false": total - right}


def main():
    voc, oasis = table_of("voc"), table_of("oasis")
    animals = oasis[oasis.category == "animal"]
    with one_thread():
        figures = {
            "voc_count_f1": count_f1(voc),
            "voc_count_f1_without_difficult": count_f1(voc, difficult=False),
            "faces": face_figures(our_faces),
            "faces_by_lbp_cascade": face_figures(cascade_faces),
            "animal_photos": len(animals),
            "animal_photos_with_a_face": (animals.face_count > 0).mean(),
        }
    record("neural_content", figures)


if __name__ == "__main__":
    main()
