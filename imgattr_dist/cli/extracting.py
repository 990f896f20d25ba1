"""The commands that make and read the table, and the demo."""

from dataclasses import asdict
from typing import Any

from imgattr_dist.cli.command import Arguments, Commands, Output, add_engine_options, add_settings_option
from imgattr_dist.cli.terminal import aligned, duration
from imgattr_dist.cli.training import run_lines
from imgattr_dist.progress import Progress


def register(commands: Commands) -> None:
    commands.add("demo", "run the whole job on synthetic images", _demo, "OUT")

    parser = commands.add("extract", "measure new and changed images into a table", _extract, "IMAGES", "STORE")
    parser.add_argument("--families", metavar="A,B", help="what to bring up to date; 'pixel' needs no model")
    parser.add_argument(
        "--category", dest="categories", action="append", metavar="NAME", help="touch only this category"
    )
    parser.add_argument("--rebuild", action="store_true", help="measure again even what has not changed")
    parser.add_argument("--dry-run", action="store_true", help="show the work and its time, and write nothing")
    parser.add_argument("--category-depth", type=int, metavar="N", help="how many folders make a category (default: 1)")
    parser.add_argument(
        "--allow-removals", action="store_true", help="accept other IMAGES, or the loss of most of them"
    )
    parser.add_argument("--max-failures", type=float, metavar="SHARE", help="of the images read (default: 0.1)")
    add_settings_option(parser)
    add_engine_options(parser)

    parser = commands.add("export", "write the table as one .parquet or .csv file", _export, "STORE", "OUT")
    parser.add_argument("--concepts", metavar="FILE", help="add a column for each phrase in FILE, one a line")

    parser = commands.add("attributes", "list the attributes and what they mean", _attributes)
    parser.add_argument("--families", metavar="A,B", help="only these")


def _demo(arguments: Arguments, progress: Progress) -> Output:
    from imgattr_dist.workflows.demo import NOTE, PLANTED, demo

    result = demo(**arguments, progress=progress)
    planted = [
        f"  {edit} ({PLANTED[edit]}): {'found' if found else 'NOT found'}" for edit, found in result.recovered.items()
    ]
    data = {"path": result.run.path, "synthetic": True, "recovered": result.recovered} | result.run.metrics
    return Output(data, [NOTE, "", *run_lines(result.run), "", "Planted effects:", *planted])


def _extract(arguments: Arguments, progress: Progress) -> Output:
    from imgattr_dist.workflows.extract import extract

    summary = asdict(extract(**arguments, progress=progress))
    return Output(summary, extract_lines(summary))


def extract_lines(summary: dict[str, Any]) -> list[str]:
    if summary["dry_run"]:
        work = "{listed:,} listed: would read {measured:,}, reuse {reused:,} and remove {removed:,}".format(**summary)
        families = [f"  {name}: {count:,} images" for name, count in summary["families"].items() if count]
        return [f"Dry run. {work}, in about {duration(summary['estimated_seconds'])}.", *families]
    counts = ", ".join(
        f"{summary[name]:,} {name}" for name in ("listed", "measured", "reused", "removed", "failed", "skipped")
    )
    state = f"Snapshot {summary['snapshot']}" if summary["committed"] else "Nothing changed"
    hint = ["`imgattr errors STORE` says why images failed."] if summary["failed"] else []
    return [f"{counts}, in {duration(summary['seconds'])}.", f"{state}: {summary['path']}", *hint]


def _export(arguments: Arguments, progress: Progress) -> Output:
    from imgattr_dist.workflows.table import export

    rows = export(**arguments)
    return Output({"rows": rows, "path": arguments["out"]}, [f"Wrote {rows:,} rows to {arguments['out']}"])


def _attributes(arguments: Arguments, progress: Progress) -> Output:
    from imgattr_dist.workflows.catalogue import catalogue

    families, lines = catalogue(**arguments), []
    for family in families:
        about = f"{len(family['columns'])} columns{', default' if family['default'] else ''}"
        rows = [(f"  {column['name']}", f"{column['description']} [{column['unit']}]") for column in family["columns"]]
        lines += [f"{family['name']} ({about}): {family['description']}", *aligned(rows), ""]
    return Output({"families": families}, lines[:-1])
