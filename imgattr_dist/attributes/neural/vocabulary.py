"""The built-in concepts and their vectors.

Run as a module, it brings the default model's vectors, which ship beside concepts.toml, up to date.
"""

import hashlib
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from imgattr_dist.attributes.family import Column
from imgattr_dist.attributes.neural.cache import cached_file
from imgattr_dist.attributes.neural.checkpoints import SIGLIP, Checkpoint

_SOURCE = Path(__file__).with_name("concepts.toml")


@dataclass(frozen=True)
class Concept:
    """An `opposite` cancels what the two phrases share, which leaves a quality such as blur apart from the subject."""

    name: str
    group: str
    phrase: str
    opposite: str | None = None
    label: str | None = None

    @property
    def column(self) -> Column:
        description = f"How much the image is like “{self.phrase}”"
        description += f" rather than “{self.opposite}”" if self.opposite else ""
        label = self.label or f"likeness to {self.phrase}"
        return Column(f"concept_{self.name}", label, f"{description}, as an image-text model judges it.", "cosine")


@cache
def vocabulary() -> tuple[Concept, ...]:
    return tuple(
        Concept(name, group, **(entry if isinstance(entry, dict) else {"phrase": entry}))
        for group, entries in tomllib.loads(_SOURCE.read_text(encoding="utf-8")).items()
        for name, entry in entries.items()
    )


def vocabulary_digest() -> str:
    """Of what decides the values: labels and groups may change freely."""
    meanings = [(concept.name, concept.phrase, concept.opposite) for concept in vocabulary()]
    return hashlib.sha256(repr(meanings).encode()).hexdigest()[:12]


@cache
def concept_vectors(checkpoint: Checkpoint) -> NDArray[np.float64]:
    """A row for each concept of the vocabulary. Another model than the default makes them once, into the cache."""
    path = shipped_path(checkpoint)
    if not path.exists():
        path = cached_file(path.name, partial(_write_vectors, checkpoint))
    return np.load(path).astype(np.float64)


def shipped_path(checkpoint: Checkpoint) -> Path:
    return _SOURCE.with_name(f"concepts-{vocabulary_digest()}-{checkpoint.digest}.npy")


def encode_concepts(concepts: Sequence[Concept], checkpoint: Checkpoint) -> NDArray[np.float32]:
    """A unit row for each concept, from the text model."""
    from imgattr_dist.attributes.neural.encoding import encode_phrases

    vectors = encode_phrases(checkpoint, [concept.phrase for concept in concepts])
    if opposites := {index: concept.opposite for index, concept in enumerate(concepts) if concept.opposite}:
        vectors[list(opposites)] -= encode_phrases(checkpoint, list(opposites.values()))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def _write_vectors(checkpoint: Checkpoint, target: Path) -> None:
    np.save(target, encode_concepts(vocabulary(), checkpoint).astype(np.float16))


if __name__ == "__main__":
    for stale in _SOURCE.parent.glob("concepts-*.npy"):
        stale.unlink()
    _write_vectors(Checkpoint(SIGLIP), shipped_path(Checkpoint(SIGLIP)))
