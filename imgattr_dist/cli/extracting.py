"""What the commands that make and read the table print."""

from typing import Any

from imgattr_dist.cli.terminal import Given, Output, aligned, duration
from imgattr_dist.extraction.summary import Summary
from imgattr_dist.names import counted


def show_extract(summary: Summary, given: Given) -> Output:
    moved = [f"Images in another category than before: {summary.moved:,}"] if summary.moved else []
    if summary.dry_run:
        work = f"would read {summary.measured:,}, reuse {summary.reused:,} and remove {summary.removed:,}"
        time = duration(summary.estimated_seconds or 0)
        families = [f"  {name}: {counted(count, 'image')}" for name, count in summary.families.items() if count]
        return Output(summary, [f"Dry run. {summary.listed:,} listed: {work}, in about {time}.", *families, *moved])
    counts = ", ".join(f"{count:,} {name}" for name, count in summary.counts.items())
    state = f"Snapshot {summary.snapshot}" if summary.committed else "Nothing changed"
    hint = ["`imgattr errors STORE` says why images failed."] if summary.failed else []
    return Output(summary, [f"{counts}, in {duration(summary.seconds)}.", *moved, f"{state}: {summary.path}", *hint])


def show_export(rows: int, given: Given) -> Output:
    return Output({"rows": rows, "path": given["out"]}, [f"Wrote {counted(rows, 'row')} to {given['out']}"])


def show_attributes(families: list[dict[str, Any]], given: Given) -> Output:
    lines = []
    for family in families:
        about = counted(len(family["columns"]), "column") + (", default" if family["default"] else "")
        rows = [(f"  {column['name']}", f"{column['description']} [{column['unit']}]") for column in family["columns"]]
        lines += [f"{family['name']} ({about}): {family['description']}", *aligned(rows), ""]
    return Output({"families": families}, lines[:-1])
