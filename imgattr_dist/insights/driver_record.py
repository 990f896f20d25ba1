"""A driver as a run keeps it."""

from imgattr_dist.records import Record


class Driver(Record):
    """An attribute that adds something with the other drivers held equal.

    `effect`, `low` and `high` are in the target's units: from the attribute's 10th percentile to its 90th, from
    absent to present, or from the further end to a peak or valley. `best` is the attribute's value at a peak. `lift`
    is the effect as a share of the mean, for rates and amounts. `images` counts those that show it or, for a measure,
    have a value. `alternatives` are the attributes that the data cannot tell from it.

    One that differs by `category`, or whose `scope` is "within" and "between" groups, has a record for each, of one
    `rank`. In some of those it may have no effect that `is_clear`.
    """

    rank: int
    attribute: str
    alternatives: list[str]
    shape: str
    best: float | None
    effect: float
    low: float
    high: float
    lift: float | None
    images: int
    category: str | None
    scope: str
    outcome: str
    sentence: str
    label: str
    alternative_labels: list[str]
    # Whether a photographer can change it and keep the subject.
    is_of_the_shot: bool
    is_clear: bool
