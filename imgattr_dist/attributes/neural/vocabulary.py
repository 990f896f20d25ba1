"""The built-in concepts, the further things that `train` looks for, the audit's phrases, and the vectors of all.

Run as a module, it brings the supported models' vectors, which ship with the lists, up to date.
"""

import hashlib
import logging
import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import product
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from imgattr_dist.attributes.family import Column
from imgattr_dist.attributes.neural.checkpoints import Checkpoint
from imgattr_dist.attributes.neural.encoding import encode_phrases
from imgattr_dist.attributes.neural.supported import ENCODERS

log = logging.getLogger(__name__)

_FOLDER = Path(__file__).parent
# The concepts are columns of the table, and the others are not.
CONCEPTS, THINGS, FAULT_PHRASES = "concepts", "things", "faults"


@dataclass(frozen=True)
class Concept:
    """An `opposite` cancels what the two phrases share, which leaves a quality such as blur apart from the subject.

    Such a concept is put into words only if the model has a step for it, in `supported`.
    `named` is false for a plain concept that does not follow its phrase.
    """

    name: str
    group: str
    phrase: str
    opposite: str | None = None
    label: str | None = None
    named: bool = True
    clause: str | None = None

    @property
    def column(self) -> Column:
        description = f"How much the image is like “{self.phrase}”"
        description += f" rather than “{self.opposite}”" if self.opposite else ""
        label = self.label or f"likeness to {self.phrase}"
        return Column(f"concept_{self.name}", label, f"{description}, as an image-text model judges it.", "cosine")


@cache
def vocabulary(name: str = CONCEPTS) -> tuple[Concept, ...]:
    groups = tomllib.loads((_FOLDER / f"{name}.toml").read_text(encoding="utf-8")).items()
    if name != CONCEPTS:
        return tuple(Concept(_name_of(phrase), group, phrase) for group, phrases in groups for phrase in phrases)
    return tuple(
        Concept(word, group, **(entry if isinstance(entry, dict) else {"phrase": entry}))
        for group, entries in groups
        for word, entry in entries.items()
    )


def _name_of(phrase: str) -> str:
    bare = re.sub("^(an?|the) |'", "", phrase.lower())
    return "_".join(re.findall("[a-z0-9]+", bare))


def vocabulary_digest(name: str = CONCEPTS) -> str:
    """Of what decides the values: labels and groups may change freely."""
    meanings = [(concept.name, concept.phrase, concept.opposite) for concept in vocabulary(name)]
    return hashlib.sha256(repr(meanings).encode()).hexdigest()[:12]


@cache
def concept_vectors(checkpoint: Checkpoint, name: str = CONCEPTS) -> NDArray[np.float64]:
    """A row for each concept of a vocabulary."""
    return np.load(vectors_file(checkpoint, name)).astype(np.float64)


def vectors_file(checkpoint: Checkpoint, name: str = CONCEPTS) -> Path:
    """A model that is not a supported one makes it once."""
    path = shipped_path(checkpoint, name)
    return path if path.exists() else checkpoint.made_file(path.name, partial(_write_vectors, checkpoint, name))


def shipped_path(checkpoint: Checkpoint, name: str = CONCEPTS) -> Path:
    return _FOLDER / "vectors" / f"{name}-{vocabulary_digest(name)}-{checkpoint.digest}.npy"


def encode_concepts(concepts: Sequence[Concept], checkpoint: Checkpoint) -> NDArray[np.float32]:
    """A unit row for each concept, from the text model."""
    vectors = encode_phrases(checkpoint, [concept.phrase for concept in concepts])
    if opposites := {index: concept.opposite for index, concept in enumerate(concepts) if concept.opposite}:
        vectors[list(opposites)] -= encode_phrases(checkpoint, list(opposites.values()))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def _write_vectors(checkpoint: Checkpoint, name: str, target: Path) -> None:
    log.info("reading %d phrases with %s, once on this machine", len(vocabulary(name)), checkpoint.location)
    np.save(target, encode_concepts(vocabulary(name), checkpoint).astype(np.float16))


if __name__ == "__main__":
    wanted = product([Checkpoint(encoder.name) for encoder in ENCODERS], (CONCEPTS, THINGS, FAULT_PHRASES))
    paths = {shipped_path(*pair): pair for pair in wanted}
    for stale in set(_FOLDER.glob("vectors/*.npy")) - set(paths):
        stale.unlink()
    for current, pair in paths.items():
        if not current.exists():
            _write_vectors(*pair, current)
