"""`study`: the published attractiveness protocol, without and with content attributes on the same folds."""

from dataclasses import replace

from imgattr_dist.errors import InputError
from imgattr_dist.insights.analysis import analyse
from imgattr_dist.insights.study import CONTENT, Arm, noise_check
from imgattr_dist.learning.data.attributes import block_of
from imgattr_dist.options import StudyOptions
from imgattr_dist.options.fields import command
from imgattr_dist.workflows.train import Run, prepare, save


@command(StudyOptions)
def study(options: StudyOptions) -> Run:
    """Like `train`, run twice. `families` are those of the first study, by default the 59 pixel attributes.

    >>> study("store", "ratings.csv", "run", target="beauty").metrics["study"]["with_content"]["accuracy"]
    0.68
    """
    first = [name for name in options.families or ["pixel"] if name != CONTENT]
    if options.points:
        raise InputError("the study does not take --points")
    if not first:
        raise InputError("the study compares --families without and with content: name another family too")
    snapshot, data = prepare(replace(options, families=[*first, CONTENT]))
    arms = []
    # Folds follow from the target, the groups and the seed, which both share.
    for name, rows in (("without_content", data.columns(~block_of(data.attributes, CONTENT))), ("with_content", data)):
        analysis = analyse(rows, options)
        arms.append(Arm(name, analysis, noise_check(analysis)))
    return save(arms[-1].analysis, snapshot, arms)
