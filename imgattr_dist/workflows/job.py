"""`run`: extract, audit, train, score and pick as one job, from a TOML file that is checked before any work starts."""

import os
import tomllib
from dataclasses import asdict
from typing import Any, NamedTuple

from imgattr_dist.errors import InputError, message_of
from imgattr_dist.learning.fitting.line_up import check_model_names
from imgattr_dist.names import choices
from imgattr_dist.options import (
    AuditOptions,
    ComputeOptions,
    ExtractOptions,
    GcOptions,
    JobOptions,
    PickOptions,
    ScoreOptions,
    TrainOptions,
)
from imgattr_dist.options.fields import Declared, Options, checked, command, public_options
from imgattr_dist.options.types import Place
from imgattr_dist.records import json_bytes
from imgattr_dist.storage.locations import normalise, read_file, writing
from imgattr_dist.storage.objects import Location
from imgattr_dist.storage.store import now
from imgattr_dist.text import text_of
from imgattr_dist.workflows.audit import audit
from imgattr_dist.workflows.extract import extract
from imgattr_dist.workflows.operate import gc
from imgattr_dist.workflows.pick import pick
from imgattr_dist.workflows.score import score
from imgattr_dist.workflows.scoring_facts import read_sheet_of
from imgattr_dist.workflows.train import Run, train

_SECTIONS = ("compute", "extract", "audit", "train", "score", "pick", "gc")
# Options that a command can do without, and a job cannot.
_NEEDED = {("score", "out"), ("pick", "out"), ("gc", "keep")}
# What the summary keeps of metrics.json, beside its plain figures.
_NESTED = ("within", "changes")


class _TopLevel(Options):
    images: Place
    store: Place
    summary: Place | None = None


class Job(NamedTuple):
    """The options of each step that a job file asks for, and where its `summary` goes."""

    summary: Location | None
    extract: ExtractOptions
    audit: AuditOptions | None
    train: TrainOptions | None
    score: ScoreOptions | None
    pick: PickOptions | None
    gc: GcOptions | None


class _JobFile:
    """A section holds the options of the command of its name. Names take `-` or `_`."""

    def __init__(self, location: Location) -> None:
        self._location = location
        try:
            content = tomllib.loads(text_of(read_file(location, 2**20)))
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"{location} is not valid TOML: {error}") from None
        self.sections = {name: content.pop(name) for name in _SECTIONS if isinstance(content.get(name), dict)}
        self.sections[""] = content

    def read(self, name: str, declaration: type[Declared], fixed: dict[str, Any], **defaults: Any) -> Declared:
        """The options in a section. The job itself sets the `fixed` ones, so the section may not."""
        prefix = f"{name}." if name else ""
        options = public_options(declaration)
        given: dict[str, Any] = {}
        problems = []
        for written, value in self.sections.get(name, {}).items():
            key = written.replace("-", "_")
            where = f"{prefix}{written}:"
            try:
                if key in given:
                    raise InputError(f"{where} is given twice")
                if key in fixed or key not in options:
                    allowed = [option for option in options if option not in fixed]
                    raise InputError(f"{where} there is no such setting; {choices(key, allowed)}")
                given[key] = None  # Wrong is not missing.
                given[key] = checked(where, options[key].field.type, value, strict=True, context=self._beside_the_file)
            except InputError as error:
                problems.append(str(error))
        values = defaults | given | fixed
        needed = [key for key, option in options.items() if option.required or (name, key) in _NEEDED]
        problems += [f"{prefix}{key}: is needed" for key in needed if key not in values]
        if problems:
            raise InputError(f"{self._location}: {'; '.join(problems)}")
        return declaration(**values)

    def _beside_the_file(self, path: str) -> str:
        if not path or not path.isprintable():
            raise ValueError("is empty or holds a control character; write paths with / or in 'single quotes'")
        folder = normalise(self._location).rpartition("/")[0]
        return normalise(path if "://" in path else os.path.join(folder, os.path.expanduser(path)))


