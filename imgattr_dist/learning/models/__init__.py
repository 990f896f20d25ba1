"""Selectors and models, as scikit-learn estimators. They expect standardised attributes."""

from imgattr_dist.learning.models.cgs import GeneticSearch
from imgattr_dist.learning.models.classifiers import (
    DecisionTree,
    NaiveBayes,
    NearestNeighbours,
    RandomForest,
    SupportVectors,
)
from imgattr_dist.learning.models.distributions import (
    GlobalWeighting,
    MeanDistribution,
    NearestWeighting,
    SoftmaxRegression,
)
from imgattr_dist.learning.models.gaussian_process import GaussianProcess
from imgattr_dist.learning.models.interest import InterestMachine
from imgattr_dist.learning.models.lassonet import LassoNet
from imgattr_dist.learning.models.linear import Lasso, LeastSquares, Ridge
from imgattr_dist.learning.models.multikernel import MultipleKernels
from imgattr_dist.learning.models.regressors import EliminationForest, RegressionForest, SupportVectorRegression
from imgattr_dist.learning.models.shrinkage import ElasticNet, PartialLeastSquares
from imgattr_dist.learning.models.sparse import SharedSparse
