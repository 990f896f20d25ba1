"""The page of a search: the query, and its matches as pictures."""

from collections.abc import Sequence

from imgattr_dist.insights.wording import places
from imgattr_dist.options.types import Point
from imgattr_dist.report.page import Card, render
from imgattr_dist.report.thumbnails import data_url, thumbnail_of
from imgattr_dist.search.matches import Match
from imgattr_dist.storage.objects import Access, Source
from imgattr_dist.storage.sampling import read_images
from imgattr_dist.storage.store import Snapshot

# Beyond this many, pictures would make the page too heavy to send.
_PICTURED = 500


def matches_page(
    snapshot: Snapshot, matches: Sequence[Match], by: str, query: str, file: str | None, clicks: Sequence[Point]
) -> bytes:
    """`query` is a phrase or an image's name. `file` is where that image lies, unless its stored values were used."""
    cards = []
    for rank, match in enumerate(matches, 1):
        score = places(match.score, 3)
        cards.append(Card(match.image, f"{rank}. Score {score}", [("Rank", str(rank)), ("Score", score)]))
    return render(
        "similarity.html",
        snapshot,
        cards=cards[:_PICTURED],
        unpictured=cards[_PICTURED:],
        by=by,
        query=Card(query),
        is_stored=by != "text" and file is None,
        query_url=_picture(file, snapshot.commit.access_to(file)) if file else None,
        clicks=clicks,
    )


def _picture(file: str, access: Access) -> str | None:
    folder, _, name = file.rpartition("/")
    jpeg = thumbnail_of(dict(read_images(Source(folder or "/", access), [name])).get(name, b""))
    return data_url(jpeg, "image/jpeg") if jpeg else None
