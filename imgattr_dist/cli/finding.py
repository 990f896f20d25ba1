"""The commands that find images: like an example, or for a user."""

import argparse
from dataclasses import asdict
from typing import TYPE_CHECKING

from imgattr_dist.cli.command import Arguments, Commands, Output, add_settings_option
from imgattr_dist.cli.terminal import aligned
from imgattr_dist.progress import Progress

if TYPE_CHECKING:
    from imgattr_dist.workflows.recommend import Recommendation

_SHOWN = ("ndcg@10", "recall@10", "ndcg@50", "recall@50")


def register(commands: Commands) -> None:
    parser = commands.add("similar", "find images like an image, its clicked parts or a phrase", _similar, "STORE")
    add = parser.add_argument
    # With nargs="?", argparse would refuse an IMAGE that follows an option.
    add("image", metavar="[IMAGE]", help="an image of the store, a file or an s3:// URL").required = False
    add("--at", action="append", type=_point, metavar="X,Y", help="a click, in fractions from the top left; up to 5")
    add("--whole", action="store_true", help="match the clicked parts with whole images, not with their best cell")
    add("--text", metavar="PHRASE", help="search by phrase instead")
    add("--by", metavar="NAME", help="embedding, grid or attributes (default: the first that the store has)")
    add("--top", type=int, metavar="N", help="default: 10")
    add("--page", metavar="FILE", help="also write the results as an HTML page of thumbnails")
    add_settings_option(parser)

    group = commands.group("recommend", "learn from purchases, and list images for each user")
    add = group.add(
        "fit", "compare recommenders on purchases, and save DCFA", _fit, "STORE", "EVENTS", "RUN"
    ).add_argument
    add("--split", metavar="KIND", help="test on the latest purchases (time, the default), random ones, or new items")
    add("--interval", metavar="KIND", help="week, month, year or season (default: the best on validation data)")
    add("--families", metavar="A,B", help="learn from these only")
    add("--user-column", metavar="COLUMN", help="default: user")
    add("--key", metavar="COLUMN", help="the column that names the image (default: image)")
    add("--time-column", metavar="COLUMN", help="default: timestamp, if there is one")
    add("--seed", type=int, metavar="N", help="default: 0")

    add = group.add("top", "list the best images for one user or for all", _top, "RUN").add_argument
    add("--user", metavar="U", help="default: every user")
    add("--at", metavar="DATE", help="default: the time of the last purchase")
    add("--top", type=int, metavar="N", help="default: 10")
    add("--new", action="store_true", help="only images that nobody has bought")
    add("--store", metavar="STORE", help="choose among the images that this store holds now")
    add("--out", metavar="FILE", help="write the lists as CSV")


def _point(text: str) -> tuple[float, float]:
    try:
        x, y = map(float, text.split(","))
    except ValueError:
        raise argparse.ArgumentTypeError(f"give X,Y such as 0.5,0.25, not {text!r}") from None
    return x, y


def _similar(arguments: Arguments, progress: Progress) -> Output:
    from imgattr_dist.workflows.similar import similar

    found = similar(**arguments)
    lines = aligned([(f"{match.score:.4f}", match.image) for match in found.results])
    page = [f"Page: {arguments['page']}"] if "page" in arguments else []
    return Output(asdict(found), [*lines, f"Searched {found.searched:,} images by {found.by}.", *page])


def _fit(arguments: Arguments, progress: Progress) -> Output:
    from imgattr_dist.workflows.recommend import fit_recommender

    run = fit_recommender(**arguments, progress=progress)
    size = "{events:,} purchases by {users:,} users, of {items:,} images. Split: {split}, with {test_events:,} to test."
    table = [[model["name"], *(f"{model[measure]:.3f}" for measure in _SHOWN)] for model in run.metrics["models"]]
    lines = [size.format(**run.metrics), "", *aligned([["model", *_SHOWN], *table]), "", *run.headlines]
    return Output({"path": run.path} | run.metrics, [*lines, f"Report: {run.path}/report.html"])


def _top(arguments: Arguments, progress: Progress) -> Output:
    from imgattr_dist.workflows.recommend import LIST_COLUMNS, list_rows, recommend

    found = recommend(**arguments)
    results = [dict(zip(LIST_COLUMNS, row, strict=True)) for row in list_rows(found)]
    users = [{"user": one.user, "known": one.known, "leanings": list(map(vars, one.leanings))} for one in found]
    if "out" in arguments:
        lines = [f"Wrote {len(results):,} rows to {arguments['out']}"]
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
