"""The page of a search: the query, and its matches as thumbnails."""

from collections.abc import Sequence

from imgattr_dist.learning.similarity.likeness import Point
from imgattr_dist.learning.similarity.search import Match
from imgattr_dist.report.page import render
from imgattr_dist.report.thumbnails import _thumbnail, load_thumbnails
from imgattr_dist.storage.store import Snapshot

# Beyond this many, thumbnails would make the page too heavy to send.
_PICTURED = 500


def matches_page(
    snapshot: Snapshot, matches: Sequence[Match], by: str, query: str, data: bytes | None, clicks: Sequence[Point]
) -> bytes:
    """`query` is a phrase, an image of the table, or the name of the file whose bytes are `data`."""
    stored = by != "text" and data is None
    thumbnails = load_thumbnails(
        snapshot.commit.source, [match.image for match in matches[:_PICTURED]] + [query] * stored
    )
    picture = _thumbnail(data) if data else thumbnails.get(query) if stored else None
    context = {"matches": matches, "by": by, "query": query, "picture": picture, "clicks": clicks}
    return render("similarity.html", snapshot=snapshot, thumbnails=thumbnails, **context)
