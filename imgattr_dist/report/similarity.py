"""The page of a search: the query, and its matches as thumbnails."""

from collections.abc import Sequence

from imgattr_dist.options.types import Point
from imgattr_dist.report.page import render
from imgattr_dist.report.thumbnails import load_thumbnails
from imgattr_dist.search.matches import Match
from imgattr_dist.storage.store import Snapshot

# Beyond this many, thumbnails would make the page too heavy to send.
_PICTURED = 500


def matches_page(
    snapshot: Snapshot, matches: Sequence[Match], by: str, query: str, url: str | None, clicks: Sequence[Point]
) -> bytes:
    """`query` is a phrase or an image's name, and `url` where that image lies."""
    folder, _, name = (url or "").rpartition("/")
    picture = load_thumbnails(folder or "/", [name]).get(name) if url else None
    thumbnails = load_thumbnails(snapshot.commit.source, [match.image for match in matches[:_PICTURED]])
    context = {"matches": matches, "by": by, "query": query, "picture": picture, "clicks": clicks}
    return render("similarity.html", snapshot=snapshot, thumbnails=thumbnails, **context)
