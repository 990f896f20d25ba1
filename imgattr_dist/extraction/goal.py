"""What a run is asked for, and what that means for the families of a given store."""

from collections import Counter
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cached_property

from imgattr_dist.attributes.family import Family
from imgattr_dist.attributes.registry import Settings, build_families, overridden
from imgattr_dist.engines import Engine, check_engine, default_engine, local_workers, open_engine
from imgattr_dist.errors import InputError
from imgattr_dist.extraction.tasks import Recipe, describe
from imgattr_dist.imaging.decode import RECIPE
from imgattr_dist.storage.commit import Commit, StoredFamily
from imgattr_dist.storage.parts import BASE_SCHEMA, schema_of


@dataclass(frozen=True)
class Compute:
    """Where tasks run."""

    engine: str | None = None
    workers: int | None = None
    address: str | None = None

    def __post_init__(self) -> None:
        check_engine(self.name, self.workers, self.address)

    @property
    def name(self) -> str:
        return self.engine or default_engine()

    def open(self, families: Sequence[Family]) -> AbstractContextManager[Engine]:
        """Fetch the families' models, so that one that cannot be had stops the run here, then start the engine."""
        for family in families:
            if family.prepare:
                family.prepare()
        return open_engine(self.name, self.slots(families), self.address)

    def slots(self, families: Sequence[Family]) -> int:
        """How many local workers there would be."""
        return 1 if self.name == "inline" else self.workers or local_workers(sum(f.memory_mb for f in families))


@dataclass(frozen=True)
class ExtractOptions:
    families: Sequence[str] = ()
    settings: Settings = field(default_factory=dict)
    categories: Sequence[str] = ()
    category_depth: int | None = None
    rebuild: bool = False
    dry_run: bool = False
    allow_removals: bool = False
    max_failures: float = 0.1

    def __post_init__(self) -> None:
        if self.category_depth is not None and self.category_depth < 0:
            raise InputError("--category-depth must be 0 or more")
        if not 0 <= self.max_failures <= 1:
            raise InputError("--max-failures is a share from 0 to 1")
        for category in self.categories:
            if {"", ".", ".."} & set(category.split("/")):
                raise InputError(f"{category!r} is not a category: give the name of a folder below IMAGES")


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

    @cached_property
    def recipe(self) -> Recipe:
        return Recipe.of(self.wanted)

    @classmethod
    def of(cls, options: ExtractOptions, base: Commit | None) -> "Goal":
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
