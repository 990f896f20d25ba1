"""Which concepts a collection really shows, and so which may be named. No label has a part in this."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from imgattr_dist.arrays import Floats, Sparse
from imgattr_dist.attributes.embedding import supported_encoder
from imgattr_dist.attributes.naming import clause_of, concept_is_of_the_shot
from imgattr_dist.attributes.neural.checkpoints import Checkpoint
from imgattr_dist.attributes.neural.vocabulary import CONCEPTS, THINGS, Concept, concept_vectors, vocabulary
from imgattr_dist.errors import InputError, JobError
from imgattr_dist.learning.data.attributes import CUSTOM, DISCOVERED, Attribute
from imgattr_dist.learning.data.lexicon import Kind, Lexicon
from imgattr_dist.learning.data.phrases import EMBEDDING, Phrases, embedding_family
from imgattr_dist.storage.commit import Commit

log = logging.getLogger(__name__)

MIN_SHOWING = 5
# In a large collection, any phrase fits a few images by chance.
_LEAST_SHARE = 0.0005
# Of the images that show a phrase, this share must do so clearly, or it only trails other phrases.
_CLEAR_SHARE = 0.25
# Where this share of the images shows a phrase, the rest may be only those in which the model missed it.
_COMMON_SHARE = 0.3

TOO_FEW, NEARLY_ALL = "too few images show it", "too few images clearly lack it"
UNTRUE = "not shown to follow its name"


@dataclass(frozen=True)
class Thing:
    """Something that an image shows or does not. `clause` follows the word "Images", as in "that show a car".

    `images` counts those that show it. `unnamed` is the reason why nothing may be said of it, if there is one.
    """

    attribute: Attribute
    phrase: str
    clause: str
    is_of_the_shot: bool
    images: int = 0
    unnamed: str | None = None


@dataclass(frozen=True)
class Presence:
    """The `things` that were looked for, by their position in the `lexicon`."""

    lexicon: Lexicon | None
    things: dict[int, Thing]

    @cached_property
    def named(self) -> dict[str, int]:
        """The position of each attribute that may be named."""
        return {thing.attribute.name: position for position, thing in self.things.items() if not thing.unnamed}


def find_presence(
    commit: Commit, embeddings: Floats, phrases: Phrases | None, *, built_in: bool
) -> tuple[Presence, Sparse]:
    """Look for a user's `phrases` and, with `built_in`, both vocabularies.

    The matrix is (images, phrases of the lexicon): how strongly each image shows each thing that may be named.
    """
    try:
        checkpoint = _checkpoint_of(commit)
        lexicon = _lexicon(checkpoint, phrases)
    except (InputError, JobError) as error:
        log.warning("no concept can be named: %s", error)
        return nothing_present(len(embeddings))
    concepts = [*vocabulary(CONCEPTS), *vocabulary(THINGS)]
    own = [_own_thing(phrases, index) for index in range(len(phrases.texts))] if phrases else []
    things = dict(enumerate(own, len(concepts)))
    taken = {thing.attribute.name for thing in own}
    for position, concept in enumerate(concepts if built_in else ()):
        thing = _built_in_thing(concept, Kind(lexicon.kinds[position]), lexicon.steps[position])
        if thing.attribute.name not in taken:
            things[position] = thing
    return _counted(lexicon, things, embeddings)


def nothing_present(images: int) -> tuple[Presence, Sparse]:
    """What `find_presence` gives where nothing can be looked for."""
    return Presence(None, {}), sparse.csr_array((images, 0), dtype=np.float32)


def _checkpoint_of(commit: Commit) -> Checkpoint:
    """A supported model's vectors are shipped, so its files need not be here, even if they came from a folder."""
    if (stored := commit.family(EMBEDDING)) and (encoder := supported_encoder(stored.version)):
        return Checkpoint(encoder.name)
    return Checkpoint(embedding_family(commit, "discovery").settings["model"])


def _lexicon(checkpoint: Checkpoint, phrases: Phrases | None) -> Lexicon:
    concepts: Sequence[Concept] = vocabulary(CONCEPTS)
    vectors: list[Floats] = [concept_vectors(checkpoint, CONCEPTS), concept_vectors(checkpoint, THINGS)]
    kinds = [Kind.QUALITY if concept.opposite else Kind.CONCEPT for concept in concepts]
    kinds += [Kind.THING] * len(vocabulary(THINGS))
    if phrases:
        vectors.append(phrases.vectors)
        kinds += [Kind.OWN] * len(phrases.texts)
    steps = np.full(len(kinds), np.nan, np.float32)
    if encoder := checkpoint.encoder:
        steps[: len(concepts)] = [encoder.steps.get(concept.name, np.nan) for concept in concepts]
    return Lexicon(np.vstack(vectors).astype(np.float16), np.array(kinds), steps)


def _built_in_thing(concept: Concept, kind: Kind, step: float) -> Thing:
    attribute = Attribute(family=DISCOVERED if kind == Kind.THING else CONCEPTS, **vars(concept.column))
    is_true = concept.named and (kind != Kind.QUALITY or np.isfinite(step))
    unnamed = None if is_true else UNTRUE
    return Thing(attribute, concept.phrase, clause_of(concept), concept_is_of_the_shot(concept), unnamed=unnamed)


def _own_thing(phrases: Phrases, index: int) -> Thing:
    attribute = Attribute(family=CUSTOM, **phrases.columns[index].model_dump())
    quoted = f"“{phrases.texts[index]}”"
    return Thing(attribute, quoted, f"that show {quoted}", is_of_the_shot=False)


def _counted(lexicon: Lexicon, things: dict[int, Thing], embeddings: Floats) -> tuple[Presence, Sparse]:
    chunks = []
    clear, absent = np.zeros(len(lexicon.kinds)), np.zeros(len(lexicon.kinds))
    for reading in lexicon.readings(embeddings):
        chunks.append(sparse.csr_array(reading.strength))
        clear += reading.clearly_shown.sum(0)
        absent += reading.clearly_absent.sum(0)
    shown = sparse.vstack(chunks, "csr")
    counts = shown.count_nonzero(axis=0)
    least = max(MIN_SHOWING, _LEAST_SHARE * len(embeddings))
    too_few = (counts < least) | (clear < np.maximum(least, _CLEAR_SHARE * counts))
    is_common = counts > _COMMON_SHARE * len(embeddings)
    nearly_all = is_common & (absent < np.maximum(least, (len(embeddings) - counts) / 2))

    def counted(position: int, thing: Thing) -> Thing:
        reason = TOO_FEW if too_few[position] else NEARLY_ALL if nearly_all[position] else None
        return replace(thing, images=int(counts[position]), unnamed=thing.unnamed or reason)

    presence = Presence(lexicon, {position: counted(position, thing) for position, thing in things.items()})
    shown.data[~np.isin(shown.indices, list(presence.named.values()))] = 0
    shown.eliminate_zeros()
    return presence, shown
