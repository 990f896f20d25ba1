"""The report of `recommend fit`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from imgattr_dist.insights.wording import places
from imgattr_dist.learning.data.attributes import Attribute
from imgattr_dist.names import counted
from imgattr_dist.recommendation.leanings import Leaning, leanings
from imgattr_dist.recommendation.ranking import CUTOFFS
from imgattr_dist.recommendation.recommender import Pick, Recommender
from imgattr_dist.recommendation.summary import Contestant, RecommenderSummary
from imgattr_dist.report.drawing import BLUE, GREY, Drawing, drawing
from imgattr_dist.report.page import Answer, Card, Strip, render
from imgattr_dist.storage.store import Snapshot

_USERS = 6
_STRIP = 4
_POPULAR = 6
_UNTESTED = "No test user had bought before, so the models could not be compared: try --split random."
_UNTUNED = "No validation user had bought before, so the settings are the defaults."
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
    """A user, with some of the images that they bought, those chosen for them, and the best new ones."""

    user: str
    leanings: list[Leaning]
    strips: list[Strip]


class _Standing(NamedTuple):
    """The models that DCFA is clearly `ahead` of and `behind`. `base` is what a shop would do with no model."""

    base: str
    ahead: list[str]
    behind: list[str]

    @classmethod
    def of(cls, summary: RecommenderSummary) -> "_Standing":
        leads = {model.name: model.dcfa_lead for model in summary.models if model.dcfa_lead}
        ahead = [name for name, lead in leads.items() if lead.low > 0]
        behind = [name for name, lead in leads.items() if lead.high < 0]
        return cls("random" if summary.split == "items" else "popular", ahead, behind)

    @property
    def base_words(self) -> str:
        return "a random order" if self.base == "random" else "the most popular images"

    @property
    def images_help(self) -> bool:
        """Shuffled attributes can do harm, so beating them is not enough."""
        return {"dcf", "dcfa_shuffled"} <= set(self.ahead)

    @property
    def better(self) -> list[str]:
        return [_TITLES[name] for name in self.behind if name != self.base]


def headlines(summary: RecommenderSummary) -> list[str]:
    """Whether DCFA beats the popular list, whether the images help, and what does better still."""
    if not summary.returning_test_users:
        return [_UNTESTED]
    leads = {model.name: model.dcfa_lead for model in summary.models if model.dcfa_lead}

    def figures(name: str) -> str:
        return "{difference:+.3f}, 95% interval {low:+.3f} to {high:+.3f}".format(**dict(leads[name]))

    standing = _Standing.of(summary)
    base = standing.base
    if base in standing.ahead:
        outcome = "DCFA beats"
    elif base in standing.behind:
        outcome = "DCFA loses to"
    else:
        outcome = "No evidence that DCFA beats"
    helped = "The images help" if standing.images_help else "No evidence that the images help"
    return [
        f"{outcome} {standing.base_words} (NDCG@10 {figures(base)}).",
        f"{helped} (against none, {figures('dcf')}; against shuffled ones, {figures('dcfa_shuffled')}).",
        *([f"Clearly better than DCFA here: {'; '.join(standing.better)}."] if standing.better else []),
        *([] if summary.tuned else [_UNTUNED]),
    ]


def recommendation_report(
    summary: RecommenderSummary, model: Recommender, attributes: Sequence[Attribute], snapshot: Snapshot
) -> bytes:
    """The content of report.html."""
    popular = [Card(pick.image, counted(int(pick.score), "purchase")) for pick in model.popular(_POPULAR)]
    return render(
        "recommendation.html",
        snapshot,
        summary=summary,
        answers=_answers(summary),
        caveat="" if summary.tuned else _UNTUNED,
        titles=_TITLES,
        cutoffs=CUTOFFS,
        figure=_leads(summary.models),
        examples=_examples(model, attributes),
        popular=popular,
    )


def _answers(summary: RecommenderSummary) -> list[Answer]:
    if not summary.returning_test_users:
        return [Answer("Are the recommendations good?", "It could not be tested.", [_UNTESTED])]
    standing = _Standing.of(summary)
    base, ahead, behind = standing
    recalls = {model.name: model.metrics["recall@10"] for model in summary.models}
    found = {name: f"{recall:.1%}" for name, recall in recalls.items()}
    short = "Yes." if base in ahead else "No." if base in behind else "There is no evidence that it is."
    rates = f"Of a user's purchases that it had not seen, {found['dcfa']} were in its top ten for them"
    rates += f", against {found[base]} for {standing.base_words}."
    if base in ahead:
        steps = ["Try the model's lists on some of your users."]
    else:
        steps = [f"Do not use the model's lists yet: they did not beat {standing.base_words}."]
    if standing.better:
        steps.append("A simpler model did clearly better still: see the comparison below.")
    if base in ahead and "recent" in recalls and "recent" not in ahead:
        rates += f" But it is not clearly better than what sold most lately, which found {found['recent']}."
    if standing.images_help:
        helped = "Yes."
        without = f"The same model without them found {found['dcf']}."
    else:
        blind = max("dcf", "mf", key=recalls.__getitem__)
        helped = "There is no evidence that they do."
        without = f"The best model that uses no images found {found[blind]}."
    return [
        Answer(f"Is the model better than {standing.base_words}?", short, [rates]),
        Answer("Do the images matter?", helped, [without]),
        Answer("What to do?", "", steps),
    ]


def _examples(model: Recommender, attributes: Sequence[Attribute]) -> list[_UserExample]:
    """Users spread evenly from the longest history to the median one."""
    order = np.argsort(-np.bincount(model.buyers), kind="stable")
    users = order[np.unique(np.linspace(0, len(order) // 2, _USERS).astype(int))]
    lists = (model.lists(users, None, _STRIP, only_new=only_new) for only_new in (False, True))
    sales = dict(zip(model.images, model.sales.tolist(), strict=True))
    examples = []

    def card(image: str, *facts: tuple[str, str]) -> Card:
        return Card(image, facts=[("Purchases by all users", f"{sales[image]:,}"), *facts])

    def strip(caption: str, picks: list[Pick]) -> Strip:
        return Strip(caption, [card(pick.image, ("Score for this user", places(pick.score))) for pick in picks])

    for user, chosen, new, leans in zip(users, *lists, leanings(model, attributes, users), strict=True):
        bought = np.random.default_rng(0).permutation(model.bought[model.buyers == user])
        caption = f"Some of their {len(bought):,} purchases" if len(bought) > _STRIP else "Their purchases"
        strips = [Strip(caption, [card(model.images[item]) for item in bought[:_STRIP]])]
        strips += [strip("Recommended", chosen), strip("Best of those that nobody has bought", new)]
        examples.append(_UserExample(model.users[user], leans, strips))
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
