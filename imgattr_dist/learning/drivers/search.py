"""The search for drivers, one effect at a time.

As in the sum of single effects (Wang, Sarkar, Carbonetto and Stephens, 2020), each effect is carried by one attribute,
and every attribute gets a probability of being that one. Unlike there, the others enter by their likeliest attribute
and are refitted, so that each is judged with the rest held equal.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp, softmax

from imgattr_dist.arrays import Floats, Integers, Mask, codes_of, sums_by
from imgattr_dist.learning.data.attributes import CUSTOM, is_technical
from imgattr_dist.learning.data.dataset import Dataset
from imgattr_dist.learning.drivers.design import Design
from imgattr_dist.learning.drivers.rows import Rows
from imgattr_dist.learning.drivers.scopes import EVERYWHERE, Scope
from imgattr_dist.learning.drivers.terms import CURVE, LINE, SHOWN, STEP, Term

MOST_DRIVERS = 12
# The log Bayes factor that an effect needs, once all the attributes that were tried are allowed for.
_LEAST_EVIDENCE = 2.0
_CREDIBLE = 0.95
# The prior: an effect's share of the variation that is left, and the odds of each form and sort of name.
_SHARES = np.geomspace(0.001, 0.3, 6)
_ODDS_OF_FORM = {LINE: 0.7, CURVE: 0.3, STEP: 0.7}
_ODDS_OF_PLAIN, _ODDS_OF_THING, _ODDS_OF_OWN = 10, 5, 10
# Shares of one term's effect that another could stand in for.
RELATED, TWIN = 0.1, 0.9
# A term that the others nearly repeat would only cancel them, with a large effect that means nothing.
_LEAST_FREE = 0.25
# No term fits exactly, so however many rows there are, a lead of a few percent does not settle which name is right.
SUREST_FIT = 100
# An effect must add this share of what the earlier ones explain.
_LEAST_ADDITION = 0.002


@dataclass(frozen=True)
class Found:
    """An effect's likeliest `term`, the `output` that shows it best, and terms that fit about as well."""

    term: Term
    output: int
    alternatives: list[Term]
    scope: Scope = EVERYWHERE


@dataclass(frozen=True)
class _SingleEffect:
    """`probabilities` are of each attribute, and `gain` is the lead's share of what the others leave."""

    lead: int
    output: int
    evidence: float
    gain: float
    probabilities: Floats


def search(rows: Rows) -> list[Found]:
    """The effects with enough evidence, in the order in which they were found."""
    outputs = rows.data.target.stated_outcomes
    design = Design(rows, outputs)
    if not design.terms or design.total.sum() < 1e-8 * len(rows):
        return []
    searcher = _Searcher(design, rows.data)
    return [
        Found(design.terms[effect.lead], outputs[effect.output], searcher.alternatives(effect))
        for effect in searcher.effects()
    ]


