"""The first screen of a training run's report, in words that need no statistics."""

import re

import numpy as np

from imgattr_dist.attributes.naming import is_of_the_file
from imgattr_dist.insights.analysis import Analysis
from imgattr_dist.insights.drivers import category_in_words, words_of
from imgattr_dist.insights.wording import amount, capitalised, exact, levels, noun_of
from imgattr_dist.learning.data.targets import Classes, Distribution
from imgattr_dist.learning.drivers.scopes import BETWEEN, WITHIN
from imgattr_dist.names import counted, listed
from imgattr_dist.report.page import Answer
from imgattr_dist.runs.remarks import picks_remark
from imgattr_dist.runs.summary import RunSummary

_NO_PROOF = "A link does not prove that a change helps, so test it first."
_MOST_OUTCOMES = 8
_MOST_CLAUSES = 3
# With fewer groups than this on one side, hardly any driver can pass its test.
_FEW_GROUPS = 20
_CLEAR_GAIN = 0.05
_TELLS_SOMETHING = 0.05


def answers_of(analysis: Analysis, summary: RunSummary) -> list[Answer]:
    """Whether the images matter, how much, and what to do. A study opens with its own question."""
    answers = [_do_they_matter(analysis, summary)]
    if analysis.verdict.model_predicts:
        answers.append(Answer("How much?", "", _how_much(analysis, summary)))
    if summary.study:
        answers.insert(0, _does_content_help(analysis, summary))
    return [*answers, Answer("What to do?", "", _what_to_do(analysis))]


def scale_of(analysis: Analysis) -> str:
    """What the labels are like."""
    data, target = analysis.data, analysis.data.target
    means = np.average(data.observed, 0, data.weights)
    if not target.in_shares:
        low, high = exact(data.observed.min()), exact(data.observed.max())
        span = f"is {low} or {high}" if data.has_answers else f"runs from {low} to {high}"
        return f"Here {target.name} {span}, and averages {amount(means[0])}."
    order = np.argsort(-means, kind="stable")
    named = [f"“{target.outcomes[outcome]}” ({means[outcome]:.0%})" for outcome in order[:_MOST_OUTCOMES]]
    outcomes = listed([*named, *([f"{len(order) - len(named)} more"] if len(order) > len(named) else [])])
    if isinstance(target, Distribution):
        return f"Each image's votes are shared among {outcomes}."
    return f"The classes of {target.name} are {outcomes}."


def leading_outcome(analysis: Analysis) -> int:
    """The one of which more is better, or else the commonest."""
    merit = analysis.data.target.merit
    return int(analysis.data.observed.mean(0).argmax()) if merit is None else merit


def shown_fifths(analysis: Analysis, summary: RunSummary) -> list[float]:
    """Those of the leading outcome, unless they would only show noise."""
    fifths = summary.fifths.get(analysis.data.target.outcomes[leading_outcome(analysis)])
    return fifths if analysis.verdict.model_predicts and fifths and fifths[-1] > fifths[0] else []


def why_no_driver(analysis: Analysis) -> str:
    """The likeliest reason that a run has none."""
    data, target = analysis.data, analysis.data.target
    if analysis.verdict.category_is_target:
        problem = "All images in a folder have the same label, so no attribute can be told apart from the folder."
        return f"{problem} To get drivers, extract again with --category-depth 0."
    sides = {"All the images": np.ones(len(data), bool)}
    if isinstance(target, Classes):
        sides |= {f"The “{name}” images": data.observed[:, place] > 0 for place, name in enumerate(target.outcomes)}
    elif not target.in_shares:
        usual = float(np.quantile(data.observed[:, 0], 0.5, method="lower"))
        sides[f"The images whose {target.name} is not {exact(usual)}"] = data.observed[:, 0] != usual
    groups = {words: len(np.unique(data.groups[rows])) for words, rows in sides.items()}
    rarest = min(groups, key=groups.__getitem__)
    if groups[rarest] < _FEW_GROUPS:
        problem = f"{rarest} come from only {counted(groups[rarest], 'group')} of related images, such as near-copies"
        return f"{problem}. That is too few to tell one attribute from another, so label more, and more varied, ones."
    return "No single attribute adds enough to be named. The model may see many small things, or one that has no name."


def _do_they_matter(analysis: Analysis, summary: RunSummary) -> Answer:
    question = "Do the images matter?"
    subject = analysis.data.target.subject
    known = listed(summary.accounted_for)
    if analysis.verdict.model_predicts:
        beyond = f", beyond what {known} can tell" if known else ""
        return Answer(question, "Yes.", [f"What is visible in them predicts {subject} better than chance{beyond}."])
    if analysis.verdict.is_signal:
        said = f"What is listed below goes with {subject} more than chance would have it."
        return Answer(question, "In part.", [said, "But the model did not predict unseen images reliably."])
    said = f"The model did not predict {subject} reliably better than {f'{known} alone' if known else 'chance'}."
    if known and (share := summary.beyond.r2_without_images) > _TELLS_SOMETHING:
        said += f" Any accuracy below comes from {known}, which can account for {share:.0%} of the differences."
    return Answer(question, "There is no evidence that they do.", [said])


