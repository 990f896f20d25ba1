"""`audit`: the broken photos and the duplicates of a store."""

import logging
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from imgattr_dist.auditing.catalogue import audit_table
from imgattr_dist.auditing.summary import AuditSummary, new_faults, summarise
from imgattr_dist.options import AuditOptions
from imgattr_dist.options.fields import command
from imgattr_dist.report.audit import audit_page
from imgattr_dist.sheets.writer import table_csv_bytes
from imgattr_dist.storage.locations import connect, writing
from imgattr_dist.storage.objects import Objects
from imgattr_dist.storage.parts import DamagedPart, read_part
from imgattr_dist.storage.store import Store

log = logging.getLogger(__name__)

# The next audit reads this, and not the CSV, which people sort, edit and save again.
_RECORD = "audit.parquet"
_ROWS_AT_ONCE = 2**16


@dataclass(frozen=True)
class Audit:
    """`path` is the folder that was written, and `table` has the rows of its `audit.csv`."""

    path: str
    summary: AuditSummary
    table: pa.Table

    def as_json(self) -> dict[str, Any]:
        """What `audit --json` prints, and a job's summary holds."""
        return {"path": self.path} | self.summary.model_dump()


@command(AuditOptions)
def audit(options: AuditOptions) -> Audit:
    """Find the faults and duplicates among a store's images, and write `audit.csv` and `audit.html` into `out`.

    >>> audit("store", "audit").summary.faults["blurred"]
    12
    """
    snapshot = Store(options.store).current().of_categories(options.categories)
    folder = connect(options.out)
    last = _last_audit(folder)
    catalogue = audit_table(snapshot, options.thresholds, options.progress)
    new = new_faults(catalogue, last)
    summary = summarise(catalogue, new, snapshot, is_first=last is None)
    table = catalogue.table(new)
    for caution in summary.cautions:
        log.warning("%s", caution)

    folder.write("audit.html", audit_page(catalogue, summary, new, snapshot))
    with writing(f"{folder.url}/audit.csv") as file:
        for start in range(0, len(table), _ROWS_AT_ONCE):
            file.write(table_csv_bytes(table.slice(start, _ROWS_AT_ONCE), header=not start))
    # Last, so that faults stay new until an audit has told of them.
    with writing(f"{folder.url}/{_RECORD}") as file:
        pq.write_table(table, file)
    return Audit(folder.url, summary, table)


def _last_audit(folder: Objects) -> pa.Table | None:
    try:
        return read_part(folder, _RECORD, ["image", "faults"])
    except FileNotFoundError:
        return None
    except DamagedPart as error:
        log.warning("%s, so every fault counts as new", error)
        return None
