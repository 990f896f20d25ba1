"""The models that imgattr runs without torch, and all that was measured of each."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from PIL.Image import Resampling

SIGLIP = "google/siglip-base-patch16-224"
SIGLIP_2 = "google/siglip2-base-patch16-224"
DETR = "facebook/detr-resnet-50"

WEIGHTS_FILE = "model.safetensors"
ENCODER_SIDE, EMBEDDING_LENGTH = 224, 768


@dataclass(frozen=True)
class Supported:
    """Knowing a model's `commit` and `digest` beforehand lets its family be built with no download.

    `label` names it in the versions of tables, so it can never change. `cost_ms` and `memory_mb` are its family's.
    """

    name: str
    commit: str
    digest: str
    label: str
    cost_ms: float
    memory_mb: int


@dataclass(frozen=True)
class Encoder(Supported):
    """`steps` has, for concepts with an opposite, the cosine from which an image has the quality.

    `make bench ONLY=opposite_concepts` gives them. A concept that has none is never put into words.

    `fault_offsets` are how much more than SigLIP it finds an ordinary photo like a watermark, a house photo like a
    listing, and an ordinary photo like a placeholder. With those taken off, one set of the audit's thresholds serves.
    """

    resampling: Resampling
    tokenizer_file: str
    steps: Mapping[str, float] = field(hash=False)
    fault_offsets: tuple[float, float, float] = (0, 0, 0)


ENCODERS = (
    Encoder(
        SIGLIP,
        commit="7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
        digest="8b09330f49eb",
        label=SIGLIP,
        cost_ms=220,
        memory_mb=250,
        resampling=Resampling.BICUBIC,
        tokenizer_file="spiece.model",
        steps={
            "outdoors": 0.051,
            "black_and_white": 0.009,
            "blur": 0.029,
            "close_up": 0.127,
            "curves": 0.059,
            "text": -0.035,
        },
    ),
    # Its shipped vectors for the concepts `hdr` and `render` were read with capitals, as release 0.1.0 stored them.
    Encoder(
        SIGLIP_2,
        commit="75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
        digest="f04120278d5f",
        label="siglip",
        cost_ms=220,
        memory_mb=250,
        resampling=Resampling.BILINEAR,
        tokenizer_file="tokenizer.model",
        steps={
            "outdoors": 0.022,
            "nature": 0.039,
            "black_and_white": 0.005,
            "blur": 0.02,
            "close_up": 0.049,
            "photograph": 0.095,
            "curves": 0.038,
            "text": 0,
            "noise": 0.055,
            "pixelation": 0.042,
        },
        fault_offsets=(0.016, -0.047, 0.02),
    ),
)
DETECTOR = Supported(
    DETR,
    commit="1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b",
    digest="7d424d607091",
    label=DETR,
    cost_ms=300,
    memory_mb=250,
)
SUPPORTED = {model.name: model for model in (*ENCODERS, DETECTOR)}
