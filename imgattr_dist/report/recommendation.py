"""The report of `recommend fit`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from imgattr_dist.learning.data.attributes import Attribute
from imgattr_dist.recommendation.leanings import Leaning, leanings
from imgattr_dist.recommendation.ranking import CUTOFFS
from imgattr_dist.recommendation.recommender import Recommender
from imgattr_dist.recommendation.summary import Contestant, RecommenderSummary
from imgattr_dist.report.drawing import BLUE, GREY, Drawing, drawing
from imgattr_dist.report.page import render
from imgattr_dist.report.thumbnails import load_thumbnails
from imgattr_dist.storage.store import Snapshot

_USERS, _STRIP = 6, 4
_TITLES = {
    "dcfa": "DCFA",
    "dcfa_shuffled": "DCFA, attributes shuffled",
    "dcf": "DCF",
    "vbpr": "VBPR",
    "mf": "matrix factorisation",
    "popular": "most popular",
    "recent": "most popular lately",
    "random": "random order",
}


class _UserExample(NamedTuple):
    """A user, with some of the images that they bought, those `chosen` for them, and the best `new` ones."""

    user: str
    purchases: int
    leanings: list[Leaning]
    bought: list[str]
    chosen: list[str]
    new: list[str]


def headlines(summary: RecommenderSummary) -> list[str]:
    """Whether DCFA beats the popular list, whether the images help, and what does better still."""
    if not summary.returning_test_users:
        return ["No test user had bought before, so the models could not be compared: try --split random."]
    leads = {model.name: model.dcfa_lead for model in summary.models if model.dcfa_lead}

    def figures(name: str) -> str:
        return "{difference:+.3f}, 95% interval {low:+.3f} to {high:+.3f}".format(**dict(leads[name]))

    base = "random" if summary.split == "items" else "popular"
    ahead = [name for name, lead in leads.items() if lead.low > 0]
    behind = [name for name, lead in leads.items() if lead.high < 0]
    outcome = "DCFA beats" if base in ahead else "DCFA loses to" if base in behind else "No evidence that DCFA beats"
    # Shuffled attributes can do harm, so beating them is not enough.
    helped = "The images help" if {"dcf", "dcfa_shuffled"} <= set(ahead) else "No evidence that the images help"
    better = [_TITLES[name] for name in behind if name != base]
    return [
        f"{outcome} {'a random order' if base == 'random' else 'the most popular images'} (NDCG@10 {figures(base)}).",
        f"{helped} (against none, {figures('dcf')}; against shuffled ones, {figures('dcfa_shuffled')}).",
        *([f"Clearly better than DCFA here: {'; '.join(better)}."] if better else []),
        *([] if summary.tuned else ["No validation user had bought before, so the settings are the defaults."]),
    ]


def recommendation_report(
    summary: RecommenderSummary, model: Recommender, attributes: Sequence[Attribute], snapshot: Snapshot
) -> bytes:
    """The content of report.html."""
    examples, popular = _examples(model, attributes), [choice.image for choice in model.popular(2 * _STRIP)]
    pictured = [image for example in examples for image in example.bought + example.chosen + example.new]
    return render(
        "recommendation.html",
        summary=summary,
        headlines=headlines(summary),
        titles=_TITLES,
        cutoffs=CUTOFFS,
        figure=_leads(summary.models),
        examples=examples,
        popular=popular,
        snapshot=snapshot,
        thumbnails=load_thumbnails(snapshot.commit.source, pictured + popular),
    )


def _examples(model: Recommender, attributes: Sequence[Attribute]) -> list[_UserExample]:
    """Users spread evenly from the longest history to the median one."""
    order = np.argsort(-np.bincount(model.buyers), kind="stable")
    users = order[np.unique(np.linspace(0, len(order) // 2, _USERS).astype(int))]
    lists = (model.lists(users, None, _STRIP, only_new=only_new) for only_new in (False, True))
    examples = []
    for user, chosen, new, leans in zip(users, *lists, leanings(model, attributes, users), strict=True):
        bought = np.random.default_rng(0).permutation(model.bought[model.buyers == user])
        strips = [model.images[item] for item in bought[:_STRIP]], [c.image for c in chosen], [c.image for c in new]
        examples.append(_UserExample(model.users[user], len(bought), leans, *strips))
    return examples


def _leads(models: list[Contestant]) -> Drawing:
    rivals = {_TITLES[model.name]: model.dcfa_lead for model in models if model.dcfa_lead}
    with drawing(height=2.8) as figure:
        figure.axes.axvline(0, color=GREY, linewidth=1)
        for row, lead in enumerate(rivals.values()):
            colour = GREY if lead.low <= 0 <= lead.high else BLUE
            figure.axes.plot([lead.low, lead.high], [row, row], color=colour)
            figure.axes.plot(lead.difference, row, "o", color=colour)
        figure.axes.set_yticks(range(len(rivals)), list(rivals))
        figure.axes.locator_params(axis="x", nbins=4)
        figure.axes.set(xlabel="DCFA's lead in NDCG@10", ylim=(len(rivals) - 0.5, -0.5))
    return figure
