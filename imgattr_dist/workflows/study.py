"""`study`: the published attractiveness protocol, without and with content attributes on the same folds."""

from dataclasses import replace
from typing import Any

from imgattr_dist.errors import InputError
from imgattr_dist.insights.analysis import analyse
from imgattr_dist.insights.study import CONTENT, Arm, noise_check
from imgattr_dist.names import name_list
from imgattr_dist.progress import Progress, no_progress
from imgattr_dist.report.figures import draw_figures
from imgattr_dist.sheets.writer import csv_bytes
from imgattr_dist.storage.objects import Location
from imgattr_dist.workflows.train import Run, TrainOptions, prepare, save

_MEASURES = (
    "accuracy",
    "accuracy_sd",
    "balanced_accuracy",
    "balanced_accuracy_sd",
    "macro_f1",
    "macro_f1_sd",
    "attributes",
)


def study(store: Location, labels: Location, run: Location, *, progress: Progress = no_progress, **options: Any) -> Run:
    """Takes `train`'s options. `families` are those of the first study, by default the 59 pixel attributes."""
    given = TrainOptions(**options)
    first = [name for name in name_list(given.families) or ["pixel"] if name != CONTENT]
    if given.points:
        raise InputError("the study does not take --points")
    if not first:
        raise InputError("the study compares --families without and with content: name another family too")
    prepared = prepare(store, labels, run, replace(given, families=[*first, CONTENT]))
    plain = prepared.data.columns([attribute.family != CONTENT for attribute in prepared.data.attributes])
    arms = []
    # Folds follow from the target, the groups and the seed, which both share.
    for name, data in (("without_content", plain), ("with_content", prepared.data)):
        analysis = analyse(data, prepared.protocol, prepared.left_out, progress)
        arms.append(Arm(name, analysis, noise_check(analysis)))

    rows = [
        [arm.name, m["selector"], m["model"], *(m[n] for n in _MEASURES)] for arm in arms for m in arm.metrics["models"]
    ]
    files = {"study.csv": csv_bytes([["study", "selector", "model", *_MEASURES], *rows])}
    for arm in arms:
        files |= {
            f"figures/{arm.name}-{n}.svg": figure.svg for n, figure in draw_figures(arm.analysis, given.target).items()
        }
    return save(prepared, arms[-1].analysis, arms, files)
