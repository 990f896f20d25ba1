"""Family `style`: 14 photographic styles, read as concepts from the stored embedding."""

from imgattr_dist.attributes.family import Family
from imgattr_dist.attributes.neural.vocabulary import vocabulary_family


def family(embedding: Family) -> Family:
    return vocabulary_family("style", "style", "Fourteen photographic styles, such as macro and soft focus.", embedding)
