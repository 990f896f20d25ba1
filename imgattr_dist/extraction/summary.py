"""The account of a run."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Failures:
    """`new` counts the failures that the table did not know of, and `spoiled` those of them that would cost an
    unchanged image its good row.
    """

    count: int
    new: int
    spoiled: int
    examples: list[str]


@dataclass(frozen=True)
class Summary:
    """What a run did or, in a dry run, would do. `listed` = `measured` + `reused` + `failed` + `skipped`.

    `failed` counts this run's failures only; `skipped` the files that are not images; `moved` the images that
    changed category.
    """

    listed: int
    measured: int
    reused: int
    removed: int
    failed: int
    skipped: int
    path: str | None
    snapshot: int | None
    committed: bool = False
    seconds: float = 0
    dry_run: bool = False
    estimated_seconds: float | None = None
    families: dict[str, int] = field(default_factory=dict)
    moved: int = 0

    @property
    def counts(self) -> dict[str, int]:
        return {name: getattr(self, name) for name in ("listed", "measured", "reused", "removed", "failed", "skipped")}
