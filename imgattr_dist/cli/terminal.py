"""Progress and logs on standard error: a bar on a terminal, plain lines elsewhere."""

import logging
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from imgattr_dist.progress import Progress

log = logging.getLogger(__name__)

_LINE_EVERY_SECONDS = 20

# The arguments on the command line, by their Python names.
Given = dict[str, Any]


class Output(NamedTuple):
    """What a command prints: `data` with --json, and `lines` otherwise."""

    data: object
    lines: list[str]
    code: int = 0


def printable(text: str) -> str:
    """A file name must not be able to move the cursor or forge a log line."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def aligned(rows: Sequence[Sequence[object]]) -> list[str]:
    """A line for each row, with its cells padded into columns."""
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in cells]


def duration(seconds: float) -> str:
    """As in "12 s", "3 min 5 s" and "1 h 20 min"."""
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"


@contextmanager
def reporting() -> Iterator[Progress]:
    """Send our logs to standard error within the block, and give the function that shows progress there."""
    on_terminal = sys.stderr.isatty()
    handler = _Handler()
    logger = logging.getLogger("imgattr_dist")
    handler.setFormatter(logging.Formatter("%(message)s" if on_terminal else "%(asctime)s %(levelname)s %(message)s"))
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    try:
        if on_terminal:
            with _bar() as progress:
                yield progress
        else:
            yield _Lines()
    finally:
        logger.removeHandler(handler)
        logger.propagate = True


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time: a live bar replaces standard error, to print above itself.
        print(printable(self.format(record)), file=sys.stderr, flush=True)


class _Lines:
    """Progress for a log file: a line as a stage starts and ends, and now and then in between."""

    def __init__(self) -> None:
        self._started = self._last = time.monotonic()

    def __call__(self, stage: str, done: int, total: int) -> None:
        now = time.monotonic()
        if done == 0:
            self._started = self._last = now
            log.info("%s: 0 of %d", stage, total)
        elif done == total or now - self._last >= _LINE_EVERY_SECONDS:
            self._last = now
            rate = done / (now - self._started)
            log.info(
                "%s: %d of %d, %g a second, %s left",
                stage,
                done,
                total,
                float(f"{rate:.3g}"),
                duration((total - done) / rate),
            )


@contextmanager
def _bar() -> Iterator[Progress]:
    from rich import progress as rich
    from rich.console import Console

    columns = (
        "{task.description}",
        rich.BarColumn(),
        rich.MofNCompleteColumn(),
        "{task.fields[rate]}",
        rich.TimeRemainingColumn(),
    )
    bars = rich.Progress(*columns, console=Console(stderr=True), redirect_stdout=False, speed_estimate_period=120)

    def show(stage: str, done: int, total: int) -> None:
        if done == 0:
            bars.start()
            bars.add_task(stage, total=total, rate="")
        task = bars.tasks[-1]
        bars.update(task.id, completed=done, rate=f"{done / task.elapsed:.3g}/s" if done and task.elapsed else "")

    try:
        yield show
    finally:
        if bars.tasks:
            bars.stop()
