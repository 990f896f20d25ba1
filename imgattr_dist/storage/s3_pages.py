"""One page of a listing.

Parsing its thousand objects as XML takes botocore tens of milliseconds, which would cap a listing however many
requests ran at once. So the usual form of an object is cut out of the text first, and botocore gets what is left.
"""

import re
from datetime import datetime
from typing import Any, NamedTuple
from urllib.parse import unquote_plus

from imgattr_dist.storage.objects import Entry

_ARCHIVES = ("GLACIER", "DEEP_ARCHIVE")
_QUOTE = '(?:&quot;|&#34;|")'
# As AWS and MinIO write it, with nothing escaped in its key.
_USUAL_OBJECT = re.compile(
    rf"<Contents><Key>([^<&]+)</Key><LastModified>([^<]+)</LastModified><ETag>{_QUOTE}([\w-]+){_QUOTE}</ETag>"
    r"(?:<Checksum\w+>\w+</Checksum\w+>)*<Size>(\d+)</Size>(?:<Owner>(?:<\w+>[^<]*</\w+>)*</Owner>)?"
    r"<StorageClass>(\w+)</StorageClass></Contents>"
)


class Page(NamedTuple):
    """`token` asks for the next page, and is None on the last."""

    entries: list[Entry]
    token: str | None


def take_out_objects(response_dict: dict[str, Any], customized_response_dict: dict[str, Any], **_: Any) -> None:
    """A botocore hook. It takes all of a page's objects or none, so that they stay in order."""
    # The text between objects, and then five groups for each.
    pieces = _USUAL_OBJECT.split(response_dict["body"].decode(errors="surrogateescape"))
    rest = "".join(pieces[::6])
    if "<Contents" not in rest:
        response_dict["body"] = rest.encode(errors="surrogateescape")
        customized_response_dict["Usual"] = [pieces[group::6] for group in range(1, 6)]


def page_from(answer: dict[str, Any]) -> Page:
    """Of an answer to ListObjectsV2, with whatever `take_out_objects` took from it."""
    decode = unquote_plus if answer.get("EncodingType") == "url" else str
    entries = [
        Entry(decode(key), etag, int(size), _seconds(time), kind in _ARCHIVES)
        for key, time, etag, size, kind in zip(*answer.get("Usual", ()), strict=True)
    ]
    for item in answer.get("Contents", ()):
        is_archived = item.get("StorageClass") in _ARCHIVES and "RestoreExpiryDate" not in item.get("RestoreStatus", {})
        entries.append(
            Entry(item["Key"], item["ETag"].strip('"'), item["Size"], _seconds(item["LastModified"]), is_archived)
        )
    return Page(entries, answer["NextContinuationToken"] if answer.get("IsTruncated") else None)


def _seconds(time: str) -> float:
    return datetime.fromisoformat(time).timestamp()
