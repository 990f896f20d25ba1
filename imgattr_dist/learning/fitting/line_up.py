"""The models that `--models` can name, and the line-up that a request gives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from imgattr_dist.errors import InputError
from imgattr_dist.learning.data.labels import Kind
from imgattr_dist.learning.models import classifiers, distributions, linear, regressors, shrinkage
from imgattr_dist.learning.models.base import Model
from imgattr_dist.learning.models.cgs import GeneticSearch
from imgattr_dist.learning.models.gaussian_process import GaussianProcess
from imgattr_dist.learning.models.lassonet import LassoNet
from imgattr_dist.learning.models.multikernel import MultipleKernels
from imgattr_dist.learning.models.sparse import SharedSparse
from imgattr_dist.names import choices

SELECTORS = ("lasso", "lassonet")
# The mean of these, where at least two of them run.
BLEND, BLENDED = "blend", ("lasso", "ridge", "lassonet", "svr", "gp")
ANY: tuple[Kind, ...] = ("score", "classes", "distribution")


@dataclass(frozen=True)
class Method:
    """`classifies` marks a classifier: it runs behind every selector, and sees a score only as classes.

    `gives_shares` says that outputs are a distribution as they stand; other outputs are calibrated into one.
    """

    name: str
    build: Callable[[], Model]
    kinds: tuple[Kind, ...]
    default: bool = True
    classifies: bool = False
    gives_shares: bool = False


def _classifier(name: str, build: Callable[[], Model]) -> Method:
    return Method(name, build, ("score", "classes"), classifies=True)


def _on_request(name: str, build: Callable[[], Model]) -> Method:
    return Method(name, build, ("score",), default=False)


def _of_distributions(name: str, build: Callable[[], Model]) -> Method:
    return Method(name, build, ("distribution",), gives_shares=True)


METHODS = (
    Method("lasso", linear.Lasso, ANY),
    Method("ridge", linear.Ridge, ANY),
    Method("lassonet", LassoNet, ANY),
    Method("svr", regressors.SupportVectorRegression, ("score", "distribution")),
    Method("gp", GaussianProcess, ("score", "distribution")),
    _on_request("elastic-net", shrinkage.ElasticNet),
    _on_request("pls", shrinkage.PartialLeastSquares),
    _on_request("forest", regressors.RegressionForest),
    _on_request("forest-rfe", regressors.EliminationForest),
    _on_request("fsmkl", MultipleKernels),
    _on_request("cgs", GeneticSearch),
    _of_distributions("sparse", SharedSparse),
    _of_distributions("global", distributions.GlobalWeighting),
    _of_distributions("nearest", distributions.NearestWeighting),
    _of_distributions("softmax", distributions.SoftmaxRegression),
    _of_distributions("mean", distributions.MeanDistribution),
    _classifier("bayes", classifiers.NaiveBayes),
    _classifier("knn", classifiers.NearestNeighbours),
    _classifier("tree", classifiers.DecisionTree),
    _classifier("forest", classifiers.RandomForest),
    _classifier("svm", classifiers.SupportVectors),
)
_POST_LASSO = Method("ols", linear.LeastSquares, ("score",))


@dataclass(frozen=True)
class Candidate:
    """A method, on all attributes or on those that a selector keeps."""

    method: Method
    selector: str | None = None

    @property
    def name(self) -> str:
        if self.method.classifies or self.selector:
            return f"{self.selector or 'none'}+{self.method.name}"
        return self.method.name

    def can_be_chosen(self, kind: Kind) -> bool:
        return kind != "score" or not self.method.classifies


def line_up(names: Sequence[str], kind: Kind) -> list[Candidate]:
    """Selectors come before what they feed. No names means the default methods."""
    fitting = [method for method in METHODS if kind in method.kinds]
    known = list(dict.fromkeys(method.name for method in fitting))
    for name in names:
        if name not in known:
            raise InputError(f"there is no model {name!r} for this kind of target ({kind}); {choices(name, known)}")
    methods = [method for method in fitting if (method.name in names if names else method.default)]
    selectors = [method.name for method in methods if method.name in SELECTORS]
    candidates = [Candidate(method) for method in methods if not method.classifies]
    if kind == "score" and "lasso" in selectors:
        candidates.append(Candidate(_POST_LASSO, "lasso"))
    if kind == "score" and not candidates:  # Something must give the score itself.
        candidates.append(Candidate(next(method for method in METHODS if method.name == "ridge")))
    return candidates + [Candidate(m, selector) for selector in (None, *selectors) for m in methods if m.classifies]
