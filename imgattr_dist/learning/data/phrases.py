"""A user's own phrases, scored from stored embeddings."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from imgattr_dist.arrays import Floats
from imgattr_dist.attributes.family import Family
from imgattr_dist.attributes.registry import Settings, build_families, overridden
from imgattr_dist.errors import InputError
from imgattr_dist.storage.commit import Commit, StoredColumn
from imgattr_dist.storage.locations import read_file
from imgattr_dist.storage.objects import Location
from imgattr_dist.storage.parts import half_vectors
from imgattr_dist.text import text_of

EMBEDDING = "embedding"
MAX_PHRASES = 1000


@dataclass(frozen=True)
class Phrases:
    """The `texts`, each with a column and a row of `vectors` in the space of the table's embeddings."""

    texts: list[str]
    columns: list[StoredColumn]
    vectors: Floats

    def score(self, embeddings: pa.ChunkedArray) -> Floats:
        """Each phrase's cosine with each row of a table's embedding column."""
        return half_vectors(embeddings, self.vectors.shape[1]).astype(np.float32) @ self.vectors.T


def embedding_family(commit: Commit, purpose: str, overrides: Settings | None = None) -> Family:
    """The family that made a table's embeddings, if this installation can still build that very one."""
    stored = commit.family(EMBEDDING)
    if stored is None:
        raise InputError(f"{purpose} needs stored embeddings: run `imgattr extract` with --families concepts")
    (family,) = build_families([EMBEDDING], overridden({EMBEDDING: stored.settings}, overrides))
    if family.version != stored.version:
        raise InputError(f"the stored embeddings are {stored.version}, not {family.version}: run `imgattr extract`")
    return family


def read_phrases(location: Location, commit: Commit) -> Phrases:
    """One phrase a line; `#` starts a comment line. A name that is taken gets `_own` added."""
    from imgattr_dist.attributes.concepts import phrase_column, phrase_vectors

    text = text_of(read_file(location, 2**20))
    tidied = (" ".join(line.split()) for line in text.splitlines())
    lines = [line for line in tidied if line and not line.startswith("#")]
    if not 0 < len(lines) <= MAX_PHRASES:
        raise InputError(f"{location} has {len(lines):,} phrases; give 1 to {MAX_PHRASES:,}, one a line")
    family = embedding_family(commit, "--concepts")
    taken = {column.name for stored in commit.families for column in stored.columns}
    columns: dict[str, StoredColumn] = {}
    for phrase in {line.casefold(): line for line in lines}.values():
        column = StoredColumn(**vars(phrase_column(phrase)))
        name = column.name
        while name in taken:
            name += "_own"
        taken.add(name)
        columns[phrase] = column.model_copy(update={"name": name})
    return Phrases(list(columns), list(columns.values()), phrase_vectors(family, list(columns)))
