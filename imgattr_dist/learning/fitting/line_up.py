"""The models that `--models` can name, and the candidates that a request gives."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

from imgattr_dist.errors import InputError
from imgattr_dist.learning import models
from imgattr_dist.learning.data.dataset import Dataset
from imgattr_dist.learning.data.targets import Classes, Distribution, Score, Target
from imgattr_dist.learning.models import Lasso, LassoNet, Ridge
from imgattr_dist.learning.models.base import Classifier, Estimator
from imgattr_dist.learning.models.interest import WEIGHTINGS
from imgattr_dist.names import choices
from imgattr_dist.options import TrainOptions

SELECTORS = ("lasso", "lassonet")
# These two are in every comparison, but can be chosen only where they are in the line-up.
DRIVERS, EMBEDDING = "drivers", "embedding"
# The blend weighs those two against the mean of these.
BLEND, BLENDED = "blend", ("lasso", "ridge", "lassonet", "svr", "gp")
# A method that can learn from less than this share of the rows would only cost time in the blend.
_LEAST_SEEN = 0.05


@dataclass(frozen=True)
class Candidate:
    """A named estimator, on all attributes or on those that a `selector` keeps.

    The blend and the side models have no estimator. One that is no rival is only compared, and cannot be chosen.
    """

    model: str
    estimator: Estimator | None = None
    selector: str | None = None
    is_rival: bool = True

    @property
    def classifies(self) -> bool:
        """Whether it is a classifier, which runs behind every selector, and sees a score only as classes."""
        return isinstance(self.estimator, Classifier)

    @property
    def is_classes_only(self) -> bool:
        """Whether only the classes that it gives are kept, to be compared, and not its outputs."""
        return self.classifies and not self.is_rival

    @property
    def is_linear(self) -> bool:
        """Whether it adds up parts, so that what it says of a difference is the difference of what it says."""
        return self.model in ("lasso", "ridge", "ols", "elastic-net", "pls", DRIVERS, EMBEDDING)

    @property
    def name(self) -> str:
        return f"{self.selector or 'none'}+{self.model}" if self.classifies or self.selector else self.model


LINEAR = [Candidate("lasso", Lasso()), Candidate("ridge", Ridge())]
_ANY_TARGET = [*LINEAR, Candidate("lassonet", LassoNet())]
_SIDE_MODELS = [Candidate(DRIVERS), Candidate(EMBEDDING)]
_KERNELS = [Candidate("svr", models.SupportVectorRegression()), Candidate("gp", models.GaussianProcess())]
_CLASSIFIERS = [
    Candidate("bayes", models.NaiveBayes()),
    Candidate("knn", models.NearestNeighbours()),
    Candidate("tree", models.DecisionTree()),
    Candidate("forest", models.RandomForest()),
    Candidate("svm", models.SupportVectors()),
]
_OF_DISTRIBUTIONS = [
    Candidate("sparse", models.SharedSparse()),
    Candidate("global", models.GlobalWeighting()),
    Candidate("nearest", models.NearestWeighting()),
    Candidate("softmax", models.SoftmaxRegression()),
    Candidate("mean", models.MeanDistribution()),
]
_OF_COMPLEXITY = [
    Candidate("elastic-net", models.ElasticNet()),
    Candidate("pls", models.PartialLeastSquares()),
    Candidate("forest", models.RegressionForest()),
    Candidate("forest-rfe", models.EliminationForest()),
    Candidate("fsmkl", models.MultipleKernels()),
    Candidate("cgs", models.GeneticSearch()),
]
_OF_POINTS = [Candidate(weighting, models.InterestMachine(weighting)) for weighting in WEIGHTINGS]
# For each kind of target: the default candidates, and those that run only on request.
_OFFERED: dict[type[Target], tuple[list[Candidate], list[Candidate]]] = {
    Score: (_ANY_TARGET + _KERNELS + _SIDE_MODELS + _CLASSIFIERS, _OF_COMPLEXITY),
    Classes: (_ANY_TARGET + _SIDE_MODELS + _CLASSIFIERS, []),
    Distribution: (_ANY_TARGET + _KERNELS + _SIDE_MODELS + _OF_DISTRIBUTIONS, []),
}


def check_model_names(names: Sequence[str]) -> None:
    """Refuse a name that no target has, before any work."""
    known = dict.fromkeys(candidate.model for lists in _OFFERED.values() for candidate in chain(*lists, _OF_POINTS))
    for name in names:
        if name not in known:
            raise InputError(f"there is no model {name!r}; {choices(name, known)}")


def line_up_for(data: Dataset, options: TrainOptions) -> list[Candidate]:
    """Raises `InputError` if a model that the options name does not suit the data."""
    if EMBEDDING in options.models and data.embeddings is None:
        raise InputError("the model 'embedding' needs every image's: run `imgattr extract` with --families concepts")
    candidates = line_up(data.target, options.models, points=bool(options.points))
    if data.question.is_within and not any(candidate.is_linear for candidate in candidates):
        raise InputError("a model for comparing within sets must be linear: add lasso or ridge to --models")
    candidates = [c for c in candidates if c.model != EMBEDDING or data.learns_from_embeddings or options.models]
    # Only a linear model that learned from differences within sets applies to one image alone.
    suited = [
        c
        for c in candidates
        if (data.target.in_shares or not c.classifies) and (c.is_linear or not data.question.is_within)
    ]
    rivals = [c.name for c in suited if not _sees_too_few(c, len(data))] or [c.name for c in suited]
    return [c if c.name in rivals else _only_compared(c, len(data)) for c in candidates]


def _sees_too_few(candidate: Candidate, rows: int) -> bool:
    most = candidate.estimator.max_rows if candidate.estimator else None
    return most is not None and most < _LEAST_SEEN * rows


def _only_compared(candidate: Candidate, rows: int) -> Candidate:
    if isinstance(candidate.estimator, models.RandomForest) and _sees_too_few(candidate, rows):
        return replace(candidate, estimator=models.RandomForest(trees=100), is_rival=False)
    return replace(candidate, is_rival=False)


def line_up(target: Target, names: Sequence[str] = (), *, points: bool = False) -> list[Candidate]:
    """The candidates of the named models, or else the default ones. Selectors come before what they feed."""
    if points and isinstance(target, Distribution):
        raise InputError("--points needs a target of classes or numbers, not a distribution")
    default, on_request = (_OF_POINTS, []) if points else _OFFERED[type(target)]
    offered = {candidate.model: candidate for candidate in default + on_request}
    for name in names:
        if name not in offered:
            use = "--points" if points else f"this kind of target ({target.kind})"
            raise InputError(f"there is no model {name!r} for {use}; {choices(name, offered)}")
    if points:
        return [offered[name] for name in names or offered]
    wanted = [candidate for candidate in default + on_request if candidate.model in names] if names else default
    regressors = [candidate for candidate in wanted if not candidate.classifies]
    selectors = [candidate.model for candidate in wanted if candidate.model in SELECTORS]
    if not target.in_shares and "lasso" in selectors:
        regressors.append(Candidate("ols", models.LeastSquares(), "lasso"))
    if not target.in_shares and not regressors:  # Something must give the score itself.
        regressors.append(offered["ridge"])
    classifiers = [candidate for candidate in wanted if candidate.classifies]
    return regressors + [replace(c, selector=selector) for selector in (None, *selectors) for c in classifiers]
