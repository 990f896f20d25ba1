"""What the commands that find images print."""

from typing import TYPE_CHECKING

from imgattr_dist.cli.terminal import Given, Output, aligned

if TYPE_CHECKING:
    from imgattr_dist.workflows.recommend import Recommendation, RecommendRun
    from imgattr_dist.workflows.similar import Found

_SHOWN = ("ndcg@10", "recall@10", "ndcg@50", "recall@50")


def show_similar(found: "Found", given: Given) -> Output:
    lines = aligned([(f"{match.score:.4f}", match.image) for match in found.results])
    page = [f"Page: {given['page']}"] if "page" in given else []
    return Output(found, [*lines, f"Searched {found.searched:,} images by {found.by}.", *page])


def show_fit(run: "RecommendRun", given: Given) -> Output:
    size = "{events:,} purchases by {users:,} users, of {items:,} images. Split: {split}, with {test_events:,} to test."
    table = [[model.name, *(f"{model.metrics[name]:.3f}" for name in _SHOWN)] for model in run.summary.models]
    lines = [size.format(**run.metrics), "", *aligned([["model", *_SHOWN], *table]), "", *run.headlines]
    return Output({"path": run.path} | run.metrics, [*lines, f"Report: {run.path}/report.html"])


def show_top(found: list["Recommendation"], given: Given) -> Output:
    results = [row._asdict() for one in found for row in one.rows]
    users = [{"user": one.user, "known": one.known, "leanings": one.leanings} for one in found]
    if "out" in given:
        lines = [f"Wrote {len(results):,} rows to {given['out']}"]
    else:
        lines = [line for one in found for line in ("", *_list_lines(one))][1:]
    return Output({"results": results, "users": users}, lines)


def _list_lines(one: "Recommendation") -> list[str]:
    rows = [(f"  {choice.score:.4g}", choice.image, "never bought" if choice.new else "") for choice in one.choices]
    if not one.known:
        return [f"User {one.user} has no purchases. The most popular images, with their buyers:", *aligned(rows)]
    leans = [(f"  {x.lean:+.2f}", x, x.attribute, "" if x.clear else "could be chance") for x in one.leanings]
    nothing = ["  nothing: this user has every image"]
    return [f"For user {one.user}:", *(aligned(rows) or nothing), *(["Leans to:", *aligned(leans)] if leans else [])]
