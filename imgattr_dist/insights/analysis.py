"""Everything that `train` learns from a dataset, and the files that state it."""

import warnings
from collections import Counter
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from imgattr_dist.insights.findings import Finding, find
from imgattr_dist.insights.verdict import Evidence, weigh_evidence
from imgattr_dist.learning.arrays import Floats, Mask, codes_of, pearson
from imgattr_dist.learning.data.dataset import Dataset
from imgattr_dist.learning.fitting.candidates import Protocol
from imgattr_dist.learning.fitting.line_up import SELECTORS
from imgattr_dist.learning.fitting.scaling import precision_weights
from imgattr_dist.learning.validation.comparison import compare_models
from imgattr_dist.learning.validation.cross_validation import Evaluation, Held, evaluate
from imgattr_dist.learning.validation.metrics import all_measures, divergence
from imgattr_dist.progress import Progress, no_progress
from imgattr_dist.sheets.keys import LeftOut
from imgattr_dist.threads import one_thread

_MIN_CATEGORY_IMAGES = 10


@dataclass(frozen=True)
class Analysis:
    data: Dataset
    protocol: Protocol
    evaluation: Evaluation
    held: Held
    weights: Floats
    evidence: Evidence
    findings: list[Finding]
    left_out: list[LeftOut] = field(default_factory=list)

    @property
    def dropped(self) -> Mask:
        """The rows that the saved model was not fitted on."""
        dropped = set(self.evaluation.final.dropped)
        return np.array([image in dropped for image in self.data.images])

    @cached_property
    def metrics(self) -> dict[str, Any]:
        data, held = self.data, self.held
        repeats = [self._measures(self.evaluation.held(repeat)) for repeat in range(self.protocol.repeats)]
        headline = {name: np.mean([measures[name] for measures in repeats]) for name in repeats[0]}
        total, without_images, with_images = self.weights @ held.errors
        return {
            "images": len(data),
            "groups": len(np.unique(data.groups)),
            "attributes": len(data.attributes),
            "kind": data.kind,
            "verdict": self.evidence.verdict,
            "p": self.evidence.p,
            **({"pearson": None, "spearman": None} | headline),
            "model": self.evaluation.final.chosen,
            "findings": len(self.findings),
            "beyond": {
                "r2_without_images": 1 - without_images / total,
                "r2_with_images": 1 - with_images / total,
                "partial_correlation": self.evidence.partial_correlation,
            },
            "categories": self._by_category(),
            "folds": self.protocol.folds,
            "repeats": self.protocol.repeats,
            "seed": self.protocol.seed,
            "models": [self._model(name) for name in self.evaluation.final.entries],
            "comparison": compare_models(self.evaluation, data.kind),
            "outliers": self._outliers(),
            "left_out": [asdict(item) for item in self.left_out],
        }

    def _measures(self, held: Held, rows: Any = slice(None)) -> dict[str, float]:
        kind, observed, classes = self.data.kind, self.data.observed[rows], held.observed_class[rows]
        measures = all_measures(kind, observed, held.predicted[rows], classes, held.predicted_class[rows])
        measures["chance"] = np.bincount(classes).max() / len(classes)
        if kind == "distribution":
            measures["kl_of_mean"] = float(divergence(observed, held.mean[rows]).mean())
        if kind == "score" and self.data.exposure is not None:
            measures["weighted_pearson"] = pearson(observed[:, 0], held.predicted[rows, 0], self.data.exposure[rows])
        return measures

    def _outliers(self) -> list[dict[str, Any]]:
        """Each image that a training fold dropped, with the share of its training folds that did."""
        counts = Counter(image for fold in self.evaluation.every_fold for image in fold.dropped)
        final, folds = self.evaluation.final.dropped, self.protocol.repeats * (self.protocol.folds - 1)
        images = sorted({*counts, *final}, key=lambda image: (-counts[image], image))
        return [
            {"image": image, "share": counts[image] / folds, "in_saved_model": image not in final} for image in images
        ]

    def _by_category(self) -> list[dict[str, Any]]:
        codes = codes_of(self.data.categories)
        members = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
        return [
            {"category": self.data.categories[rows[0]], "images": len(rows)}
            | (self._measures(self.held, rows) if len(rows) >= _MIN_CATEGORY_IMAGES else {})
            for rows in members
        ]

    def _model(self, name: str) -> dict[str, Any]:
        """Means and standard deviations over the folds."""
        folds, model = self.evaluation.every_fold, self.evaluation.final.entries[name].model
        selector, _, method = name.rpartition("+")
        entry = {"name": name, "selector": selector or (name if name in SELECTORS else "none"), "model": method}
        figures: dict[str, Any] = {}
        for measure in [key for key in folds[0].measures[name] if all(key in f.measures[name] for f in folds)]:
            values = [fold.measures[name][measure] for fold in folds]
            figures |= {measure: np.mean(values), f"{measure}_sd": np.std(values, ddof=1)}
        figures["attributes"] = np.mean([fold.used[name].sum() for fold in folds])
        figures["chosen_share"] = np.mean([fold.chosen == name for fold in folds])
        if model and model.max_rows and model.max_rows < len(self.data):
            figures["subsampled_to"] = model.max_rows
        if formula := getattr(model, "formula", None):
            figures["formula"] = formula([attribute.name for attribute in self.data.attributes])
        return entry | figures


def analyse(data: Dataset, protocol: Protocol, left_out: list[LeftOut], progress: Progress = no_progress) -> Analysis:
    # Folds run side by side, a thread each. The far end of a penalty path need not converge: it only has to lose.
    with one_thread(), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        evaluation = evaluate(data, protocol, progress)
        held, fit = evaluation.held(), evaluation.final
        weights = precision_weights(fit.outcome.working(data.observed), data.exposure)
        evidence = weigh_evidence(data, held, fit.outcome, weights)
        findings = find(data, fit, weights, protocol.seed) if evidence.verdict == "signal" else []
    return Analysis(data, protocol, evaluation, held, weights, evidence, findings, left_out)
