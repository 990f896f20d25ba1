"""The sentences that say what a run's headline figures are of. The terminal and the report share them."""

from collections.abc import Sequence

from imgattr_dist.insights.driver_record import Driver
from imgattr_dist.insights.wording import amount, difference, noun_of
from imgattr_dist.learning.data.targets import Target
from imgattr_dist.learning.drivers.scopes import BETWEEN
from imgattr_dist.learning.validation.metrics import Metrics
from imgattr_dist.learning.validation.picks import VOTE, Picks
from imgattr_dist.names import listed
from imgattr_dist.runs.summary import Forwards, RunSummary


def headline_remarks(summary: RunSummary, target: Target, drivers: Sequence[Driver]) -> list[str]:
    """All that apply to a run, in the order in which they are shown."""
    question = summary.question
    remarks = []
    if summary.tells_picks and summary.within:
        remarks.append(picks_remark(summary.within, target))
    if any(driver.scope == BETWEEN for driver in drivers):
        peers = f"each image with the others of its {noun_of(question.sets)}"
        remarks.append(f"The figure for the drivers alone compares {peers}; the model sees one at a time.")
    if summary.latest:
        caveat = " The latest period is shorter than the rest, so its labels are noisier, which can lower its figure."
        remarks.append(_of_latest(summary.latest) + (caveat if question.periods > 2 else ""))
    elif question.time:
        remarks.append("The earlier periods have too few images to train on, so no model was tested on the latest.")
    if (found := summary.metrics.rare_found) is not None:
        remarks.append(f"The tenth of the images ranked likeliest holds {found:.0%} of all with {summary.rarer_class}.")
    if summary.labels:
        remarks.append(
            f"The figures are for {summary.labels:,} labels, each predicted from all the images that share it."
        )
    compared = [*question.controls, *([question.sets] if question.is_within and question.sets else [])]
    if compared and not summary.has_answers:
        remarks.append(f"Correlations and accuracy are with {listed(compared)} held equal.")
    elif question.is_within:
        remarks.append(f"The figures compare the images of one {noun_of(question.sets)}, where their labels differ.")
    return remarks


def picks_remark(picks: Picks, target: Target) -> str:
    """How often the model picks the best image of a set, and what that gains."""
    if picks.column == VOTE:
        won = f"the model's pick won {picks.best_picked:.0%}"
        return f"Of {picks.sets:,} votes between two unseen images, {won}; chance is 50%."
    rate = f"{picks.best_picked:.0%} of the time ({picks.sets:,} tried; chance is {picks.chance:.0%})"
    aim = f"most “{picks.outcome}”" if target.in_shares else f"the highest {target.name}"
    said = f"Among the unseen images of one {noun_of(picks.column)}, the model picks the one with {aim} {rate}."
    gain = picks.gain or 0
    if target.in_shares:
        return f"{said} That is {difference(gain, in_shares=True)} on a random pick."
    size = amount(abs(gain), digits=2) if picks.lift is None else f"{abs(picks.lift):.0%}"
    return f"{said} Its picks average {size} {'higher' if gain >= 0 else 'lower'} {target.name} than a random pick."


def _of_latest(latest: Forwards) -> str:
    opening = f"Trained before {latest.start} and tested on unseen images, the model"
    if latest.within and latest.earlier_within:
        now = f"{latest.within.best_picked:.0%}"
        before = f"{latest.earlier_within.best_picked:.0%}"
        return f"{opening} picks the best {now} of the time since then, against {before} before."
    name, words = _main_measure(latest.metrics)
    now, before = (
        f"{getattr(metrics, name):.2f}".replace("-", "\N{MINUS SIGN}") for metrics in (latest.metrics, latest.earlier)
    )
    return f"{opening} has {words} of {now} since then, against {before} before."


def _main_measure(metrics: Metrics) -> tuple[str, str]:
    measures = {"pearson": "a correlation", "kl": "a divergence", "auc": "an AUC"}
    return next((name, words) for name, words in measures.items() if getattr(metrics, name) is not None)
