"""Embeddings that show chosen phrases, made from the shipped vectors with no model and no image."""

import numpy as np

from imgattr_dist.attributes.neural.checkpoints import Checkpoint
from imgattr_dist.attributes.neural.supported import SIGLIP
from imgattr_dist.attributes.neural.vocabulary import CONCEPTS, THINGS, concept_vectors, vocabulary
from imgattr_dist.attributes.registry import build_families


def direction(word):
    names = [concept.name for listed in (CONCEPTS, THINGS) for concept in vocabulary(listed)]
    vectors = np.vstack([concept_vectors(Checkpoint(SIGLIP), listed) for listed in (CONCEPTS, THINGS)])
    own = vectors[names.index(word)] - vectors.mean(0)
    return own / np.linalg.norm(own)


def showing(random, rows, **amounts):
    """The `real` families of a made store. Each keyword is a concept's word, with 1 for the rows that show it."""
    embeddings = random.normal(0, 768**-0.5, (rows, 768))
    for word, amount in amounts.items():
        embeddings += 0.5 * np.outer(amount, direction(word))
    embeddings = (embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True)).astype(np.float16).astype(np.float32)
    _, concepts = build_families(["concepts"])
    return {
        "embedding": embeddings,
        "concepts": np.column_stack([*concepts.derive({"embedding": embeddings}).values()]),
    }
