"""Family `concepts`: how much an image is like each of a list of phrases, read from its stored embedding."""

import hashlib
import logging
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from imgattr_dist.attributes.family import Column, Family
from imgattr_dist.attributes.neural.checkpoints import SIGLIP, Checkpoint
from imgattr_dist.attributes.neural.vocabulary import Concept, read_vocabulary, vocabulary_family
from imgattr_dist.errors import InputError

_PREFIX = "concept"
_LONGEST_SLUG = 48

log = logging.getLogger(__name__)


def family(embedding: Family) -> Family:
    description = "Named subjects, scenes, light, techniques, styles, layouts and conditions."
    return vocabulary_family("concepts", _PREFIX, description, embedding)


def phrase_vectors(embedding: Family, phrases: Sequence[str]) -> NDArray[np.float32]:
    """A unit row for each phrase: `embeddings @ vectors.T` says how much each image is like each phrase."""
    if not all(phrase.strip() for phrase in phrases):
        raise InputError("a phrase is empty")
    if not phrases:
        return np.empty((0, embedding.columns[0].length or 0), np.float32)
    checkpoint = Checkpoint(embedding.settings["model"])
    for phrase in phrases:
        if checkpoint.default_name == SIGLIP and not re.search("[A-Za-z0-9]", phrase):
            log.warning("%s was trained on English, so %r may mean nothing to it", SIGLIP, phrase)
    from imgattr_dist.attributes.neural.encoding import encode_phrases

    return encode_phrases(checkpoint, phrases)


def phrase_column(phrase: str) -> Column:
    """The column for a user's phrase: "a red door" gives `concept_a_red_door`.

    A name that does not spell the phrase exactly, or that a built-in concept has, ends in the phrase's digest.
    """
    letters = "".join(char for char in unicodedata.normalize("NFKD", phrase) if not unicodedata.combining(char))
    words = re.findall("[a-z0-9]+", letters.casefold()[:_LONGEST_SLUG])
    built_in = {concept.name for concept in read_vocabulary("concepts").concepts}
    if " ".join(words) != phrase or "_".join(words) in built_in:
        words.append(hashlib.sha256(phrase.encode(errors="surrogatepass")).hexdigest()[:8])
    return replace(Concept("_".join(words), "own", phrase).column(_PREFIX), label=f"likeness to “{phrase}”")
