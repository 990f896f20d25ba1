"""Named concepts kept in a data file, and the family that reads them from stored embeddings.

Run as a module, it brings the default model's vectors, which ship beside the data files, up to date.
"""

import hashlib
import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from imgattr_dist.attributes.family import Column, Family, Values
from imgattr_dist.attributes.neural.cache import cached_file
from imgattr_dist.attributes.neural.checkpoints import SIGLIP, Checkpoint

FOLDER = Path(__file__).parent / "vocabularies"


@dataclass(frozen=True)
class Concept:
    """An `opposite` cancels what the two phrases share, which leaves a quality such as blur apart from the subject."""

    name: str
    group: str
    phrase: str
    opposite: str | None = None
    label: str | None = None

    def column(self, prefix: str) -> Column:
        description = f"How much the image is like “{self.phrase}”"
        description += f" rather than “{self.opposite}”" if self.opposite else ""
        label = self.label or f"likeness to {self.phrase}"
        return Column(f"{prefix}_{self.name}", label, f"{description}, as an image-text model judges it.", "cosine")


@dataclass(frozen=True)
class Vocabulary:
    name: str
    concepts: tuple[Concept, ...]

    @property
    def digest(self) -> str:
        """Of what decides the values: labels and groups may change freely."""
        meanings = [(concept.name, concept.phrase, concept.opposite) for concept in self.concepts]
        return hashlib.sha256(repr(meanings).encode()).hexdigest()[:12]

    def vectors_name(self, checkpoint: Checkpoint) -> str:
        return f"{self.name}-{self.digest}-{checkpoint.digest}.npy"


@cache
def read_vocabulary(name: str) -> Vocabulary:
    groups = tomllib.loads((FOLDER / f"{name}.toml").read_text(encoding="utf-8"))
    concepts = (
        Concept(key, group, **(entry if isinstance(entry, dict) else {"phrase": entry}))
        for group, entries in groups.items()
        for key, entry in entries.items()
    )
    return Vocabulary(name, tuple(concepts))


def vocabulary_family(name: str, prefix: str, description: str, embedding: Family) -> Family:
    """The family with a column for each concept of the vocabulary `name`."""
    vocabulary, checkpoint = read_vocabulary(name), Checkpoint(embedding.settings["model"])
    columns = tuple(concept.column(prefix) for concept in vocabulary.concepts)

    def derive(stored: Values) -> Values:
        # Summed in double precision, so that the number of rows does not show in the last digit.
        cosines = _vectors(vocabulary, checkpoint) @ stored["embedding"].T.astype(np.float64)
        return dict(zip((column.name for column in columns), cosines.astype(np.float32), strict=True))

    return Family(
        name=name,
        revision=f"{vocabulary.digest}+{embedding.revision}",
        description=description,
        columns=columns,
        derive=derive,
        reads=("embedding",),
        prepare=lambda: _vectors(vocabulary, checkpoint),
        cost_ms=0.02,
    )


def encode_concepts(concepts: tuple[Concept, ...], checkpoint: Checkpoint) -> NDArray[np.float32]:
    """A unit row for each concept, from the text model."""
    from imgattr_dist.attributes.neural.encoding import encode_phrases

    vectors = encode_phrases(checkpoint, [concept.phrase for concept in concepts])
    if opposites := {index: concept.opposite for index, concept in enumerate(concepts) if concept.opposite}:
        vectors[list(opposites)] -= encode_phrases(checkpoint, list(opposites.values()))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


@cache
def _vectors(vocabulary: Vocabulary, checkpoint: Checkpoint) -> NDArray[np.float64]:
    path = FOLDER / vocabulary.vectors_name(checkpoint)
    if not path.exists():
        path = cached_file(path.name, lambda target: _write_vectors(vocabulary, checkpoint, target))
    return np.load(path).astype(np.float64)


def _write_vectors(vocabulary: Vocabulary, checkpoint: Checkpoint, target: Path) -> None:
    np.save(target, encode_concepts(vocabulary.concepts, checkpoint).astype(np.float16))


def _refresh_shipped_vectors() -> None:
    checkpoint = Checkpoint(SIGLIP)
    vocabularies = [read_vocabulary(path.stem) for path in FOLDER.glob("*.toml")]
    current = {FOLDER / vocabulary.vectors_name(checkpoint): vocabulary for vocabulary in vocabularies}
    for path, vocabulary in current.items():
        if not path.exists():
            _write_vectors(vocabulary, checkpoint, path)
    for stale in set(FOLDER.glob("*.npy")) - set(current):
        stale.unlink()


if __name__ == "__main__":
    _refresh_shipped_vectors()
