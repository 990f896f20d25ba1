"""`train`: from a table and a sheet of labels to a run folder."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from imgattr_dist.errors import InputError
from imgattr_dist.insights.analysis import Analysis, analyse
from imgattr_dist.insights.study import Arm
from imgattr_dist.learning.data.dataset import Dataset, choose_families, load_dataset
from imgattr_dist.learning.data.labels import LabelColumns, read_labels
from imgattr_dist.learning.data.phrases import Phrases, read_phrases
from imgattr_dist.learning.data.points import GRID, grid_size, read_clicks, with_clicks
from imgattr_dist.learning.fitting.candidates import Protocol
from imgattr_dist.learning.fitting.line_up import line_up
from imgattr_dist.learning.models.interest import interest_line_up
from imgattr_dist.learning.validation.cross_validation import check_learnable
from imgattr_dist.names import name_list
from imgattr_dist.progress import Progress, no_progress
from imgattr_dist.report.training import clusters_of, sentence, training_report
from imgattr_dist.runs.folder import FORMAT, RunFolder
from imgattr_dist.runs.model import TrainedModel
from imgattr_dist.runs.tables import run_files
from imgattr_dist.sheets.keys import LeftOut
from imgattr_dist.storage.objects import Location
from imgattr_dist.storage.store import Snapshot, Store

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class TrainOptions:
    """The options of `imgattr train`, under the same names. `note` is shown at the top of the report."""

    target: str
    key: str = "image"
    key_pattern: str | None = None
    group: str | None = None
    controls: str | Sequence[str] = ()
    weight: str | None = None
    families: str | Sequence[str] | None = None
    models: str | Sequence[str] | None = None
    concepts: Location | None = None
    points: Location | None = None
    classes: int = 2
    folds: int = 5
    repeats: int = 1
    seed: int = 0
    drop_outliers: bool = False
    note: str = ""

    def __post_init__(self) -> None:
        for name, least in (("classes", 2), ("folds", 2), ("repeats", 1), ("seed", 0)):
            if not least <= getattr(self, name) < 2**31:
                raise InputError(f"--{name} must be at least {least}")

        if not (self.target.strip() and self.key.strip()):
            raise InputError("--target and --key must each name a column")
        if self.points and self.concepts:
            raise InputError("--points compares models of the grid alone, so it does not go with --concepts")

    @property
    def columns(self) -> LabelColumns:
        controls = [self.controls] if isinstance(self.controls, str) else list(self.controls)
        return LabelColumns(self.target, self.key, self.key_pattern, self.group, controls, self.weight)


@dataclass(frozen=True)
class Run:
    """`metrics` is the content of metrics.json, and `headlines` the findings in sentences, most prominent first."""

    path: str
    metrics: dict[str, Any]
    headlines: list[str]
    model: TrainedModel


@dataclass(frozen=True)
class Prepared:
    """Input that has passed every check."""

    snapshot: Snapshot
    folder: RunFolder
    options: TrainOptions
    data: Dataset
    protocol: Protocol
    phrases: Phrases | None
    left_out: list[LeftOut]


def train(store: Location, labels: Location, run: Location, *, progress: Progress = no_progress, **options: Any) -> Run:
    """Learn which attributes go with a target, and save a model that predicts it. See `TrainOptions`."""
    prepared = prepare(store, labels, run, TrainOptions(**options))
    return save(prepared, analyse(prepared.data, prepared.protocol, prepared.left_out, progress))


def prepare(store: Location, labels: Location, run: Location, options: TrainOptions) -> Prepared:
    snapshot, folder = Store(store).current(), RunFolder(run)
    families = choose_families(snapshot.commit, name_list(options.families))
    if options.points:
        families = [family for family in families if family.name != GRID] + choose_families(snapshot.commit, [GRID])
    images = sorted(snapshot.read(["image"])["image"].to_pylist())
    labelled = read_labels(labels, options.columns, images, snapshot.commit.source)
    candidates = (interest_line_up if options.points else line_up)(name_list(options.models), labelled.kind)
    protocol = Protocol(
        candidates, options.classes, options.folds, options.repeats, options.seed, options.drop_outliers
    )
    phrases = read_phrases(options.concepts, snapshot.commit) if options.concepts else None
    data, left_out = load_dataset(snapshot, images, labelled, families, phrases)
    if options.points:
        clicks = read_clicks(options.points, images, grid_size(data.attributes), snapshot.commit.source)
        data, unused = with_clicks(data, clicks)
        left_out += unused
    check_learnable(data, protocol, "".join(f". {item}" for item in left_out))
    folder.check_writable()
    for item in left_out:
        log.warning("left out: %s", item)
    return Prepared(snapshot, folder, options, data, protocol, phrases, left_out)


def save(
    prepared: Prepared, analysis: Analysis, arms: Sequence[Arm] = (), extra: Mapping[str, bytes] | None = None
) -> Run:
    snapshot, options = prepared.snapshot, prepared.options
    about = {"target": options.target, "snapshot": snapshot.path}
    model = TrainedModel.of(
        analysis.data,
        analysis.evaluation.final,
        snapshot.commit,
        prepared.phrases,
        verdict=analysis.evidence.verdict,
        **about,
    )
    metrics = {"format": FORMAT} | about | analysis.metrics
    if arms:
        metrics["study"] = {arm.name: arm.metrics for arm in arms}
    report = training_report(analysis, snapshot, options.columns, options.note, arms)
    files = {**run_files(analysis), **(extra or {}), "report.html": report}
    saved = prepared.folder.save("train", model.card.model_dump(), model.parameters, metrics, files)
    _answer_phrases(prepared, analysis)
    headlines = [sentence(lead, analysis.data.kind, options.target) for lead, *_ in clusters_of(analysis.findings)]
    return Run(prepared.folder.url, saved, headlines, model)


def _answer_phrases(prepared: Prepared, analysis: Analysis) -> None:
    """Whoever asks about a phrase wants to hear of it also when it is no finding."""
    for column in prepared.phrases.columns if prepared.phrases else ():
        found = [finding for finding in analysis.findings if finding.attribute.name == column.name]
        for finding in found:
            log.info("%s (%+.3g)", sentence(finding, analysis.data.kind, prepared.options.target), finding.effect)
        if not found:
            log.info("No finding for %s.", column.label)
