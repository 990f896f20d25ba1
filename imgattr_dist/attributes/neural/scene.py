"""What was found in a picture, and the attributes that follow from it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from imgattr_dist.attributes.family import Column
from imgattr_dist.attributes.neural.boxes import Boxes, areas, centre_of_gravity, covered, spacing, upper_bodies


@dataclass(frozen=True)
class Scene:
    """`known` is every class that the detector can find. `people` includes the less certain ones."""

    objects: Boxes
    classes: NDArray[np.str_]
    known: frozenset[str]
    people: Boxes
    faces: Boxes
    face_tilts: NDArray[np.float64]


# Column prefix -> the detector's classes that it counts, and their name in the plural.
_KINDS = {
    "person": (["person"], "people"),
    "aeroplane": (["aeroplane"], "aeroplanes"),
    "bicycle": (["bicycle"], "bicycles"),
    "bottle": (["bottle"], "bottles"),
    "bus": (["bus"], "buses"),
    "car": (["car"], "cars"),
    "cat": (["cat"], "cats"),
    "chair": (["chair"], "chairs"),
    "motorbike": (["motorbike"], "motorbikes"),
    "animal": (["bird", "cat", "dog", "horse", "sheep", "cow", "elephant", "bear", "zebra", "giraffe"], "animals"),
    "vehicle": (["bicycle", "car", "motorbike", "aeroplane", "bus", "train", "truck", "boat"], "vehicles"),
    "furniture": (["chair", "couch", "bed", "dining table", "bench"], "pieces of furniture"),
    "food": (
        ["banana", "apple", "sandwich", "orange", "broccoli", "carrot", "hot dog", "pizza", "donut", "cake"],
        "food items",
    ),
}
_SHARE = "share of image"
# It is the main subject only where the detector knows that subject's class.
_SUBJECT = "the largest recognised object"


def _count_and_area(prefix: str, plural: str, detail: str = "") -> tuple[Column, Column]:
    return (
        Column(f"{prefix}_count", plural, f"How many {plural} were found{detail}.", "count"),
        Column(f"{prefix}_area", f"space taken by {plural}", f"How much the boxes round {plural} cover.", _SHARE),
    )


def _position(prefix: str, label: str, point: str) -> tuple[Column, Column]:
    none = "0.5 when nothing was found"
    return (
        Column(f"{prefix}_x", f"rightward placing of {label}", f"How far right {point} is; {none}.", "share of width"),
        Column(f"{prefix}_y", f"low placing of {label}", f"How far down {point} is; {none}.", "share of height"),
    )


COLUMNS = (
    *(
        column
        for prefix, (classes, plural) in _KINDS.items()
        for column in _count_and_area(prefix, plural, f" ({', '.join(classes)})" if len(classes) > 1 else "")
    ),
    *_count_and_area("face", "faces"),
    Column("face_angle", "head tilt", "The mean slant of the line through a face's eyes; 0 with no face.", "degrees"),
    *_count_and_area("body", "upper bodies", ": the top halves of people whose face shows"),
    *_count_and_area("object", "recognised objects", ", people and animals included"),
    Column("subject_area", f"space taken by {_SUBJECT}", "The size of the largest object's box.", _SHARE),
    *_position("subject", _SUBJECT, "the middle of the largest object"),
    Column(
        "subject_offset",
        f"off-centre placing of {_SUBJECT}",
        "The distance from the middle of the largest object to that of the image; 0 when nothing was found.",
        "share of side",
    ),
    *_position("object", "recognised objects", "the objects' centre of gravity"),
    Column(
        "object_spacing",
        "distance between objects",
        "The mean distance from an object's middle to that of its nearest neighbour; 0 with fewer than two.",
        "share of side",
    ),
    Column(
        "object_overlap",
        "overlap between objects",
        "How much of the area in objects' boxes lies in two or more of them; 0 with fewer than two.",
        "share of objects' area",
    ),
)


def attributes(scene: Scene) -> dict[str, float]:
    """The values of `COLUMNS`. A kind that the detector does not know is NaN, not 0."""
    boxes: dict[str, Boxes | None] = {"face": scene.faces, "object": scene.objects}
    boxes["body"] = upper_bodies(scene.people, scene.faces) if "person" in scene.known else None
    for prefix, (classes, _) in _KINDS.items():
        boxes[prefix] = scene.objects[np.isin(scene.classes, classes)] if scene.known.intersection(classes) else None

    values = {"face_angle": float(scene.face_tilts.mean()) if len(scene.faces) else 0.0, **_layout(scene.objects)}
    for prefix, found in boxes.items():
        values[f"{prefix}_count"] = np.nan if found is None else len(found)
        values[f"{prefix}_area"] = np.nan if found is None else covered(found)
    return values


def _layout(objects: Boxes) -> dict[str, float]:
    subject = objects[areas(objects).argsort(kind="stable")[-1:]]
    subject_x, subject_y = centre_of_gravity(subject)
    object_x, object_y = centre_of_gravity(objects)
    return {
        "subject_area": covered(subject),
        "subject_x": subject_x,
        "subject_y": subject_y,
        "subject_offset": np.hypot(subject_x - 0.5, subject_y - 0.5),
        "object_x": object_x,
        "object_y": object_y,
        "object_spacing": spacing(objects),
        "object_overlap": covered(objects, times=2) / (covered(objects) or 1),
    }
