"""Which effects are different in the latest period."""

from imgattr_dist.insights.drivers import MeanTarget, alternatives_of, attribute_of, words_of
from imgattr_dist.insights.wording import difference
from imgattr_dist.learning.drivers.rows import Rows
from imgattr_dist.learning.drivers.splits import ChangedEffect
from imgattr_dist.learning.fitting.choice import ModelChoice
from imgattr_dist.records import Record


class Change(Record):
    """An attribute's effect `before` the latest period and in it, as a driver's is given.

    `q` is the chance that some attribute would seem to change this clearly, if none had.
    """

    attribute: str
    alternatives: list[str]
    before: float
    after: float
    q: float
    outcome: str
    sentence: str


def change_of(changed: ChangedEffect, rows: Rows, final: ModelChoice) -> Change:
    """A changed effect in the target's own units, and in a sentence."""
    data = rows.data
    target = rows.data.target
    both = (changed.before, changed.after)
    # Both are taken between the same two levels: those that suit the stronger.
    stronger = max(both, key=lambda effect: abs(effect.size))
    means = [MeanTarget(effect, rows, final) for effect in both]
    before, after = (mean.at(stronger.shape.end) - mean.at(stronger.shape.start) for mean in means)
    outcome = target.outcomes[stronger.found.output]
    clause = words_of(stronger, data, final)[1]
    was, now = (
        f"{difference(abs(effect), target.in_shares).removeprefix('+')} {'higher' if effect > 0 else 'lower'}"
        for effect in (before, after)
    )
    of_what = f"“{outcome}”" if target.in_shares else target.name
    start = data.question.latest_start
    return Change(
        attribute=attribute_of(stronger.found.term, data).name,
        alternatives=[other.name for other in alternatives_of(stronger, data)],
        before=before,
        after=after,
        q=changed.q,
        outcome=outcome,
        sentence=f"Before {start}, images {clause} averaged {was} {of_what} than others. Since then it is {now}.",
    )
