"""Finds objects with a pretrained detector, and then the faces of the people among them."""

from collections.abc import Sequence
from functools import cache
from types import SimpleNamespace

import facenet_pytorch
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from imgattr_dist.attributes.neural import runtime
from imgattr_dist.attributes.neural.boxes import Boxes, centres, holds
from imgattr_dist.attributes.neural.checkpoints import Checkpoint
from imgattr_dist.attributes.neural.inputs import at_working_size, detector_input
from imgattr_dist.attributes.neural.loading import Detector, device, image_processor
from imgattr_dist.attributes.neural.scene import Scene
from imgattr_dist.imaging.picture import Picture

FACE_CONFIDENCE = 0.9
# A face counts where a person is more likely than not. That rules out most animals, and saves searching.
_LIKELY_PERSON = 0.5
_VOC_NAMES = {"airplane": "aeroplane", "motorcycle": "motorbike", "sofa": "couch", "diningtable": "dining table"}


def find_scenes(checkpoint: Checkpoint, pictures: Sequence[Picture], confidence: float) -> list[Scene]:
    images = [at_working_size(picture.rgb) for picture in pictures]
    outputs = runtime.network(Detector, checkpoint)([detector_input(checkpoint, image) for image in images])
    return [scene_of(checkpoint, *pair, confidence) for pair in zip(images, outputs, strict=True)]


def scene_of(checkpoint: Checkpoint, image: Image.Image, outputs: runtime.Outputs, confidence: float) -> Scene:
    """What the detector's raw outputs say is in the image, with the faces."""
    names = _class_names(checkpoint)
    raw = SimpleNamespace(logits=outputs[0], pred_boxes=outputs[1])
    (found,) = image_processor(checkpoint).post_process_object_detection(raw, min(confidence, _LIKELY_PERSON))
    boxes = found["boxes"].double().clamp(0, 1).numpy()
    classes = np.array([names[label] for label in found["labels"].tolist()], dtype=str)
    people = boxes[classes == "person"]
    faces, tilts = _faces_of(image, people if "person" in names.values() else np.array([[0.0, 0, 1, 1]]))
    sure = found["scores"].numpy() >= confidence
    return Scene(boxes[sure], classes[sure], frozenset(names.values()), people, faces, tilts)


def find_faces(image: Image.Image) -> tuple[Boxes, NDArray[np.float64]]:
    """Each face's box, and the angle in degrees between its eye line and the horizontal."""
    boxes, scores, landmarks = _face_detector().detect(image, landmarks=True)
    if boxes is None:
        return np.empty((0, 4)), np.empty(0)
    sure = scores.astype(float) >= FACE_CONFIDENCE
    run, rise = np.abs(landmarks[sure, 1] - landmarks[sure, 0]).astype(float).T
    return (boxes[sure].astype(float) / np.tile(image.size, 2)).clip(0, 1), np.degrees(np.arctan2(rise, run))


def _faces_of(image: Image.Image, people: Boxes) -> tuple[Boxes, NDArray[np.float64]]:
    if not len(people):
        return np.empty((0, 4)), np.empty(0)
    faces, tilts = find_faces(image)
    on_person = holds(people, centres(faces)).any(axis=1)
    return faces[on_person], tilts[on_person]


@cache
def _face_detector() -> facenet_pytorch.MTCNN:
    return facenet_pytorch.MTCNN(keep_all=True, device=device()).eval()


@cache
def _class_names(checkpoint: Checkpoint) -> dict[int, str]:
    labels = checkpoint.config["id2label"]
    return {int(index): _VOC_NAMES.get(name.lower(), name.lower()) for index, name in labels.items()}
