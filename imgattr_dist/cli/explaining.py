"""What `explain` prints."""

from typing import TYPE_CHECKING

from imgattr_dist.cli.terminal import Given, Output, aligned
from imgattr_dist.names import listed

if TYPE_CHECKING:
    from imgattr_dist.runs.advice import Advice
    from imgattr_dist.runs.explanation import Explanation

_LISTED_ATTRIBUTES = 8


def show_explain(result: "Explanation", given: Given) -> Output:
    lines = [_opening(result)]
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
    from imgattr_dist.insights.wording import amount

    if not result.in_shares:
        score, average = amount(result.score), amount(result.average)
        return f"Score {score} ({result.predicted_class}); an average image scores {average}."
    share = f"“{result.outcome}” {result.score:.0%}; an average image has {result.average:.0%}."
    return share if result.outcome == result.predicted_class else f"Most likely “{result.predicted_class}”. {share}"


def _by_driver(result: "Explanation") -> list[str]:
    from imgattr_dist.insights.wording import difference
    from imgattr_dist.runs.explanation import UNNAMED

    if not result.advice:
        return ["", "This run found no driver, so no part of the score has a name."]
    scale = max(abs(figure) for item in result.advice for figure in (item.contribution, item.gain))

    def figure(value: float) -> str:
        return difference(value if abs(value) > scale / 1000 else 0, result.in_shares)

    lines = ["The figure before each driver is how far it puts this image above or below an average one."]
    for title, of_the_shot in (("What a photographer can change", True), ("What the image is of", False)):
        items, rows = [item for item in result.advice if item.is_of_the_shot == of_the_shot], []
        for item in items:
            advice = f" {_advice(item, figure(item.gain))}." if result.better else ""
            rows.append([f"  {figure(item.contribution)}", f"{item.label}: {_standing(item)}.{advice}"])
        lines += ["", f"{title}:", *aligned(rows)] if rows else []
    (rest,) = (item["contribution"] for item in result.contributions if item["attribute"] == UNNAMED)
    return [*lines, "", f"What no name covers: {figure(rest)}", "", *_closing(result)]


def _standing(item: "Advice") -> str:
    from imgattr_dist.insights.wording import amount

    if item.value is None:
        return "not measured"
    if item.is_thing:
        return "shown" if item.value else "not shown"
    if item.percentile is None:
        return amount(item.value)
    if not 1 < item.percentile < 99:
        return f"{amount(item.value)}, among the very {'lowest' if item.percentile < 50 else 'highest'}"
    return f"{amount(item.value)}, more than in {item.percentile}% of the training images"


def _advice(item: "Advice", gain: str) -> str:
    from imgattr_dist.insights.wording import amount

    if item.is_thing:
        best = f"{'Shown' if item.best_low else 'Not shown'} does best"
    else:
        low, high = amount(item.best_low), amount(item.best_high)
        best = "The best range is " + (
            f"{low} to {high}" if low and high else f"{low} or more" if low else f"{high} or less"
        )
        best = best if low or high else "Any value does about as well"
    return f"{best}, which goes with {gain}" if item.gain else best


def _closing(result: "Explanation") -> list[str]:
    if not result.better:
        return ["For advice, name the best class with --best."]
    aim = f"more “{result.outcome}”" if result.in_shares else f"{result.better} {result.outcome}"
    return [
        f"This takes {aim} to be better; --best changes that.",
        "A gain is what went with that range in the training images. To learn whether a change brings it, test it.",
    ]


def _by_attribute(result: "Explanation") -> list[str]:
    lines = []
    for title, sign in (("Raises the score", 1), ("Lowers the score", -1)):
        items, rows = [item for item in result.contributions if item["contribution"] * sign > 0], []
        for item in items[:_LISTED_ATTRIBUTES]:
            side = "more" if item["deviations"] > 0 else "less"
            rows.append([f"  {item['contribution']:+.3g}", f"{side} {item['label']} than usual", item["attribute"]])
        if rest := [item["contribution"] for item in items[_LISTED_ATTRIBUTES:]]:
            rows.append([f"  {sum(rest):+.3g}", f"{len(rest)} smaller ones together", ""])
        lines += ["", f"{title}:", *aligned(rows)] if rows else []
    return [*lines, "", "This run has no drivers, and its names are unchecked. Train again for advice."]
