"""Family `content`: the objects and faces in a picture, where they lie, and how cluttered it is."""

import math
from collections.abc import Sequence

from imgattr_dist.attributes import clutter
from imgattr_dist.attributes.family import Family, Values, each_picture
from imgattr_dist.attributes.neural import detection, runtime, scene
from imgattr_dist.attributes.neural.checkpoints import Checkpoint
from imgattr_dist.attributes.neural.converted import files_to_run
from imgattr_dist.attributes.neural.networks import Kind
from imgattr_dist.attributes.neural.supported import DETECTOR, DETR
from imgattr_dist.errors import InputError
from imgattr_dist.imaging.formats import SIDE
from imgattr_dist.imaging.picture import Picture

# What to reckon with for a detector that runs in torch.
_OTHER_COST_MS, _OTHER_MEMORY_MB = 700, 1000
_LEAST_SIDE = 128


def family(detector: str = DETR, confidence: str = "0.9", side: str = str(SIDE)) -> Family:
    """`detector` is an object detector's hub name or folder. Objects that score below `confidence` are left out.

    The detector sees `side` pixels on an image's long side: fewer are faster, and lose the smallest objects.
    """
    checkpoint, threshold, pixels = Checkpoint.at(detector), _probability(confidence), _side(side)
    is_known = checkpoint.supported == DETECTOR
    if not is_known and not _is_detector(checkpoint):
        raise InputError(f"model {checkpoint.location} is not an object detector; try {DETR}")

    # The full side goes unsaid, so that it is the same family as in tables from before there was a choice.
    smaller = {"side": str(pixels)} if pixels < SIDE else {}

    def measure(pictures: Sequence[Picture]) -> Values:
        scenes = dict(zip(pictures, detection.find_scenes(checkpoint, pictures, threshold, pixels), strict=True))
        return each_picture(lambda picture: {**scene.attributes(scenes[picture]), **clutter.measure(picture)})(pictures)

    return Family(
        name="content",
        revision=f"1+{checkpoint.revision}+confidence{threshold}+mtcnn" + (f"+side{pixels}" if smaller else ""),
        description="Objects and faces: how many, how large and where; and visual clutter.",
        columns=(*scene.COLUMNS, *clutter.COLUMNS),
        measure=measure,
        settings={"detector": checkpoint.location, "confidence": str(threshold), **smaller},
        prepare=lambda: runtime.prepare(Kind.DETECTOR, checkpoint),
        model_files=lambda: files_to_run(checkpoint),
        batch_size=8,
        cost_ms=(DETECTOR.cost_ms if is_known else _OTHER_COST_MS) * (pixels / SIDE) ** 2,
        memory_mb=DETECTOR.memory_mb if is_known else _OTHER_MEMORY_MB,
    )


def _side(text: str) -> int:
    if not text.isdecimal() or not _LEAST_SIDE <= int(text) <= SIDE:
        raise InputError(f"the side of family content must be from {_LEAST_SIDE} to {SIDE} pixels, not {text!r}")
    return int(text)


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
