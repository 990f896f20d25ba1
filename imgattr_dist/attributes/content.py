"""Family `content`: the objects and faces in a picture, where they lie, and how cluttered it is."""

import math
from collections.abc import Sequence

from imgattr_dist.attributes import clutter
from imgattr_dist.attributes.family import Family, Values, each_picture
from imgattr_dist.attributes.neural import scene
from imgattr_dist.attributes.neural.checkpoints import DETR, Checkpoint
from imgattr_dist.attributes.neural.converted import converted_file, files_to_run
from imgattr_dist.errors import InputError
from imgattr_dist.imaging.picture import Picture


def family(detector: str = DETR, confidence: str = "0.9") -> Family:
    """`detector` is an object detector's hub name or folder. Objects that score below `confidence` are left out."""
    checkpoint, threshold = Checkpoint.at(detector), _probability(confidence)
    if checkpoint.default_name != DETR and not _is_detector(checkpoint):
        raise InputError(f"model {checkpoint.location} is not an object detector; try {DETR}")

    def prepare() -> None:
        if checkpoint.default_name:
            converted_file(checkpoint)
        else:
            from imgattr_dist.attributes.neural import loading

            loading.check(loading.Detector, checkpoint)

    def measure(pictures: Sequence[Picture]) -> Values:
        from imgattr_dist.attributes.neural import detection

        scenes = dict(zip(pictures, detection.find_scenes(checkpoint, pictures, threshold), strict=True))
        return each_picture(lambda picture: {**scene.attributes(scenes[picture]), **clutter.measure(picture)})(pictures)

    return Family(
        name="content",
        revision=f"1+{checkpoint.revision}+confidence{threshold}+mtcnn",
        description="Objects and faces: how many, how large and where; and visual clutter.",
        columns=(*scene.COLUMNS, *clutter.COLUMNS),
        measure=measure,
        settings={"detector": checkpoint.location, "confidence": str(threshold)},
        prepare=prepare,
        model_files=lambda: files_to_run(checkpoint),
        batch_size=8,
        cost_ms=390,
        memory_mb=600,
    )


def _is_detector(checkpoint: Checkpoint) -> bool:
    return any(name.endswith("ForObjectDetection") for name in checkpoint.config.get("architectures") or ())


def _probability(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not 0 < value < 1:
        raise InputError(f"the confidence of family content must be a number between 0 and 1, not {text!r}")
    return value
