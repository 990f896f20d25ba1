"""What metrics.json says of a recommender. Fields that are not set are not written."""

from typing import Any

from pydantic import Field

from imgattr_dist.recommendation.ranking import Lead
from imgattr_dist.recommendation.recommender import Recommender
from imgattr_dist.recommendation.splits import Split
from imgattr_dist.records import FlatRecord, Record
from imgattr_dist.sheets.sheet import LeftOut
from imgattr_dist.sheets.times import date_of


class Contestant(FlatRecord):
    """One model's test. `returning_ndcg` is over the users who had bought before. The settings are those tuned."""

    name: str
    metrics: dict[str, float]
    returning_ndcg: float | None = Field(serialization_alias="returning_ndcg@10")
    dcfa_lead: Lead | None
    penalty: float | None = None
    interval: str | None = None
    coupling: float | None = None
    epochs: int | None = None


class RecommenderSummary(Record):
    """`tuned` is false where no validation user had bought before, so that the settings are the defaults."""

    snapshot: str
    seed: int
    attributes: int
    split: str
    events: int
    users: int
    items: int
    new_items: int
    training_events: int
    validation_events: int
    test_events: int
    test_users: int
    returning_test_users: int
    test_candidates: int
    test_from: str | None
    tuned: bool
    models: list[Contestant]
    left_out: list[LeftOut]


def summarise_recommender(model: Recommender, split: Split, **known: Any) -> RecommenderSummary:
    """Counts what was learned from and tested on. `known` are the summary's other fields."""
    test = split.test.held
    users = test.buyers()
    return RecommenderSummary(
        split=split.kind,
        events=len(model.bought),
        users=len(model.users),
        items=len(model.images),
        new_items=(model.sales == 0).sum(),
        training_events=len(split.validation.known),
        validation_events=len(split.validation.held),
        test_events=len(test),
        test_users=users.sum(),
        returning_test_users=(users & split.test.known.buyers()).sum(),
        test_candidates=len(split.test.candidates),
        test_from=date_of(test.times.min()) if split.kind == "time" and test.times is not None else None,
        **known,
    )
