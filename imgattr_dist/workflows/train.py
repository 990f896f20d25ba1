"""`train`: from a table and a sheet of labels to a run folder."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

from imgattr_dist.insights.analysis import Analysis, analyse
from imgattr_dist.insights.driver_record import Driver
from imgattr_dist.insights.findings import Finding
from imgattr_dist.insights.results import results_of, sentences_of
from imgattr_dist.insights.study import Arm
from imgattr_dist.learning.data.attributes import CUSTOM
from imgattr_dist.learning.data.dataset import Dataset
from imgattr_dist.learning.data.loading import load_dataset
from imgattr_dist.learning.fitting.line_up import check_model_names, line_up_for
from imgattr_dist.options import TrainOptions
from imgattr_dist.options.fields import command
from imgattr_dist.report.training import training_files
from imgattr_dist.runs.folder import Json, RunFolder
from imgattr_dist.runs.model import Model
from imgattr_dist.runs.summary import RunSummary, summarise
from imgattr_dist.runs.tables import run_tables
from imgattr_dist.sheets.sheet import warn_of
from imgattr_dist.storage.store import Snapshot, Store

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Run:
    """`metrics` is the content of metrics.json, and `summary` the same with types.

    `headlines` has a sentence for each of the `drivers`, in their order. `findings` is the long list.
    """

    path: str
    metrics: Json
    headlines: list[str]
    model: Model
    summary: RunSummary
    findings: list[Finding]
    drivers: list[Driver]


@command(TrainOptions)
def train(options: TrainOptions) -> Run:
    """Learn which attributes go with a target, and save drivers, a report and a model in the folder `run`.

    `labels` is a file, or a pandas or Arrow table, with a column that names each image of `store`.

    >>> train("store", "ratings.csv", "run", target="rating", group="product").headlines[0]
    'Images with more brightness average 0.52 higher rating (4.61 against 4.09).'
    """
    snapshot, data = prepare(options)
    return save(analyse(data, options), snapshot)


def prepare(options: TrainOptions) -> tuple[Snapshot, Dataset]:
    """The parts with labelled rows, and those rows, once everything that could refuse the job has been checked."""
    check_model_names(options.models)
    snapshot = Store(options.store).current()
    folder = RunFolder(options.run)
    snapshot, data = load_dataset(snapshot, options)
    line_up_for(data, options)
    folder.check_writable()
    warn_of(data.left_out)
    return snapshot, data


def save(analysis: Analysis, snapshot: Snapshot, arms: Sequence[Arm] = ()) -> Run:
    """Write the run folder. A study has `arms`, the last of which is the `analysis`."""
    folder = RunFolder(analysis.options.run)
    model = Model.of(analysis, snapshot)
    summary = summarise(analysis, snapshot.path, arms)
    files = run_tables(analysis, summary) | training_files(analysis, summary, snapshot, arms)
    metrics = folder.save("train", model.card, model.pipeline, summary, files)
    if analysis.data.phrases:
        _answer_phrases(analysis)
    headlines = [driver.sentence for driver in analysis.drivers]
    return Run(folder.url, metrics, headlines, model, summary, analysis.findings, analysis.drivers)


def _answer_phrases(analysis: Analysis) -> None:
    for result in results_of(analysis):
        if result.attribute.family == CUSTOM:
            for sentence in sentences_of(result, analysis):
                log.info("%s", sentence)
