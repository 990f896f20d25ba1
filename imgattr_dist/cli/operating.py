"""What the commands for unattended jobs, and for looking after a store, print."""

import json
import logging
from collections import Counter
from typing import TYPE_CHECKING, Any

from imgattr_dist.cli.extracting import show_extract
from imgattr_dist.cli.terminal import Given, Output, aligned
from imgattr_dist.cli.training import change_lines
from imgattr_dist.extraction.summary import Summary
from imgattr_dist.names import counted

if TYPE_CHECKING:
    from imgattr_dist.storage.upkeep import Collected
    from imgattr_dist.workflows.audit import Audit
    from imgattr_dist.workflows.doctor import Check

log = logging.getLogger(__name__)

_LISTED_ERRORS = 200
_LISTED_CATEGORIES = 12


def show_job(steps: dict[str, Any], given: Given) -> Output:
    log.info("summary: %s", json.dumps(steps))
    lines = show_extract(Summary(**steps["extract"]), given).lines
    if "audit" in steps:
        lines += _audit_lines(steps["audit"])
    if trained := steps.get("train"):
        drivers = counted(trained["drivers"], "driver")
        lines.append(f"Verdict: {trained['verdict']}, with {drivers}: {trained['path']}/report.html")
        if (changes := trained.get("changes")) is not None:
            lines += change_lines([change["sentence"] for change in changes])
    if scored := steps.get("score"):
        lines.append(f"Ranked {counted(scored['images'], 'image')}: {scored['path']}")
    if picked := steps.get("pick"):
        lines.append(f"Picked {counted(picked['covers'], 'cover')}: {picked['path']}")
    return Output(steps, lines)


def show_audit(result: "Audit", given: Given) -> Output:
    found = result.as_json()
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
    images = f"{state['images']:,} in {counted(state['parts'], 'part')}"
    rows = [
        ("snapshot", f"{state['snapshot']}, of {state['created']}; kept: {', '.join(map(str, state['snapshots']))}"),
        ("path", state["path"]),
        ("source", state["source"]),
    ]
    if state["manifest"]:
        rows.append(("manifest", state["manifest"]))
    rows.append(("images", f"{images}; {state['failed']:,} failed; {counted(state['skipped'], 'other file')} skipped"))
    rows.append(("categories", _largest_categories(state["categories"])))
    rows += [(f"family {name}", version) for name, version in state["families"].items()]
    if state["staged_pieces"]:
        rows.append(("staged", f"{counted(state['staged_pieces'], 'piece')} of an unfinished run"))
    if not state["damaged"]:
        return Output(state, aligned(rows))
    rows += [("DAMAGED", problem) for problem in state["damaged"][:_LISTED_ERRORS]]
    return Output(state, [*aligned(rows), f"{state['remedy']}."], code=1)


def _largest_categories(images: dict[str, int]) -> str:
    largest = Counter(images).most_common(_LISTED_CATEGORIES)
    named = ", ".join(f"{name} ({count:,})" for name, count in largest)
    others = len(images) - len(largest)
    return f"{named}, and {others:,} more" if others else named


def show_errors(rows: list[dict[str, str]], given: Given) -> Output:
    counts = Counter(row["status"] for row in rows)
    total = ", ".join(f"{count:,} {reason}" for reason, count in counts.most_common()) or "No image failed"
    cut = " (--json lists them all)" if len(rows) > _LISTED_ERRORS else ""
    lines = aligned([list(row.values()) for row in rows[:_LISTED_ERRORS]])
    return Output({"failed": len(rows), "reasons": counts, "errors": rows}, [*lines, f"{total}{cut}."])


def show_rollback(result: dict[str, Any], given: Given) -> Output:
    return Output(result, ["Snapshot {restored} is current again, as snapshot {snapshot}: {path}".format(**result)])


def show_gc(result: "Collected", given: Given) -> Output:
    removed = (
        f"{counted(len(result.dropped), 'snapshot')}, {counted(result.files, 'file')}, {result.bytes / 1e6:,.1f} MB"
    )
    verb = "Would remove" if given.get("dry_run") else "Removed"
    return Output(result, [f"{verb} {removed}. Kept: {', '.join(map(str, result.kept))}."])


def show_doctor(checks: list["Check"], given: Given) -> Output:
    ok = all(check.ok for check in checks)
    lines = aligned([("ok" if check.ok else "FAILED", check.name, check.detail) for check in checks])
    return Output({"ok": ok, "checks": checks}, lines, code=int(not ok))
