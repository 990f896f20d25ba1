"""The commands for running jobs unattended, and for looking after a store."""

import json
import logging
from collections import Counter
from dataclasses import asdict

from imgattr_dist.cli.command import Arguments, Commands, Output
from imgattr_dist.cli.extracting import extract_lines
from imgattr_dist.cli.terminal import aligned
from imgattr_dist.progress import Progress

log = logging.getLogger(__name__)

_LISTED_ERRORS = 200


def register(commands: Commands) -> None:
    parser = commands.add("run", "extract, train and score from a TOML job file", _run, "JOB")
    parser.add_argument("--dry-run", action="store_true", help="check the file and show the extraction's work")

    commands.add("status", "describe a store's current snapshot", _status, "STORE")
    commands.add("errors", "list the images that could not be read, and why", _errors, "STORE")
    parser = commands.add("rollback", "make the previous snapshot current again", _rollback, "STORE")
    parser.add_argument("--to", type=int, metavar="N", help="this snapshot instead")
    parser = commands.add("gc", "remove old snapshots and leftovers", _gc, "STORE")
    parser.add_argument("--keep", type=int, metavar="N", help="snapshots to keep (default: 3)")
    parser.add_argument("--dry-run", action="store_true", help="count, and remove nothing")

    parser = commands.add("doctor", "check this machine, and access to some locations", _doctor)
    parser.add_argument("locations", nargs="*", metavar="LOCATION")
    parser.add_argument("--families", metavar="A,B", help="try these, fetching their models (default: pixel)")


def _run(arguments: Arguments, progress: Progress) -> Output:
    from imgattr_dist.workflows.job import read_job, run_job

    summary = run_job(read_job(arguments.pop("job")), **arguments, progress=progress)
    log.info("summary: %s", json.dumps(summary))
    lines = extract_lines(summary["extract"])
    if "train" in summary:
        lines.append("Verdict: {verdict}, with {findings} findings: {path}/report.html".format(**summary["train"]))
    if "score" in summary:
        lines.append("Ranked {images:,} images: {path}".format(**summary["score"]))
    return Output(summary, lines)


def _status(arguments: Arguments, progress: Progress) -> Output:
    from imgattr_dist.workflows.operate import status

    state = status(**arguments)
    largest = Counter(state["categories"]).most_common(12)
    more = f", and {len(state['categories']) - len(largest):,} more" if len(state["categories"]) > len(largest) else ""
    rows = [
        ("snapshot", f"{state['snapshot']}, of {state['created']}; kept: {', '.join(map(str, state['snapshots']))}"),
        ("path", state["path"]),
        ("source", state["source"]),
        ("images", "{images:,} in {parts:,} parts; {failed:,} failed; {skipped:,} other files skipped".format(**state)),
        ("categories", ", ".join(f"{name} ({count:,})" for name, count in largest) + more),
        *((f"family {name}", version) for name, version in state["families"].items()),
        *([("staged", f"{state['staged_pieces']:,} pieces of an unfinished run")] if state["staged_pieces"] else []),
    ]
    rows += [("DAMAGED", problem) for problem in state["damaged"][:_LISTED_ERRORS]]
    remedy = [f"{state['remedy']}."] if state["damaged"] else []
    return Output(state, aligned(rows) + remedy, code=int(bool(state["damaged"])))


def _errors(arguments: Arguments, progress: Progress) -> Output:
    from imgattr_dist.workflows.operate import errors

    rows = errors(**arguments)
    counts = Counter(row["status"] for row in rows)
    total = ", ".join(f"{count:,} {reason}" for reason, count in counts.most_common()) or "No image failed"
    cut = " (--json lists them all)" if len(rows) > _LISTED_ERRORS else ""
    lines = aligned([list(row.values()) for row in rows[:_LISTED_ERRORS]])
    return Output({"failed": len(rows), "reasons": counts, "errors": rows}, [*lines, f"{total}{cut}."])


def _rollback(arguments: Arguments, progress: Progress) -> Output:
    from imgattr_dist.workflows.operate import rollback

    result = rollback(**arguments)
    return Output(result, ["Snapshot {restored} is current again, as snapshot {snapshot}: {path}".format(**result)])


def _gc(arguments: Arguments, progress: Progress) -> Output:
    from imgattr_dist.workflows.operate import gc

    result = gc(**arguments)
    removed = f"{len(result.dropped)} snapshots, {result.files:,} files, {result.bytes / 1e6:,.1f} MB"
    verb = "Would remove" if arguments.get("dry_run") else "Removed"
    return Output(asdict(result), [f"{verb} {removed}. Kept: {', '.join(map(str, result.kept))}."])


def _doctor(arguments: Arguments, progress: Progress) -> Output:
    from imgattr_dist.workflows.doctor import doctor

    checks = doctor(**arguments)
    ok = all(check.ok for check in checks)
    lines = aligned([("ok" if check.ok else "FAILED", check.name, check.detail) for check in checks])
    return Output({"ok": ok, "checks": [asdict(check) for check in checks]}, lines, code=int(not ok))
