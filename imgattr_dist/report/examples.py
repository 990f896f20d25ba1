"""The pictures beside a run's findings, phrases and accuracy."""

from typing import NamedTuple

import numpy as np

from imgattr_dist.insights.analysis import Analysis
from imgattr_dist.insights.findings import Finding
from imgattr_dist.insights.results import Result, sentences_of
from imgattr_dist.insights.wording import amount, exact, places
from imgattr_dist.learning.data.attributes import CUSTOM
from imgattr_dist.learning.data.targets import Distribution
from imgattr_dist.learning.validation.metrics import divergence
from imgattr_dist.report.answers import leading_outcome
from imgattr_dist.report.cards import Cards
from imgattr_dist.report.page import Card, Strip

_STRIP = 4
_MISSES = 8
# More pictures than this would leave less of the page's size to the drivers'.
_PICTURED_FINDINGS, _PICTURED_PHRASES = 6, 8


class Cluster(NamedTuple):
    """Findings whose attributes move together, or oppositely, with the two ends of the `lead`."""

    lead: Finding
    others: list[Finding]
    ends: list[Strip]


class Phrase(NamedTuple):
    sentences: list[str]
    strip: Strip | None


def clusters_of(analysis: Analysis, cards: Cards) -> list[Cluster]:
    """In the order of their numbers, which is that of their leads' effects."""
    members: dict[int, list[Finding]] = {}
    for finding in analysis.findings:
        members.setdefault(finding.cluster, []).append(finding)
    return [
        Cluster(lead, others, _ends(analysis, lead, cards) if number <= _PICTURED_FINDINGS else [])
        for number, (lead, *others) in members.items()
    ]


def _ends(analysis: Analysis, finding: Finding, cards: Cards) -> list[Strip]:
    amounts = analysis.data.amounts(finding.attribute)
    output = analysis.data.target.outcomes.index(finding.outcome)
    strips = []
    for words, sign in zip(("With it", "Without it") if finding.is_thing else ("Most", "Least"), (1, -1), strict=True):
        values = sign * amounts
        rows = cards.highest(values, _STRIP, cards.is_listed & (values > np.nanmin(values)))
        facts = [[] if finding.is_thing else [(finding.attribute.name, exact(amounts[row]))] for row in rows]
        strips.append(Strip(words, [cards.of(row, output, *own) for row, own in zip(rows, facts, strict=True)]))
    return strips


def phrases_of(analysis: Analysis, results: list[Result], cards: Cards) -> list[Phrase]:
    """The user's own, with the images that fit each best, so that they can see how it was understood."""
    data = analysis.data
    phrases = list[Phrase]()
    for result in (result for result in results if result.attribute.family == CUSTOM):
        strip = None
        if len(phrases) < _PICTURED_PHRASES:
            amounts = data.amounts(result.attribute)
            is_shown = result.attribute.name in data.presence.named
            rows = cards.highest(amounts, _STRIP, cards.is_listed & (amounts > 0) if is_shown else None)
            caption = "Those that show it most clearly" if is_shown else "The nearest, which may not show it"
            strip = Strip(caption, [cards.of(row) for row in rows])
        phrases.append(Phrase(sentences_of(result, analysis), strip))
    return phrases


def ranked_ends(analysis: Analysis, cards: Cards) -> list[Strip]:
    """What the model thought best and worst of the images that it had not seen, whatever their labels."""
    target = analysis.data.target
    output = leading_outcome(analysis)
    predicted = cards.labels.predicted[:, output]
    of_what = target.measure(target.outcomes[output])
    strips = []
    for end, sign in (("Highest", 1), ("Lowest", -1)):
        own = [cards.of(row, output) for row in cards.highest(sign * predicted, _STRIP)]
        strips.append(Strip(f"{end} predicted {of_what}, with their labels", own))
    return strips


def worst_misses(analysis: Analysis, cards: Cards) -> list[Card]:
    """Worst first. Where something is held equal, a score is judged net of it."""
    data, transform, labels = analysis.data, analysis.final.transform, cards.labels
    observed, predicted, among = labels.observed, labels.predicted, cards.is_listed
    if isinstance(data.target, Distribution):
        errors = divergence(observed, predicted)
    elif data.target.in_shares:
        errors = 1 - (observed * predicted).sum(1)
        among = among & (observed.argmax(1) != predicted.argmax(1))
    else:
        if data.compared:
            observed, predicted = analysis.held_out.levelled_observed, analysis.held_out.levelled_predicted
        errors = analysis.sample_weights * (transform.working(observed) - transform.working(predicted))[:, 0] ** 2
    rows = np.flatnonzero(among)
    misses = []
    for row in rows[np.argsort(-errors[rows], kind="stable")[:_MISSES]]:
        facts = [("Divergence", places(errors[row]))] if isinstance(data.target, Distribution) else []
        if data.compared and not data.has_answers:
            facts = [("Net label", amount(observed[row, 0])), ("Net prediction", amount(predicted[row, 0]))]
        card = cards.of(row, None, *facts)
        misses.append(card._replace(caption=" ".join(f"{name}: {value}." for name, value in card.facts)))
    return misses
