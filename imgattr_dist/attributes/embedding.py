"""Family `embedding`: each image as one vector, from which concepts are read without the image."""

from collections.abc import Sequence

from imgattr_dist.attributes.family import Column, Family, Values
from imgattr_dist.attributes.neural.checkpoints import SIGLIP, Checkpoint
from imgattr_dist.attributes.neural.converted import converted_file, files_to_run
from imgattr_dist.errors import InputError
from imgattr_dist.imaging.picture import Picture

_BASE_LENGTH = 768  # Also what a SigLIP configuration means when it names no size.


def family(model: str = SIGLIP) -> Family:
    """`model` is the hub name or the folder of an image-text model of the SigLIP or CLIP kind."""
    checkpoint = Checkpoint.at(model)

    def prepare() -> None:
        if checkpoint.default_name:
            converted_file(checkpoint)
        else:
            from imgattr_dist.attributes.neural import loading

            loading.check(loading.ImageEncoder, checkpoint)

    def measure(pictures: Sequence[Picture]) -> Values:
        from imgattr_dist.attributes.neural import encoding

        return {"embedding": encoding.encode_pictures(checkpoint, pictures)}

    description = "The image as an image-text model sees it; images with like content have like vectors."
    return Family(
        name="embedding",
        revision=f"1+{checkpoint.revision}",
        description="One vector an image, for concepts and for search.",
        columns=(Column("embedding", "embedding", description, "unit vector", _length(checkpoint)),),
        measure=measure,
        settings={"model": checkpoint.location},
        prepare=prepare,
        model_files=lambda: files_to_run(checkpoint),
        batch_size=8,
        cost_ms=260,
        memory_mb=500,
    )


def _length(checkpoint: Checkpoint) -> int:
    if checkpoint.default_name == SIGLIP:
        return _BASE_LENGTH
    config = checkpoint.config
    if config.get("model_type") not in ("siglip", "clip"):
        raise InputError(f"model {checkpoint.location} is not a SigLIP or CLIP image-text model; try {SIGLIP}")
    return config.get("projection_dim") or config.get("vision_config", {}).get("hidden_size", _BASE_LENGTH)
