"""What `explain` prints."""

from typing import TYPE_CHECKING

from imgattr_dist.cli.terminal import Given, Output, aligned
from imgattr_dist.insights.wording import amount, difference
from imgattr_dist.names import counted, listed

if TYPE_CHECKING:
    from imgattr_dist.runs.advice import Advice
    from imgattr_dist.runs.explanation import Explanation

_LISTED_ATTRIBUTES = 8
_SHOT, _SUBJECT = "What a photographer can change", "What the image is of"
_FILE = "The file itself, which may only mark the camera or the source"


def show_explain(result: "Explanation", given: Given) -> Output:
    lines = [_opening(result)]
    if result.is_blank:
        return Output(result, [*lines, "The image is blank, so its score means little and there is no advice."])
    if result.category:
        lines.append(f"It is scored in the category “{result.category}”; the average is over all categories.")
    if result.is_typical:
        lines.append("These are typical values. The target has a long tail, so its means are higher.")
    if result.faults:
        lines.append(f"The image is {listed(result.faults)}: mend or replace it before anything else.")
    if result.unfamiliar:
        lines.append("This image is unlike those that the model was trained on, so the score is a guess.")
    lines += _by_driver(result) if result.has_drivers else _by_attribute(result)
    return Output(result, lines)


def _opening(result: "Explanation") -> str:
    if not result.in_shares:
        score, average = amount(result.score), amount(result.average)
        return f"Score {score} ({result.predicted_class}); an average image scores {average}."
    share = f"“{result.outcome}” {result.score:.0%}; an average image has {result.average:.0%}."
    return share if result.outcome == result.predicted_class else f"Most likely “{result.predicted_class}”. {share}"


def _by_driver(result: "Explanation") -> list[str]:
    from imgattr_dist.runs.explanation import UNNAMED

    if not result.advice:
        return ["", "This run found no driver, so no part of the score has a name."]
    scale = max(abs(figure) for item in result.advice for figure in (item.contribution, item.gain))

    def figure(value: float) -> str:
        return difference(value if abs(value) > scale / 1000 else 0, result.in_shares)

    lines = ["The figure before each driver is how far it puts this image above or below an average one."]
    for title in (_SHOT, _SUBJECT, _FILE):
        items = [item for item in result.advice if _title_for(item) == title]
        rows = []
        for item in items:
            advice = f" {_advice(item, figure(item.gain))}." if result.better else ""
            rows.append([f"  {figure(item.contribution)}", f"{item.label}: {_standing(item)}.{advice}"])
        lines += _section(title, rows)
    (rest,) = (item["contribution"] for item in result.contributions if item["attribute"] == UNNAMED)
    return [*lines, "", f"What no name covers: {figure(rest)}", "", *_closing(result)]


def _title_for(item: "Advice") -> str:
    from imgattr_dist.attributes.naming import is_of_the_file

    if is_of_the_file(item.attribute):
        return _FILE
    return _SHOT if item.is_of_the_shot else _SUBJECT


def _section(title: str, rows: list[list[str]]) -> list[str]:
    return ["", f"{title}:", *aligned(rows)] if rows else []


def _standing(item: "Advice") -> str:
    if item.value is None:
        return "not measured"
    if item.is_thing:
        return "shown" if item.value else "not shown"
    if item.percentile is None:
        return amount(item.value)
    if not 1 < item.percentile < 99:
        return f"{amount(item.value)}, among the very {'lowest' if item.percentile < 50 else 'highest'}"
    side, share = ("more", item.percentile) if item.percentile >= 50 else ("less", 100 - item.percentile)
    return f"{amount(item.value)}, {side} than in {share}% of the training images"


def _advice(item: "Advice", gain: str) -> str:
    if item.is_thing and item.value is not None and bool(item.value) == bool(item.best_low):
        return "That does best"
    best = _what_does_best(item)
    return f"{best}, which goes with {gain}" if item.gain else best


def _what_does_best(item: "Advice") -> str:
    if item.is_thing:
        return f"{'Shown' if item.best_low else 'Not shown'} does best"
    low, high = amount(item.best_low), amount(item.best_high)
    if low and high:
        return f"The best range is {low} to {high}"
    if low:
        return f"The best range is {low} or more"
    if high:
        return f"The best range is {high} or less"
    return "Any value does about as well"


def _closing(result: "Explanation") -> list[str]:
    if not result.better:
        return ["For advice, name the best class with --best."]
    aim = f"more “{result.outcome}”" if result.in_shares else f"{result.better} {result.outcome}"
    lines = [f"This takes {aim} to be better; --best changes that."]
    if any(item.gain for item in result.advice):
        lines.append(
            "A gain is what went with that range in the training images. To learn whether a change brings it, test it."
        )
    return lines


def _by_attribute(result: "Explanation") -> list[str]:
    lines = []
    for title, sign in (("Raises the score", 1), ("Lowers the score", -1)):
        items = [item for item in result.contributions if item["contribution"] * sign > 0]
        rows = []
        for item in items[:_LISTED_ATTRIBUTES]:
            side = "more" if item["deviations"] > 0 else "less"
            rows.append([f"  {item['contribution']:+.3g}", f"{side} {item['label']} than usual", item["attribute"]])
        if rest := [item["contribution"] for item in items[_LISTED_ATTRIBUTES:]]:
            rows.append([f"  {sum(rest):+.3g}", counted(len(rest), "smaller one", "smaller ones together"), ""])
        lines += _section(title, rows)
    return [*lines, "", "This run has no drivers, and its names are unchecked. Train again for advice."]
