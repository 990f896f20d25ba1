"""The pictures that bear a driver out and those that do not, with a plain count of both kinds."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from imgattr_dist.arrays import Floats, Integers, Mask, codes_of
from imgattr_dist.attributes.naming import is_count
from imgattr_dist.insights.analysis import Analysis
from imgattr_dist.insights.curves import EXTREME_SHARE, Curve
from imgattr_dist.insights.driver_record import Driver
from imgattr_dist.insights.drivers import attribute_of
from imgattr_dist.insights.wording import amount, capitalised, exact, noun_of
from imgattr_dist.learning.data.dataset import Dataset
from imgattr_dist.learning.data.sets import centred
from imgattr_dist.learning.data.targets import Classes
from imgattr_dist.learning.drivers.effects import Effect
from imgattr_dist.learning.drivers.scopes import WITHIN
from imgattr_dist.learning.drivers.shapes import PEAK, PRESENT, VALLEY
from imgattr_dist.learning.drivers.terms import SHOWN
from imgattr_dist.report.cards import Cards
from imgattr_dist.report.page import Card, Strip

_FITTING = 4
_EXCEPTIONS = 2
# The share of the images that stands for one end of an attribute.
_END = 0.2
# In deviations of the labels. A label any nearer the average would show nothing either way.
_CLEARLY = 0.25
# Images are shown in pairs where there are this many sets, of at most this size as a rule.
_LEAST_SETS, _MOST_IN_A_SET = 30, 10
_OTHER_WAY = " This plain count does not bear it out: the link shows only among otherwise alike images."


class Side(NamedTuple):
    """The `members` of one side of a driver's comparison. `clarity` ranks them.

    `words` follow "images", and `in_a_pair` says the same of the one of two images that is further that way.
    """

    words: str
    in_a_pair: str
    members: Mask
    clarity: Floats


@dataclass(frozen=True)
class Evidence:
    """`fitting` and `exceptions` have a strip for each side. If they are in pairs, `pairs_of` names what one shares."""

    driver: Driver
    fitting: list[Strip]
    exceptions: list[Strip]
    count: str
    pairs_of: str = ""


def sides_of(driver: Driver, effect: Effect, curve: Curve, data: Dataset) -> tuple[Side, Side]:
    """The images that its sentence is about, and those that they are compared with."""
    term = effect.found.term
    attribute = attribute_of(term, data)
    label = attribute.label
    values = data.amounts(attribute)
    inside = curve.in_scope & ~np.isnan(values)
    if (has := curve.has_it) is not None:
        # The largest box of a kind is easier to see than the greatest number of them.
        area = [one for one in data.attributes if one.name == attribute.name.replace("_count", "_area")]
        clarity = data.amounts(area[0]) if area else values
        words = f"with {label} above that level"
        other = "with no more than that"
        if driver.shape == PRESENT:
            words, other = ("that show it", "that do not") if term.form == SHOWN else (f"with {label}", "with none")
        return Side(words, words, inside & has, clarity), Side(other, other, inside & ~has, -values)

    def end(words: str, in_a_pair: str, clarity: Floats, share: float = _END) -> Side:
        return Side(words, in_a_pair, inside & (clarity >= np.quantile(clarity[inside], 1 - share)), clarity)

    def around(value: float) -> Side:
        near = amount(value)
        return end(f"with {label} around {near}", f"with {label} nearer {near}", -np.abs(values - value))

    fewest, fewer = ("fewest", "fewer") if is_count(attribute.name) else ("least", "less")
    most = f"with the most {label}", f"with more {label}"
    least = f"with the {fewest} {label}", f"with {fewer} {label}"
    if effect.shape.extreme is not None:
        is_most = curve.named.value > curve.reference.value
        named = end(*most, values, EXTREME_SHARE) if is_most else end(*least, -values, EXTREME_SHARE)
        others = around(curve.reference.value)
    elif driver.shape in (PEAK, VALLEY) or effect.shape.is_local:
        named = around(curve.named.value)
        others = around(curve.reference.value)._replace(in_a_pair="further from it")
    else:
        named = end(*most, values)
        others = end(*least, -values)
    # Where many images have one value, both ends can reach it.
    if (named.members & ~others.members).any():
        return named._replace(members=named.members & ~others.members), others
    return named, others._replace(members=others.members & ~named.members)


class Witnesses:
    """Picks the pictures for one record of a driver, by the attribute and the label alone, and not by any model."""

    def __init__(self, analysis: Analysis, place: int, cards: Cards) -> None:
        driver = analysis.drivers[place]
        effect = analysis.effects[place]
        curve = analysis.curves[place]
        assert curve
        data, weights = analysis.data, analysis.sample_weights
        self._data, self._driver, self._cards, self._output = data, driver, cards, effect.found.output
        self._sign = 1 if curve.named_do_better else -1
        self._sides = sides_of(driver, effect, curve, data)
        self._effect = effect
        self._is_latest = bool(effect.found.scope.is_latest)
        self._values = data.amounts(attribute_of(effect.found.term, data))
        self._observed = data.observed if self._is_latest else cards.labels.observed
        self._inside = curve.in_scope & (self._is_latest or cards.is_listed) & ~np.isnan(self._values)
        # A rate from a handful of impressions is an extreme by chance.
        self._is_sure = weights >= np.quantile(weights, 0.3)
        self._is_within = driver.scope == WITHIN and data.wins is None
        self._peers = data.category_codes
        self._noun = "category"
        if self._is_within:
            peers = data.groups if data.sets is None or effect.is_within else data.sets
            self._peers = codes_of(peers)
            self._noun = noun_of(data.question.sets)

    def evidence(self) -> Evidence:
        """In pairs from one set where there are many small sets, and otherwise against the average."""
        sizes = np.bincount(self._peers[self._inside])
        sizes = sizes[sizes > 1]
        is_paired = self._is_within and len(sizes) >= _LEAST_SETS and np.median(sizes) <= _MOST_IN_A_SET
        return self._in_pairs() if is_paired and self._effect.shape.extreme is None else self._against_the_average()

    def _against_the_average(self) -> Evidence:
        inside = self._inside
        target = self._data.target
        leads = np.zeros(len(self._data))
        labels = self._observed[inside][:, [self._output]]
        weights = self._data.weights
        peers = codes_of(self._peers[inside])
        if isinstance(target, Classes):
            leads[inside] = labels[:, 0] - 0.5
            aim = f"are “{self._driver.outcome}”"
        else:
            leads[inside] = centred(labels, peers, None if weights is None else weights[inside])[:, 0]
            average = f"their {self._noun}'s average" if peers.any() else "average"
            aim = f"are above {average} in {target.measure(self._driver.outcome)}"

        def strip(side: Side, sign: int, count: int) -> Strip:
            members = side.members & inside & (sign * leads > 0)
            clear = members & self._is_sure & (sign * leads >= _CLEARLY * np.abs(leads[inside]).mean())
            # Beside those of another category, a label must not look high and be called low.
            clear &= self._is_within | (sign * (self._observed[:, self._output] - labels.mean()) > 0)
            rows = self._cards.highest(side.clarity, count, clear if clear.sum() >= count else members)
            return Strip(self._caption(side.words, sign), [self._card(row) for row in rows])

        signed = list(zip(self._sides, (self._sign, -self._sign), strict=True))
        fitting = [strip(side, sign, _FITTING) for side, sign in signed]
        exceptions = [strip(side, -sign, _EXCEPTIONS) for side, sign in signed]
        named, others = self._sides
        theirs, rest = (leads[side.members & inside] > 0 for side in self._sides)
        if not len(theirs) or not len(rest):
            return Evidence(self._driver, fitting, exceptions, "")
        count = f"Of the {len(theirs):,} images {named.words}, {theirs.mean():.0%} {aim}."
        count += f" Of the {len(rest):,} {others.words}, {rest.mean():.0%} are."
        return Evidence(self._driver, fitting, exceptions, count + self._caveat(theirs.mean() - rest.mean()))

    def _in_pairs(self) -> Evidence:
        named, others = self._sides
        is_either_or = self._effect.found.term.is_either_or
        clarity = np.where(named.members, named.clarity, -np.inf) if is_either_or else named.clarity
        firsts = self._highest_of_each_set(clarity)
        seconds = self._highest_of_each_set(-clarity)
        gaps = named.clarity[firsts] - named.clarity[seconds]
        gains = self._observed[firsts, self._output] - self._observed[seconds, self._output]
        differ = named.members[firsts] & others.members[seconds] if is_either_or else gaps > 0
        firsts, seconds, gaps, gains = (values[differ & (gains != 0)] for values in (firsts, seconds, gaps, gains))
        if not len(gains):
            return self._against_the_average()
        is_clear = self._is_sure[firsts] & self._is_sure[seconds] & (np.abs(gains) >= _CLEARLY * np.abs(gains).mean())
        order = np.lexsort((-gaps, ~is_clear))

        def strips(sign: int, count: int) -> list[Strip]:
            pairs = order[sign * gains[order] > 0][:count]
            return [
                Strip(self._caption(side.in_a_pair, own, "higher", "lower"), [self._card(row) for row in rows[pairs]])
                for side, rows, own in ((named, firsts, sign), (others, seconds, -sign))
            ]

        target = self._data.target
        outcome = self._driver.outcome
        fits = (self._sign * gains > 0).mean()
        result = f"has the {'higher' if self._sign > 0 else 'lower'} {target.measure(outcome)}"
        if isinstance(target, Classes):
            result = f"is {'the' if self._sign > 0 else 'not the'} “{outcome}” one"
        winner = named.in_a_pair.replace("that show it", "that shows it")
        count = f"In {fits:.0%} of {len(gains):,} such pairs, the image {winner} {result}."
        fitting = strips(self._sign, _FITTING)
        exceptions = strips(-self._sign, _EXCEPTIONS)
        return Evidence(self._driver, fitting, exceptions, count + self._caveat(self._sign * (fits - 0.5)), self._noun)

    def _highest_of_each_set(self, values: Floats) -> Integers:
        rows = np.flatnonzero(self._inside)
        rows = rows[np.argsort(-values[rows], kind="stable")]
        return rows[np.unique(self._peers[rows], return_index=True)[1]]

    def _caveat(self, lead: float) -> str:
        return "" if lead * self._sign > 0 else _OTHER_WAY

    def _caption(self, words: str, sign: int, high: str = "high", low: str = "low") -> str:
        target, outcome = self._data.target, self._driver.outcome
        result = f"{high if sign > 0 else low} {target.measure(outcome)}"
        if isinstance(target, Classes):
            result = f"“{outcome}”" if sign > 0 else f"not “{outcome}”"
        words = {"that show it": "shown", "that do not": "not shown"}.get(words, words.removeprefix("with the "))
        return f"{capitalised(words)}; {result}"

    def _card(self, row: int) -> Card:
        label = self._driver.label
        value = self._values[row]
        said = exact(value)
        if self._effect.found.term.form == SHOWN:
            said = "yes" if self._sides[0].members[row] else "no"
        card = self._cards.of(row, self._output, (capitalised(label), said))
        if not self._is_latest:
            return card
        latest = self._cards.label(self._observed[row], self._output)
        return card._replace(
            caption=latest, facts=[*card.facts, (f"Label since {self._data.question.latest_start}", latest)]
        )
