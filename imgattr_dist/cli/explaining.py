"""What `explain` prints."""

from typing import TYPE_CHECKING

from imgattr_dist.cli.terminal import Given, Output, aligned

if TYPE_CHECKING:
    from imgattr_dist.runs.advice import Advice
    from imgattr_dist.runs.explanation import Explanation

_LISTED_ATTRIBUTES = 8


def show_explain(result: "Explanation", given: Given) -> Output:
    lines = [_opening(result)]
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
    lines = []
    for title, of_the_shot in (("What a photographer can change", True), ("What the image is of", False)):
        if items := [item for item in result.advice if item.is_of_the_shot == of_the_shot]:
            rows = [[f"  {difference(i.contribution, result.in_shares)}", _said(i, result)] for i in items]
            lines += ["", f"{title}:", *aligned(rows)]
    (rest,) = (item["contribution"] for item in result.contributions if item["attribute"] == UNNAMED)
    lines += ["", f"What no name covers: {difference(rest, result.in_shares)}", ""]
    lines.append("Each figure is how far that puts this image above or below an average one.")
    if not result.is_best:
        return [*lines, "For advice, name the best class with --best."]
    return [*lines, "A gain is what went with it in the training images. To learn whether a change brings it, test it."]


def _said(item: "Advice", result: "Explanation") -> str:
    """Where the image stands and, if it is known what is better, what does best."""
    from imgattr_dist.insights.wording import amount, difference

    gain = f"goes with {difference(item.gain, result.in_shares)}"
    if item.is_thing:
        standing = f"{item.label}: {'shown' if item.value else 'not shown'}"
        advice = f"{'Leaving it out' if item.value else 'Showing it'} {gain}" if item.gain else "That does best"
    else:
        standing = f"{item.label}: {amount(item.value)}"
        standing += "" if item.percentile is None else f", more than in {item.percentile}% of the training images"
        low, high = amount(item.best_low), amount(item.best_high)
        best = f"{low} to {high}" if low and high else f"{low} or more" if low else f"{high} or less"
        advice = f"The best range is {best}" + (f", which {gain}" if item.gain else "")
    return f"{standing}. {advice}." if result.is_best else f"{standing}."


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
