"""Family `concepts`: how much an image is like each of a list of phrases, read from its stored embedding."""

import hashlib
import logging
import re
import unicodedata
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from imgattr_dist.attributes.family import Column, Family, Values
from imgattr_dist.attributes.neural.checkpoints import Checkpoint
from imgattr_dist.attributes.neural.encoding import encode_phrases
from imgattr_dist.attributes.neural.supported import SIGLIP, SUPPORTED
from imgattr_dist.attributes.neural.vocabulary import (
    Concept,
    concept_vectors,
    vectors_file,
    vocabulary,
    vocabulary_digest,
)
from imgattr_dist.errors import InputError

_LONGEST_SLUG = 48

log = logging.getLogger(__name__)


def family(embedding: Family) -> Family:
    checkpoint = Checkpoint(embedding.settings["model"])
    columns = tuple(concept.column for concept in vocabulary())

    def derive(stored: Values) -> Values:
        # Summed in double precision, so that the number of rows does not show in the last digit.
        cosines = concept_vectors(checkpoint) @ stored["embedding"].T.astype(np.float64)
        return dict(zip((column.name for column in columns), cosines.astype(np.float32), strict=True))

    return Family(
        name="concepts",
        revision=f"{vocabulary_digest()}+{embedding.revision}",
        description="Named subjects, scenes, light, techniques, styles, layouts and conditions.",
        columns=columns,
        derive=derive,
        reads=("embedding",),
        prepare=lambda: concept_vectors(checkpoint),
        model_files=lambda: (checkpoint.location, [vectors_file(checkpoint)]),
        cost_ms=0.02,
    )


def phrase_vectors(embedding: Family, phrases: Sequence[str]) -> NDArray[np.float32]:
    """A unit row for each phrase: `embeddings @ vectors.T` says how much each image is like each phrase."""
    if not all(phrase.strip() for phrase in phrases):
        raise InputError("a phrase is empty")
    if not phrases:
        return np.empty((0, embedding.columns[0].length or 0), np.float32)
    checkpoint = Checkpoint(embedding.settings["model"])
    for phrase in phrases:
        if checkpoint.supported == SUPPORTED[SIGLIP] and not re.search("[A-Za-z0-9]", phrase):
            log.warning("%s was trained on English, so %r may mean nothing to it", SIGLIP, phrase)
    return encode_phrases(checkpoint, phrases)


def phrase_column(phrase: str) -> Column:
    """The column for a user's phrase: "a red door" gives `concept_a_red_door`.

    A name that does not spell the phrase exactly, or that a built-in concept has, ends in the phrase's digest.
    """
    letters = "".join(char for char in unicodedata.normalize("NFKD", phrase) if not unicodedata.combining(char))
    words = re.findall("[a-z0-9]+", letters.casefold()[:_LONGEST_SLUG])
    built_in = {concept.name for concept in vocabulary()}
    if " ".join(words) != phrase or "_".join(words) in built_in:
        words.append(hashlib.sha256(phrase.encode(errors="surrogatepass")).hexdigest()[:8])
    return Concept("_".join(words), "own", phrase, label=f"likeness to “{phrase}”").column