class _Searcher:
    def __init__(self, design: Design, data: Dataset) -> None:
        self._design = design
        odds = np.array([prior_odds(term, data) for term in design.terms])
        self._log_priors = np.log(odds / odds.sum())
        self._attributes = codes_of(np.array([term.attribute for term in design.terms]))

    def effects(self) -> list[_SingleEffect]:
        """Add the strongest effect, then let each earlier one change its lead or leave, until none is left to add."""
        effects: list[_SingleEffect] = []
        unexplained = 1.0
        for _ in range(2 * MOST_DRIVERS):
            new = self._single_effect([effect.lead for effect in effects])
            if not np.isfinite(new.evidence):
                break
            if new.gain * unexplained < _LEAST_ADDITION * (1 - unexplained):
                break
            # Even a weak one is tried. An earlier lead may stand in for two attributes, and give way once one is in.
            refitted = self._refitted([*effects, new])
            if new.evidence < _LEAST_EVIDENCE and len(refitted) <= len(effects):
                break
            effects = refitted
            unexplained *= 1 - new.gain
            if len(effects) == MOST_DRIVERS:
                break
        return self._refitted(effects)

    def _refitted(self, effects: list[_SingleEffect]) -> list[_SingleEffect]:
        done: list[_SingleEffect] = []
        for position, effect in enumerate(effects):
            others = [other.lead for other in (*done, *effects[position + 1 :])]
            again = self._single_effect(others, near=effect)
            if again.evidence >= _LEAST_EVIDENCE:
                done.append(again)
        return done

    def _single_effect(self, others: list[int], near: _SingleEffect | None = None) -> _SingleEffect:
        """The strongest effect beside `others`, or the one that lies `near` an earlier guess."""
        design = self._design
        gains, free, rows = design.additions(others)
        allowed: Mask = (free >= _LEAST_FREE) & ~np.isin(self._attributes, self._attributes[others])
        if near:
            allowed &= design.overlaps(near.lead, near.output) >= RELATED
            allowed[near.lead] = True  # Or a newcomer that overlaps it would force a worse lead on it.
        if not allowed.any():
            return _SingleEffect(0, 0, -np.inf, 0, np.empty(0))
        log_odds = self._log_odds(gains, free, rows, allowed)
        first, output = (int(index) for index in np.unravel_index(log_odds.argmax(), log_odds.shape))
        allowed &= design.overlaps(first, output) >= RELATED
        allowed[first] = True
        evidence = logsumexp(log_odds[allowed]) - np.log(gains.shape[1])

        # Rivals for one effect are judged on equal rows, or a poor stand-in would win by being spread over more groups.
        equal_rows = min(rows[first], SUREST_FIT / -np.log1p(-gains[first, output] - 1e-12))
        chances = softmax(self._log_odds(gains, free, np.full(len(rows), equal_rows), allowed)[:, output])
        probabilities = sums_by(self._attributes, chances)
        lead = int(np.argmax(chances * (self._attributes == probabilities.argmax())))
        return _SingleEffect(lead, output, evidence, gains[lead, output], probabilities)

    def _log_odds(self, gains: Floats, free: Floats, rows: Floats, allowed: Mask) -> Floats:
        """(terms, outputs): the log of each term's prior times its Bayes factor."""
        sizes = self._design.sizes[allowed, None]
        fit = -rows[allowed, None] * np.log1p(-gains[allowed])
        prior_fit = _SHARES[:, None, None] * (rows * free)[allowed, None] / sizes
        log_factors = (fit * prior_fit / (1 + prior_fit) - sizes * np.log1p(prior_fit)) / 2
        log_odds = np.full(gains.shape, -np.inf)
        log_odds[allowed] = np.logaddexp.reduce(log_factors) - np.log(len(_SHARES)) + self._log_priors[allowed, None]
        return log_odds

    def alternatives(self, effect: _SingleEffect) -> list[Term]:
        """The rest of the fewest attributes that hold the effect with 95% probability, then the lead's near twins."""
        credible = credible_set(effect.probabilities)
        twins = self._attributes[self._design.overlaps(effect.lead, effect.output) >= TWIN]
        term_of = dict(zip(self._attributes.tolist(), self._design.terms, strict=True))
        others = dict.fromkeys([*credible.tolist(), *twins.tolist()])
        return [term_of[attribute] for attribute in others if attribute != self._attributes[effect.lead]]


def credible_set(probabilities: Floats) -> Integers:
    """The fewest positions that hold 95% of the probability, likeliest first."""
    order = np.argsort(-probabilities, kind="stable")
    return order[: 1 + np.searchsorted(np.cumsum(probabilities[order]), _CREDIBLE)]


def prior_odds(term: Term, data: Dataset) -> float:
    """How likely a term is before any label is seen, up to a factor. Plain names go before technical ones."""
    if term.form == SHOWN:
        odds = _ODDS_OF_OWN if data.presence.things[term.column].attribute.family == CUSTOM else _ODDS_OF_THING
        return odds / 2 if term.is_only_the_clearest else odds
    return _ODDS_OF_FORM[term.form] * (1 if is_technical(data.attributes[term.column]) else _ODDS_OF_PLAIN)
