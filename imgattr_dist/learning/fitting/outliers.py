"""Training rows whose score does not fit their attributes."""

import numpy as np
from scipy import stats

from imgattr_dist.arrays import Floats, Mask

_MAX_COMPONENTS = 20


def flag_outliers(scaled: Floats, scores: Floats) -> Mask:
    """One pass of regression diagnostics on the leading principal components.

    A row is flagged if its studentised residual is significant at 5% after Bonferroni's correction, or if it
    exceeds 3 while both Cook's distance (above 4/n) and leverage (above twice the mean) are high.
    """
    from statsmodels.regression.linear_model import OLS  # Slow to load, and seldom needed.

    rows = len(scores)
    centred = scaled - scaled.mean(0)
    spread, axes = np.linalg.eigh((centred.T @ centred).astype(float))
    leading = axes[:, spread > 1e-6 * spread.max()][:, ::-1][:, : min(_MAX_COMPONENTS, rows // 10)]
    fit = OLS(scores, np.column_stack([np.ones(rows), centred @ leading])).fit()
    if fit.scale <= 1e-12 * scores.var():
        return np.zeros(rows, bool)
    influence = fit.get_influence()
    freedom = fit.df_resid
    leverage = influence.hat_matrix_diag
    # A row that is fitted by a component of its own has no residual to judge.
    with np.errstate(divide="ignore", invalid="ignore"):
        squares = np.where(leverage < 1 - 1e-9, influence.resid_studentized_internal**2, 0)
        cook, _ = influence.cooks_distance
    # For these, statsmodels would refit once for each row.
    studentised = np.sqrt(squares * (freedom - 1) / np.maximum(freedom - squares, 1e-12))
    extreme = rows * 2 * stats.t.sf(studentised, freedom - 1) < 0.05
    return extreme | ((cook > 4 / rows) & (leverage > 2 * leverage.mean()) & (studentised > 3))
