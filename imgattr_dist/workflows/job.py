"""`run`: extract, train and score as one job, from a TOML file that is checked before any work starts."""

import os
import tomllib
from dataclasses import asdict
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, PositiveInt, ValidationError, ValidationInfo

from imgattr_dist.errors import InputError, message_of
from imgattr_dist.extraction.goal import Compute
from imgattr_dist.learning.fitting.line_up import METHODS
from imgattr_dist.learning.models.interest import WEIGHTINGS
from imgattr_dist.names import choices, name_list
from imgattr_dist.progress import Progress, no_progress
from imgattr_dist.runs.folder import json_bytes
from imgattr_dist.storage.locations import normalise, read_file, writing
from imgattr_dist.storage.objects import Location
from imgattr_dist.storage.store import now
from imgattr_dist.text import text_of
from imgattr_dist.workflows.extract import extract
from imgattr_dist.workflows.operate import gc
from imgattr_dist.workflows.score import score
from imgattr_dist.workflows.train import TrainOptions, train


def _beside_the_job_file(path: str, info: ValidationInfo) -> str:
    if not path or not path.isprintable():
        raise ValueError("is empty or holds a control character; write paths with / or in 'single quotes'")
    return normalise(path if "://" in path else os.path.join(info.context or "", os.path.expanduser(path)))


Path = Annotated[str, AfterValidator(_beside_the_job_file)]
Names = str | list[str]


class _Section(BaseModel):
    """A setting that is left out keeps the command's own default. Names take `-` or `_`."""

    model_config = ConfigDict(
        extra="forbid", strict=True, populate_by_name=True, alias_generator=lambda name: name.replace("_", "-")
    )

    def given(self, *without: str) -> dict[str, Any]:
        return self.model_dump(exclude_none=True, exclude=set(without))


class ComputeSection(_Section):
    engine: str | None = None
    workers: int | None = None
    address: str | None = None


class ExtractSection(_Section):
    families: Names | None = None
    settings: dict[str, dict[str, str]] | None = None
    categories: Names | None = None
    category_depth: int | None = None
    rebuild: bool | None = None
    allow_removals: bool | None = None
    max_failures: float | None = None


class TrainSection(_Section):
    labels: Path
    run: Path
    target: str
    key: str | None = None
    key_pattern: str | None = None
    group: str | None = None
    controls: Names | None = None
    weight: str | None = None
    families: Names | None = None
    models: Names | None = None
    concepts: Path | None = None
    points: Path | None = None
    classes: int | None = None
    folds: int | None = None
    repeats: int | None = None
    seed: int | None = None
    drop_outliers: bool | None = None


class ScoreSection(_Section):
    out: Path
    run: Path | None = None
    images: Path | None = None
    best: str | None = None
    points: Path | None = None


class GcSection(_Section):
    keep: PositiveInt


class Job(_Section):
    images: Path
    store: Path
    summary: Path | None = None
    compute: ComputeSection = ComputeSection()
    extract: ExtractSection = ExtractSection()
    train: TrainSection | None = None
    score: ScoreSection | None = None
    gc: GcSection | None = None


def read_job(location: Location) -> Job:
    try:
        fields = tomllib.loads(text_of(read_file(location, 2**20)))
        job = Job.model_validate(fields, context=normalise(location).rpartition("/")[0])
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{location} is not valid TOML: {error}") from None
    except ValidationError as error:
        # Values are left out of the message: one may be a secret that does not belong here.
        problems = (f"{'.'.join(map(str, e['loc'][:2]))}: {_PLAINER.get(e['type'], e['msg'])}" for e in error.errors())
        raise InputError(f"{location}: {'; '.join(problems)}") from None
    Compute(**job.compute.given())
    if job.train:
        TrainOptions(**job.train.given("labels", "run"))
        known = dict.fromkeys([*(method.name for method in METHODS), *WEIGHTINGS])
        for name in set(name_list(job.train.models)) - set(known):
            raise InputError(f"{location}: there is no model {name!r}; {choices(name, known)}")
    if job.score and not (job.score.run or job.train):
        raise InputError(f"{location}: [score] needs a run, or a [train] section that makes one")
    return job


_PLAINER = {"extra_forbidden": "there is no such setting", "missing": "is needed"}


def run_job(job: Job, *, dry_run: bool = False, progress: Progress = no_progress) -> dict[str, Any]:
    """A summary of each step. It also goes to the job's `summary` file, with the error if a step fails."""
    summary: dict[str, Any] = {"started": now(), "ok": False}
    compute: dict[str, Any] = job.compute.given() | {"progress": progress}
    try:
        summary["extract"] = asdict(extract(job.images, job.store, dry_run=dry_run, **job.extract.given(), **compute))
        if job.train and not dry_run:
            run = train(
                job.store, job.train.labels, job.train.run, progress=progress, **job.train.given("labels", "run")
            )
            figures = {name: value for name, value in run.metrics.items() if not isinstance(value, list | dict)}
            summary["train"] = {"path": run.path} | figures
        if job.score and not dry_run and (saved := job.score.run or (job.train and job.train.run)):
            ranked = score(
                saved,
                job.score.images or job.store,
                job.score.out,
                best=job.score.best,
                points=job.score.points,
                settings=job.extract.settings,
                **compute,
            )
            summary["score"] = {"path": job.score.out, "images": len(ranked), "failed": ranked["score"].null_count}
        if job.gc:
            summary["gc"] = asdict(gc(job.store, job.gc.keep, dry_run=dry_run))
        summary["ok"] = True
    except BaseException as error:
        summary["error"] = message_of(error)
        raise
    finally:
        summary["finished"] = now()
        if job.summary and not dry_run:
            with writing(job.summary) as file:
                file.write(json_bytes(summary))
    return summary
