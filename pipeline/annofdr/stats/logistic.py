"""Logistic regression on one covariate, from grouped counts."""

import numpy as np
from scipy.special import expit


def fit(x: np.ndarray, counts: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """(..., 2) intercepts and slopes; NaN where the outcome does not vary.

    `counts` (..., groups) observations have the covariate `x`, and `totals` (..., 2) are the sums of y and
    of y times the covariate, which is all that the likelihood needs of the outcomes.
    """
    design = np.stack(np.broadcast_arrays(1.0, x), axis=-1)
    varies = (totals[..., :1] > 0) & (totals[..., :1] < counts.sum(axis=-1, keepdims=True))
    coefficients = np.zeros(totals.shape)
    for _ in range(100):
        chance = expit(coefficients[..., :1] + coefficients[..., 1:] * x)
        gradient = totals - np.einsum("...g,...gi->...i", counts * chance, design)
        hessian = np.einsum("...g,...gi,...gj->...ij", counts * chance * (1 - chance), design, design)
        step = np.linalg.solve(hessian + 1e-12 * np.eye(2), (gradient * varies)[..., None])[..., 0]
        coefficients += step / np.maximum(np.abs(step).max(axis=-1, keepdims=True), 1)
        if np.abs(step).max() < 1e-10:
            break
    return np.where(varies, coefficients, np.nan)
