"""Family `embedding`: each image as one vector, from which concepts are read without the image."""

from collections.abc import Sequence

from imgattr_dist.attributes.family import Column, Family, Values
from imgattr_dist.attributes.neural import encoding, runtime
from imgattr_dist.attributes.neural.checkpoints import Checkpoint
from imgattr_dist.attributes.neural.converted import files_to_run
from imgattr_dist.attributes.neural.networks import Kind
from imgattr_dist.attributes.neural.supported import EMBEDDING_LENGTH, ENCODERS, SIGLIP, Encoder
from imgattr_dist.errors import InputError
from imgattr_dist.imaging.picture import Picture

# What to reckon with for a model that runs in torch.
_OTHER_COST_MS, _OTHER_MEMORY_MB = 500, 1000


def family(model: str = SIGLIP) -> Family:
    """`model` is the hub name or the folder of an image-text model of the SigLIP or CLIP kind."""
    checkpoint = Checkpoint.at(model)
    known = checkpoint.encoder

    def measure(pictures: Sequence[Picture]) -> Values:
        return {"embedding": encoding.encode_pictures(checkpoint, pictures)}

    description = "The image as an image-text model sees it; images with like content have like vectors."
    return Family(
        name="embedding",
        revision=f"1+{checkpoint.revision}",
        description="One vector an image, for concepts and for search.",
        columns=(Column("embedding", "embedding", description, "unit vector", _length(checkpoint)),),
        measure=measure,
        settings={"model": checkpoint.location},
        prepare=lambda: runtime.prepare(Kind.ENCODER, checkpoint),
        model_files=lambda: files_to_run(checkpoint),
        batch_size=8,
        cost_ms=known.cost_ms if known else _OTHER_COST_MS,
        memory_mb=known.memory_mb if known else _OTHER_MEMORY_MB,
    )


def supported_encoder(version: str) -> Encoder | None:
    """The supported model, if any, whose embeddings have this version."""
    return next((encoder for encoder in ENCODERS if family(encoder.name).version == version), None)


def _length(checkpoint: Checkpoint) -> int:
    if checkpoint.encoder:
        return EMBEDDING_LENGTH
    config = checkpoint.config
    if config.get("model_type") not in ("siglip", "clip"):
        raise InputError(f"model {checkpoint.location} is not a SigLIP or CLIP image-text model; try {SIGLIP}")
    # A SigLIP configuration that names no size means the base size.
    return config.get("projection_dim") or config.get("vision_config", {}).get("hidden_size", EMBEDDING_LENGTH)
