"""Training rows whose score does not fit their attributes."""

import numpy as np
from scipy import stats

from imgattr_dist.learning.arrays import Floats, Mask

_MAX_COMPONENTS = 20


def flag_outliers(scaled: Floats, scores: Floats) -> Mask:
    """One pass of regression diagnostics on the leading principal components.

    A row is flagged if its studentised residual is significant at 5% after Bonferroni's correction, or if it
    exceeds 3 while both Cook's distance (above 4/n) and leverage (above twice the mean) are high.
    """
    rows, centred = len(scores), scaled - scaled.mean(0)
    spread, axes = np.linalg.eigh((centred.T @ centred).astype(float))
    leading = axes[:, spread > 1e-6 * spread.max()][:, ::-1][:, : min(_MAX_COMPONENTS, rows // 10)]
    basis = np.linalg.qr(np.column_stack([np.ones(rows), centred @ leading]))[0]
    columns, leverage = basis.shape[1], (basis**2).sum(1).clip(max=1 - 1e-9)
    residuals = scores - basis @ (basis.T @ scores)
    variance = max(residuals @ residuals / (rows - columns), 1e-12 * scores.var(), 1e-300)
    standardised = residuals**2 / (variance * (1 - leverage))
    studentised = np.sqrt(standardised * (rows - columns - 1) / np.maximum(rows - columns - standardised, 1e-12))
    cook = standardised * leverage / (columns * (1 - leverage))
    extreme = rows * 2 * stats.t.sf(studentised, rows - columns - 1) < 0.05
    return extreme | ((cook > 4 / rows) & (leverage > 2 * columns / rows) & (studentised > 3))
