"""What the commands for unattended jobs, and for looking after a store, print."""

import json
import logging
from collections import Counter
from typing import TYPE_CHECKING, Any

from imgattr_dist.cli.extracting import show_extract
from imgattr_dist.cli.terminal import Given, Output, aligned
from imgattr_dist.cli.training import change_lines
from imgattr_dist.extraction.summary import Summary

if TYPE_CHECKING:
    from imgattr_dist.storage.upkeep import Collected
    from imgattr_dist.workflows.audit import Audit
    from imgattr_dist.workflows.doctor import Check

log = logging.getLogger(__name__)

_LISTED_ERRORS = 200


def show_job(steps: dict[str, Any], given: Given) -> Output:
    log.info("summary: %s", json.dumps(steps))
    lines = show_extract(Summary(**steps["extract"]), given).lines
    if "audit" in steps:
        lines += _audit_lines(steps["audit"])
    if "train" in steps:
        lines.append("Verdict: {verdict}, with {drivers} drivers: {path}/report.html".format(**steps["train"]))
        if (changes := steps["train"].get("changes")) is not None:
            lines += change_lines([change["sentence"] for change in changes])
    if "score" in steps:
        lines.append("Ranked {images:,} images: {path}".format(**steps["score"]))
    if "pick" in steps:
        lines.append("Picked {covers:,} covers: {path}".format(**steps["pick"]))
    return Output(steps, lines)


def show_audit(result: "Audit", given: Given) -> Output:
    found = {"path": result.path} | result.summary.model_dump()
    return Output(found, _audit_lines(found))


def _audit_lines(found: dict[str, Any]) -> list[str]:
    new = {} if found["is_first"] else found["new"]
    rows = [
        (f"  {fault}", f"{count:,}", f"{new[fault]:,} new" if new.get(fault) else "")
        for fault, count in found["faults"].items()
        if count
    ]
    return [found["headline"], *aligned(rows), *found["sentences"], f"Audit: {found['path']}/audit.html"]


def show_status(state: dict[str, Any], given: Given) -> Output:
    largest = Counter(state["categories"]).most_common(12)
    more = f", and {len(state['categories']) - len(largest):,} more" if len(state["categories"]) > len(largest) else ""
    rows = [
        ("snapshot", f"{state['snapshot']}, of {state['created']}; kept: {', '.join(map(str, state['snapshots']))}"),
        ("path", state["path"]),
        ("source", state["source"]),
        *([("manifest", state["manifest"])] if state["manifest"] else []),
        ("images", "{images:,} in {parts:,} parts; {failed:,} failed; {skipped:,} other files skipped".format(**state)),
        ("categories", ", ".join(f"{name} ({count:,})" for name, count in largest) + more),
        *((f"family {name}", version) for name, version in state["families"].items()),
        *([("staged", f"{state['staged_pieces']:,} pieces of an unfinished run")] if state["staged_pieces"] else []),
    ]
    rows += [("DAMAGED", problem) for problem in state["damaged"][:_LISTED_ERRORS]]
    remedy = [f"{state['remedy']}."] if state["damaged"] else []
    return Output(state, aligned(rows) + remedy, code=int(bool(state["damaged"])))


def show_errors(rows: list[dict[str, str]], given: Given) -> Output:
    counts = Counter(row["status"] for row in rows)
    total = ", ".join(f"{count:,} {reason}" for reason, count in counts.most_common()) or "No image failed"
    cut = " (--json lists them all)" if len(rows) > _LISTED_ERRORS else ""
    lines = aligned([list(row.values()) for row in rows[:_LISTED_ERRORS]])
    return Output({"failed": len(rows), "reasons": counts, "errors": rows}, [*lines, f"{total}{cut}."])


def show_rollback(result: dict[str, Any], given: Given) -> Output:
    return Output(result, ["Snapshot {restored} is current again, as snapshot {snapshot}: {path}".format(**result)])


def show_gc(result: "Collected", given: Given) -> Output:
    removed = f"{len(result.dropped)} snapshots, {result.files:,} files, {result.bytes / 1e6:,.1f} MB"
    verb = "Would remove" if given.get("dry_run") else "Removed"
    return Output(result, [f"{verb} {removed}. Kept: {', '.join(map(str, result.kept))}."])


def show_doctor(checks: list["Check"], given: Given) -> Output:
    ok = all(check.ok for check in checks)
    lines = aligned([("ok" if check.ok else "FAILED", check.name, check.detail) for check in checks])
    return Output({"ok": ok, "checks": checks}, lines, code=int(not ok))
