"""What the commands that find images print."""

from typing import TYPE_CHECKING

from imgattr_dist.cli.terminal import Given, Output, aligned
from imgattr_dist.names import counted

if TYPE_CHECKING:
    from imgattr_dist.workflows.recommend import Recommendation, RecommendRun
    from imgattr_dist.workflows.similar import Found

_SHOWN_METRICS = ("ndcg@10", "recall@10", "ndcg@50", "recall@50")


def show_similar(found: "Found", given: Given) -> Output:
    lines = aligned([(f"{match.score:.4f}", match.image) for match in found.results])
    page = [f"Page: {given['page']}"] if "page" in given else []
    caveat = " These are the nearest, even if none shows it." if found.by == "text" else ""
    return Output(found, [*lines, f"Searched {counted(found.searched, 'image')} by {found.by}.{caveat}", *page])


def show_fit(run: "RecommendRun", given: Given) -> Output:
    summary = run.summary
    size = f"{summary.events:,} purchases by {counted(summary.users, 'user')}, of {counted(summary.items, 'image')}."
    split = f"Split: {summary.split}, with {summary.test_events:,} to test."
    table = [[model.name, *(f"{model.metrics[name]:.3f}" for name in _SHOWN_METRICS)] for model in summary.models]
    lines = [f"{size} {split}", "", *aligned([["model", *_SHOWN_METRICS], *table]), "", *run.headlines]
    return Output({"path": run.path} | run.metrics, [*lines, f"Report: {run.path}/report.html"])


def show_top(found: list["Recommendation"], given: Given) -> Output:
    results = [row._asdict() for one in found for row in one.rows]
    users = [{"user": one.user, "known": one.known, "leanings": one.leanings} for one in found]
    if "out" in given:
        lines = [f"Wrote {counted(len(results), 'row')} to {given['out']}"]
    else:
        lines = [line for one in found for line in ("", *_list_lines(one))][1:]
    return Output({"results": results, "users": users}, lines)


def _list_lines(one: "Recommendation") -> list[str]:
    rows = [(f"  {choice.score:.4g}", choice.image, "never bought" if choice.new else "") for choice in one.choices]
    if not one.known:
        return [f"User {one.user} has no purchases. The most popular images, with their buyers:", *aligned(rows)]
    lines = [f"For user {one.user}:", *(aligned(rows) or ["  nothing: this user has every image"])]
    leanings = [
        (f"  {leaning.lean:+.2f}", leaning, leaning.attribute, "" if leaning.clear else "could be chance")
        for leaning in one.leanings
    ]
    if leanings:
        lines += ["Leans to:", *aligned(leanings)]
    return lines
