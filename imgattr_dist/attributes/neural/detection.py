"""Finds objects with a pretrained detector, and then the faces of the people among them."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from imgattr_dist.attributes.neural import runtime
from imgattr_dist.attributes.neural.boxes import Boxes, centres, holds
from imgattr_dist.attributes.neural.checkpoints import Checkpoint
from imgattr_dist.attributes.neural.faces import find_faces
from imgattr_dist.attributes.neural.networks import Kind, Outputs, Rgb
from imgattr_dist.attributes.neural.scene import Scene
from imgattr_dist.imaging.formats import SIDE
from imgattr_dist.imaging.picture import Picture

_SHORTEST_SIDE = 32  # One cell of a detector's last feature map.
# A face counts where a person is more likely than not. That rules out most animals, and saves searching.
_LIKELY_PERSON = 0.5
_VOC_NAMES = {"airplane": "aeroplane", "motorcycle": "motorbike", "sofa": "couch", "diningtable": "dining table"}


def find_scenes(checkpoint: Checkpoint, pictures: Sequence[Picture], confidence: float, side: int) -> list[Scene]:
    """The detector sees each picture at `side` pixels on its long side."""
    images = [at_size(picture.rgb, side) for picture in pictures]
    outputs = runtime.run(Kind.DETECTOR, checkpoint, images)
    # Faces are sought at the full side, which the detector's images usually have already.
    for_faces = images if side == SIDE else [picture.rgb for picture in pictures]
    return [scene_of(checkpoint, rgb, found, confidence) for rgb, found in zip(for_faces, outputs, strict=True)]


def at_size(rgb: Rgb, side: int = SIDE) -> Rgb:
    """Enlarged too, so that what is found does not hang on a file's resolution."""
    scale = side / max(rgb.shape[:2])
    rows, columns = (max(_SHORTEST_SIDE, round(length * scale)) for length in rgb.shape[:2])
    return np.asarray(Image.fromarray(rgb).resize((columns, rows), Image.Resampling.BICUBIC))


def scene_of(checkpoint: Checkpoint, rgb: Rgb, outputs: Outputs, confidence: float) -> Scene:
    """What the detector's outputs say is in the image, with the faces."""
    names, (scores, numbers, boxes) = _class_names(checkpoint), outputs
    boxes, classes = boxes.astype(np.float64).clip(0, 1), np.array([names[int(one)] for one in numbers], dtype=str)
    people = boxes[(classes == "person") & (scores > min(confidence, _LIKELY_PERSON))]
    faces, tilts = _faces_of(rgb, people if "person" in names.values() else np.array([[0.0, 0, 1, 1]]))
    sure = scores >= confidence
    return Scene(boxes[sure], classes[sure], frozenset(names.values()), people, faces, tilts)


def _faces_of(rgb: Rgb, people: Boxes) -> tuple[Boxes, NDArray[np.float64]]:
    if not len(people):
        return np.empty((0, 4)), np.empty(0)
    faces, tilts = find_faces(at_size(rgb))
    on_person = holds(people, centres(faces)).any(axis=1)
    return faces[on_person], tilts[on_person]


@cache
def _class_names(checkpoint: Checkpoint) -> dict[int, str]:
    labels = checkpoint.config["id2label"]
    return {int(index): _VOC_NAMES.get(name.lower(), name.lower()) for index, name in labels.items()}