def read_job(location: Location, *, dry_run: bool = False) -> Job:
    """Check a whole job file, and give each step's options."""
    file = _JobFile(location)
    top = file.read("", _TopLevel, {})
    compute = vars(file.read("compute", ComputeOptions, {}))
    places = {"images": top.images, "store": top.store}
    extracting = file.read("extract", ExtractOptions, places | compute | {"dry_run": dry_run})
    auditing = training = tidying = None
    if "audit" in file.sections:
        auditing = file.read("audit", AuditOptions, {"store": top.store})
    # What the audit calls a fault is one for the scores and covers too.
    thresholds = auditing.thresholds if auditing else {}
    if "train" in file.sections:
        training = file.read("train", TrainOptions, {"store": top.store}, thresholds=thresholds)
        check_model_names(training.models)

    def applying(name: str, declaration: type[Declared]) -> Declared | None:
        """The options of a step that applies a run, if the file has that step."""
        if name not in file.sections:
            return None
        if "run" not in file.sections[name] and not training:
            raise InputError(f"{location}: [{name}] needs a run, or a [train] section that makes one")
        fixed = compute | {"settings": extracting.settings}
        # The run that this job trains already has its thresholds.
        inherited = thresholds if "run" in file.sections[name] else {}
        return file.read(
            name, declaration, fixed, images=top.store, run=training and training.run, thresholds=inherited
        )

    scoring, picking = applying("score", ScoreOptions), applying("pick", PickOptions)
    if "gc" in file.sections:
        tidying = file.read("gc", GcOptions, {"store": top.store, "dry_run": dry_run})
    return Job(top.summary, extracting, auditing, training, scoring, picking, tidying)


@command(JobOptions)
def run_job(options: JobOptions) -> dict[str, Any]:
    """Run a job file, and give what each step did. That also goes to its `summary` file, with any error."""
    job = read_job(options.job, dry_run=options.dry_run)
    reports: dict[str, Any] = {"progress": options.progress}
    steps: dict[str, Any] = {"started": now(), "ok": False}
    try:
        steps["extract"] = asdict(extract(**vars(job.extract) | reports))
        if job.audit and not options.dry_run:
            steps["audit"] = audit(**vars(job.audit) | reports).as_json()
        if job.train and not options.dry_run:
            _check_later_sheets(job, job.train.run)
            steps["train"] = _brief_metrics(train(**vars(job.train) | reports))
        if job.score and not options.dry_run:
            ranked = score(**vars(job.score) | reports)
            steps["score"] = {"path": job.score.out, "images": len(ranked), "failed": ranked["score"].null_count}
        if job.pick and not options.dry_run:
            ranks = pick(**vars(job.pick) | reports)["rank"]
            steps["pick"] = {"path": job.pick.out, "covers": ranks.to_pylist().count(1), "failed": ranks.null_count}
        if job.gc:
            steps["gc"] = asdict(gc(**vars(job.gc)))
        steps["ok"] = True
    except BaseException as error:
        steps["error"] = message_of(error)
        raise
    finally:
        steps["finished"] = now()
        if job.summary and not options.dry_run:
            with writing(job.summary) as file:
                file.write(json_bytes(steps))
    return steps


def _check_later_sheets(job: Job, run: Location) -> None:
    """Training is long, so a sheet that would stop `score` or `pick` after it is refused before it."""
    scores = job.score.out if job.score else None
    for step, sets in ((job.score, None), (job.pick, job.pick.within if job.pick else None)):
        if step is None or step.sheet is None:
            continue
        is_yet_to_be_written = step.sheet == scores or str(step.sheet).startswith(f"{run}/")
        if not is_yet_to_be_written:
            read_sheet_of(step, sets)


def _brief_metrics(run: Run) -> dict[str, Any]:
    figures = {name: value for name, value in run.metrics.items() if not isinstance(value, list | dict)}
    nested = {name: run.metrics[name] for name in _NESTED if name in run.metrics}
    return {"path": run.path} | figures | nested