def _how_much(analysis: Analysis, summary: RunSummary) -> list[str]:
    target = analysis.data.target
    said = []
    if len(target.outcomes) > 2:
        guessing = f"always guessing the commonest gets {summary.metrics.chance:.0%}"
        said.append(f"Of the images, {summary.metrics.accuracy:.0%} {target.rightly_classed}; {guessing}.")
    if fifths := shown_fifths(analysis, summary):
        outcome = target.outcomes[leading_outcome(analysis)]
        known = listed(summary.accounted_for)
        lowest, *_, highest = levels(fifths, target.in_shares)
        top = "the fifth of the images that the model ranked highest"
        equal = f", comparing images of the same {known}" if known else ""
        if isinstance(target, Classes):
            opening = f"{highest} are “{outcome}” in {top}"
        elif target.in_shares:
            opening = f"“{outcome}” gets {highest} of the votes in {top} for it"
        else:
            opening = f"The average {target.name} is {highest} in {top}"
        said.append(f"{opening}, against {lowest} in the lowest fifth{equal}.")
    if summary.tells_picks and summary.within:
        said.insert(0 if summary.question.is_within else len(said), picks_remark(summary.within, target))
    return said or ["Only slightly."]


def _what_to_do(analysis: Analysis) -> list[str]:
    verdict = analysis.verdict
    data = analysis.data
    said = _photo_advice(analysis)
    if analysis.changes:
        said.append(f"Some links have changed since {data.question.latest_start}, so check again soon.")
    if not verdict.model_predicts:
        return [*said, "Do not choose images by the model's scores. More labelled images may yet show a weak link."]
    use = "sort" if data.target.merit is None else "rank"
    of_one = f"those of one {noun_of(data.question.sets)}"
    if verdict.picks_by_chance:
        return [*said, f"Use the model to {use} new images, but not to choose among {of_one}."]
    if data.sets is None or data.wins is not None:
        return [*said, f"Use the model to {use} new images."]
    if data.question.is_within:
        return [*said, f"Use the model to choose among the images of one {noun_of(data.question.sets)}."]
    return [*said, f"Use the model to {use} new images, and to choose among {of_one}."]


def _photo_advice(analysis: Analysis) -> list[str]:
    """It takes no side, as a sheet does not say whether more is better: it may count sales, or returns."""
    target = analysis.data.target
    links = []
    if not analysis.drivers:
        return []
    if len(target.outcomes) > 2:
        return [f"The list below says what goes with which outcome. {_NO_PROOF}"]
    outcome = analysis.drivers[0].outcome
    for direction in ("higher", "lower"):
        if clauses := _clauses(analysis, do_better=direction == "higher"):
            links.append(f"images {listed(clauses[:_MOST_CLAUSES], 'or')} have {target.change(direction, outcome)}")
    if links:
        return [f"{capitalised('; '.join(links))}. Change some photos in the direction that you want. {_NO_PROOF}"]
    subjects = any(not driver.is_of_the_shot for driver in analysis.drivers)
    return [f"No way of shooting a photo stood out{', but some subjects did: see below' if subjects else ''}."]


def _clauses(analysis: Analysis, *, do_better: bool) -> list[str]:
    """From the drivers that a photographer can change. Each follows the word "images", and says where it holds."""
    question = analysis.data.question
    categories = dict[str, list[str]]()
    for driver, effect, curve in zip(analysis.drivers, analysis.effects, analysis.curves, strict=True):
        is_advice = driver.is_of_the_shot and driver.is_clear and driver.scope != BETWEEN
        is_advice &= not is_of_the_file(driver.attribute)
        if not (is_advice and curve and curve.named_do_better == do_better):
            continue
        clause = re.sub(", (around .*),$", r" (\1)", words_of(effect, analysis.data, analysis.final)[1])
        if driver.scope == WITHIN and not question.is_within:
            clause += f" (than others of their {noun_of(question.sets)})"
        categories.setdefault(clause, []).extend([category_in_words(driver.category)] if driver.category else [])
    return [f"{clause} (in {listed(own)})" if own else clause for clause, own in categories.items()]


def _does_content_help(analysis: Analysis, summary: RunSummary) -> Answer:
    assert summary.study and summary.content_gain
    without, with_content = (arm.metrics for arm in summary.study.values())
    gain = summary.content_gain
    rightly = analysis.data.target.rightly_classed.format(classes=analysis.options.classes)
    said = [
        f"Without content attributes, such as faces and objects, {without.accuracy:.1%} of the images {rightly}.",
        f"With them it was {with_content.accuracy:.1%}; chance is {with_content.chance:.1%}.",
    ]
    question = "Does it help to know the content?"
    if gain.p >= _CLEAR_GAIN:
        return Answer(question, "Not clearly.", [*said, "The difference could be luck."])
    return Answer(question, "Yes." if gain.accuracy > 0 else "No, it did harm.", said)
