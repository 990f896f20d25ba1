from .cgs import GeneticSearch as GeneticSearch
from .classifiers import (
    DecisionTree as DecisionTree,
    NaiveBayes as NaiveBayes,
    NearestNeighbours as NearestNeighbours,
    RandomForest as RandomForest,
    SupportVectors as SupportVectors,
)
from .distributions import (
    GlobalWeighting as GlobalWeighting,
    MeanDistribution as MeanDistribution,
    NearestWeighting as NearestWeighting,
    SoftmaxRegression as SoftmaxRegression,
)
from .gaussian_process import GaussianProcess as GaussianProcess
from .interest import InterestMachine as InterestMachine
from .lassonet import LassoNet as LassoNet
from .linear import Lasso as Lasso, LeastSquares as LeastSquares, Ridge as Ridge
from .multikernel import MultipleKernels as MultipleKernels
from .regressors import (
    EliminationForest as EliminationForest,
    RegressionForest as RegressionForest,
    SupportVectorRegression as SupportVectorRegression,
)
from .shrinkage import ElasticNet as ElasticNet, PartialLeastSquares as PartialLeastSquares
from .sparse import SharedSparse as SharedSparse
