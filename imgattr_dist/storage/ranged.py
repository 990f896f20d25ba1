"""An object of a bucket as a seekable file, read in few requests."""

import io
from collections.abc import Callable, Iterable

from imgattr_dist.storage.objects import Fetched, StorageError

# Enough for a part's footer, and for the whole of a small part.
_TAIL_BYTES = 2**18
# Bytes that nobody wants cost less than another request, up to this many.
_GAP_BYTES = 2**19


class RangedFile(io.RawIOBase):
    """`read_range` takes the value of an HTTP Range header."""

    def __init__(self, url: str, read_range: Callable[[str], Fetched]) -> None:
        self._url, self._read_range = url, read_range
        self._position = 0
        tail = read_range(f"bytes=-{_TAIL_BYTES}")
        self._size, self._token = tail.size, tail.token
        self._held = {tail.size - len(tail.data): tail.data}

    def fetch_ahead(self, ranges: Iterable[tuple[int, int]]) -> None:
        """Fetch (start, end) ranges that are about to be read, with neighbours in one request."""
        spans: list[tuple[int, int]] = []
        for start, end in sorted(span for span in ranges if self._from_memory(*span) is None):
            if spans and start - spans[-1][1] <= _GAP_BYTES:
                start = spans.pop()[0]
            spans.append((start, end))
        self._held |= {start: self._fetch(start, end) for start, end in spans}

    def read(self, size: int = -1) -> bytes:
        start = self._position
        end = self._size if size < 0 else min(start + size, self._size)
        data = self._from_memory(start, end) or self._fetch(start, end)
        self._position += len(data)
        return data

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._size}[whence]
        return self._position

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def _from_memory(self, start: int, end: int) -> bytes | None:
        for first, data in self._held.items():
            if first <= start and end <= first + len(data):
                return data[start - first : end - first]
        return None

    def _fetch(self, start: int, end: int) -> bytes:
        if not 0 <= start < min(end, self._size):
            return b""
        fetched = self._read_range(f"bytes={start}-{end - 1}")
        if fetched.token != self._token:
            raise StorageError(f"{self._url} was replaced while it was read")
        # A server may ignore the range.
        return fetched.data[start:end] if len(fetched.data) == self._size else fetched.data
