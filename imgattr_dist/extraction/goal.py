"""What a run's options mean for the families of a given store."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from imgattr_dist.attributes.family import Family
from imgattr_dist.attributes.registry import build_families, overridden
from imgattr_dist.errors import InputError
from imgattr_dist.extraction.tasks import describe
from imgattr_dist.imaging.decode import RECIPE
from imgattr_dist.options import ExtractOptions
from imgattr_dist.storage.commit import Commit, StoredFamily
from imgattr_dist.storage.parts import BASE_SCHEMA, schema_of


@dataclass(frozen=True)
class Goal:
    """`wanted` are brought up to date; `families` are all that the new snapshot holds.

    Stored values of the `stale` ones have another version. `retry_failed` gives broken files another try.
    """

    wanted: list[Family]
    families: tuple[StoredFamily, ...]
    stale: frozenset[str]
    rebuild: bool
    retry_failed: bool
    schema_changed: bool

    def bits(self, names: Iterable[str]) -> int:
        """Some of the `wanted` families as one number."""
        chosen = set(names)
        return sum(1 << bit for bit, family in enumerate(self.wanted) if family.name in chosen)

    def held_by(self, rows: pa.Table) -> pa.ChunkedArray:
        """The `bits` of the families that each row has values for."""
        kinds = pc.unique(rows["families"])
        bits = pa.array([self.bits((names or "").split(",")) for names in kinds.to_pylist()], pa.int64())
        return bits.take(pc.index_in(rows["families"], kinds))

    @classmethod
    def of(cls, options: ExtractOptions, base: Commit | None) -> "Goal":
        """With no families named, a run keeps up those of the `base` snapshot, and a new store gets the default."""
        stored = {family.name: family for family in base.families} if base else {}
        settings = overridden({name: family.settings for name, family in stored.items()}, options.settings)
        wanted = build_families(options.families or list(stored) or ["default"], settings)
        # A derived family follows what it reads, or it would describe values that are gone.
        names = [family.name for family in wanted]
        if followers := [name for name, f in stored.items() if name not in names and set(f.reads) & set(names)]:
            wanted = build_families(names + followers, settings)
        if unused := sorted(set(options.settings) - {family.name for family in wanted}):
            raise InputError(f"there is a setting for {unused[0]!r}, which is not among this run's families")

        families = tuple((stored | {family.name: describe(family) for family in wanted}).values())
        _check_column_names(families)
        return cls(
            wanted=wanted,
            families=families,
            stale=frozenset(f.name for f in wanted if f.name in stored and stored[f.name].version != f.version),
            rebuild=options.rebuild,
            retry_failed=options.rebuild or bool(base and base.recipe != RECIPE),
            schema_changed=bool(base and schema_of(base.families) != schema_of(families)),
        )


def _check_column_names(families: Sequence[StoredFamily]) -> None:
    # Spark and DuckDB ignore letter case.
    names = [*BASE_SCHEMA.names, "part", *(column.name for family in families for column in family.columns)]
    name, count = Counter(name.lower() for name in names).most_common(1)[0]
    if count > 1:
        raise InputError(f"two columns are called {name!r}: a family's column names must be its own")
