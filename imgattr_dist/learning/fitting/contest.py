"""Fitting every candidate, and choosing one on the inner folds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from imgattr_dist.arrays import Floats, Integers
from imgattr_dist.learning.drivers.effects import Effect
from imgattr_dist.learning.fitting.blending import blend, clearly_less
from imgattr_dist.learning.fitting.candidates import FittedCandidate, calibrated, fit_candidate
from imgattr_dist.learning.fitting.line_up import BLEND, DRIVERS, EMBEDDING, Candidate
from imgattr_dist.learning.fitting.prepared import Prepared
from imgattr_dist.learning.fitting.saved_parts import SideModels
from imgattr_dist.learning.fitting.side_models import cross_fitted, fit_side_models
from imgattr_dist.learning.fitting.views import View
from imgattr_dist.learning.models.base import Sample
from imgattr_dist.learning.validation.metrics import divergence


@dataclass(frozen=True)
class Contest:
    """The `rivals` are the candidates that could have been `chosen`. `effects` are those of the drivers in `side`."""

    candidates: dict[str, FittedCandidate]
    side: SideModels
    effects: list[Effect]
    rivals: list[str]
    chosen: str


def hold_contest(
    prepared: Prepared, sample: Sample, view: View, inputs: Integers, candidates: Sequence[Candidate], seed: int
) -> Contest:
    """`sample` has the columns `inputs`, and the target less the controls, both in the `view`."""
    rows, data = prepared.rows, prepared.rows.data
    attributes = [data.attributes[column] for column in inputs]
    rivals = [c.name for c in candidates if c.is_rival]
    ready_shares = {c.name for c in candidates if c.estimator and c.estimator.gives_shares}
    to_calibrate: set[str] = set()
    if data.target.in_shares:
        with_outputs = {c.name for c in candidates if not c.is_classes_only} | {BLEND, DRIVERS, EMBEDDING}
        to_calibrate = with_outputs - ready_shares
    to_cross_fit = to_calibrate | set(rivals)
    # Shares that are used as they stand must still sum to 1, so the controls' effect stays in their target.
    as_shares = replace(sample, target=rows.target)
    as_classes = replace(sample, target=np.eye(len(prepared.transform.classes))[prepared.classes])

    fitted: dict[str, FittedCandidate] = {}
    for candidate in (candidate for candidate in candidates if candidate.estimator):
        name = candidate.name
        selector = fitted[candidate.selector].estimator if candidate.selector else None
        own = as_classes if candidate.classifies else as_shares if name in ready_shares else sample
        fitted[name] = fit_candidate(candidate, own, attributes, selector, seed, cross_fit=name in to_cross_fit)
    side, effects, on_the_side = fit_side_models(rows, data.embeddings, sample, view, seed)
    fitted |= on_the_side
    if DRIVERS in to_cross_fit:
        fitted[DRIVERS] = cross_fitted(fitted[DRIVERS], rows, sample, view, seed)
    if blended := blend({name: fitted[name] for name in rivals}, sample, len(attributes)):
        fitted[BLEND] = blended
        rivals.append(BLEND)
    fitted |= {name: calibrated(one, as_shares) for name, one in fitted.items() if name in to_calibrate}

    def loss(name: str) -> Floats:
        outputs = np.asarray(fitted[name].out_of_fold)
        if data.target.in_shares and not data.compared:
            return sample.by_group(divergence(rows.target, outputs))
        # The adjusted target judges, so that no model wins by crediting images with the effect of a control.
        return sample.squared_errors(outputs)

    return Contest(fitted, side, effects, rivals, choose({name: loss(name) for name in rivals}))


def choose(losses: dict[str, Floats]) -> str:
    """From each model's inner loss on each group: the least, if it beats the blend by two standard errors.

    Among near equals the winner is mostly luck, and their mean does better on new rows.
    """
    best = min(losses, key=lambda name: losses[name].sum())
    if BLEND not in losses:
        return best
    return best if clearly_less(losses[best], losses[BLEND]) else BLEND
