"""Posterior-weighted accessibility deviations, as in gchromVAR (Ulirsch et al. 2019).

Few peaks carry any posterior, so only their rows and those of their background peaks are touched.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike
from scipy.special import gammaincc, ndtr

from annofdr.errors import InputError

NEIGHBOURS = 100
FEWEST_NEIGHBOURS = 25
"""More neighbours match less well, and fewer give the draws too little to vary."""
DRAWS = 1000
"""They resolve p down to 0.001."""
FEWEST_PEAKS_TO_EXTRAPOLATE = 10
"""A sum over fewer is too lumpy for a gamma tail."""


@dataclass(frozen=True)
class Deviations:
    """One value for each sample."""

    deviation: np.ndarray
    """The weighted counts' relative excess over expectation, less that of the background."""
    z: np.ndarray
    p: np.ndarray
    """One-sided, from the background's own distribution, so it holds when a few peaks carry the score."""


@dataclass(frozen=True)
class Counts:
    """A peaks × samples matrix, dense or CSR, and its margins."""

    values: Any
    peak_totals: np.ndarray
    sample_totals: np.ndarray

    @classmethod
    def of(cls, counts: Any) -> "Counts":
        values = (
            scipy.sparse.csr_array(counts) if scipy.sparse.issparse(counts) else np.ascontiguousarray(counts, float)
        )
        entries: Any = values.data if scipy.sparse.issparse(counts) else values
        if values.ndim != 2 or not entries.size or not 0 <= entries.min() <= entries.max() < np.inf:
            raise InputError("counts must be a peaks × samples matrix of finite numbers, none negative.")
        return cls(values, values @ np.ones(values.shape[1]), np.ones(values.shape[0]) @ values)

    def excess(self, peaks: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """(draws, samples) relative excess of weighted counts, for (draws, weights) peaks."""
        starts = np.arange(len(peaks) + 1) * peaks.shape[1]
        moved = scipy.sparse.csr_array(
            (np.broadcast_to(weights, peaks.shape).ravel(), peaks.ravel(), starts), (len(peaks), self.values.shape[0])
        )
        observed = moved @ self.values
        expected = np.outer(moved @ self.peak_totals, self.sample_totals / self.sample_totals.sum())
        dense = observed.toarray() if scipy.sparse.issparse(observed) else observed
        return np.asarray(dense / np.where(expected > 0, expected, np.nan) - 1)


def effective_number(weights: np.ndarray) -> float:
    """How many equal weights would be as diverse as these."""
    return float(weights.sum() ** 2 / max(weights @ weights, 1e-300))


def score(
    counts: Counts, peaks: np.ndarray, weights: np.ndarray, background: np.ndarray, rescale: bool = False
) -> Deviations:
    """Deviations of some weighted peaks against (draws, peaks) background peaks.

    The strongest peaks, which count most, have only weaker neighbours. `rescale` makes up for that.
    """
    moved = weights * counts.peak_totals[peaks] / counts.peak_totals[background] if rescale else weights
    observed = counts.excess(peaks[None], weights)[0]
    null = counts.excess(background, moved)
    deviation, spread = observed - null.mean(axis=0), null.std(axis=0, ddof=1)
    z = deviation / np.where(spread > 0, spread, np.nan)
    exceeding = (null >= observed - 1e-12).sum(axis=0)
    p = (1 + exceeding) / (1 + len(null))
    if effective_number(weights * counts.peak_totals[peaks]) >= FEWEST_PEAKS_TO_EXTRAPOLATE:
        # Past the draws, follow a gamma tail with their skewness, or a normal one if that is lighter.
        skew = np.fmax((((null - null.mean(axis=0)) / np.where(spread > 0, spread, np.nan)) ** 3).mean(axis=0), 1e-3)
        tail = np.fmax(gammaincc(4 / skew**2, np.maximum(4 / skew**2 + 2 * z / skew, 0)), ndtr(-z))
        p = np.where(exceeding == 0, np.clip(tail, 1e-300, p), p)
    return Deviations(deviation, z, np.where(np.isnan(z), np.nan, p))


def deviations(counts: ArrayLike, weights: ArrayLike, background: ArrayLike) -> Deviations:
    """Each sample's weighted deviation, standardised against background peaks.

    Parameters
    ----------
    counts
        Peaks × samples; a SciPy sparse matrix stays sparse.
    weights
        Each peak's posterior.
    background
        Peaks × draws: indices, from 0, of peaks that match each peak.
    """
    matrix = Counts.of(counts)
    mass = np.asarray(weights, float)
    others = np.asarray(background)
    n = len(matrix.peak_totals)
    if mass.shape != (n,) or not (np.isfinite(mass).all() and mass.min() >= 0 and mass.any()):
        raise InputError(f"weights must give each of the {n} peaks a number of 0 or more, and some peak more than 0.")
    peaks = np.flatnonzero(mass)
    if (
        others.ndim != 2
        or len(others) != n
        or others.shape[1] < 2
        or not 0 <= others[peaks].min() <= others[peaks].max() < n
    ):
        raise InputError(f"background must have two or more peak indices, from 0 to {n - 1}, for each peak.")
    return score(matrix, peaks, mass[peaks], others[peaks].T.astype(np.intp))


class Matcher:
    """Finds background peaks: nearest neighbours in intensity, and in GC content if it is known."""

    def __init__(self, counts: Counts, gc: np.ndarray | None, rng: np.random.Generator) -> None:
        from scipy.spatial import KDTree  # slow to import, and only deviations need it

        self.usable = np.flatnonzero(counts.peak_totals > 0)
        features = np.column_stack(
            [np.log(np.where(counts.peak_totals > 0, counts.peak_totals, 1)), *([] if gc is None else [gc])]
        )
        spreads, axes = np.linalg.eigh(np.atleast_2d(np.cov(features[self.usable].T)))
        # The jitter keeps tied peaks from always matching their neighbours along the genome.
        self.places = features @ axes / np.sqrt(np.maximum(spreads, 1e-12)) + rng.normal(0, 1e-5, features.shape)
        # Among few peaks, the hundredth neighbour is no longer a match.
        self.n_neighbours = min(max(len(self.usable) // 100, FEWEST_NEIGHBOURS), NEIGHBOURS, len(self.usable))
        self.tree = KDTree(self.places[self.usable], balanced_tree=False)
        self.rng = rng

    def draw(self, peaks: np.ndarray) -> np.ndarray:
        """(draws, peaks). A peak is among its own matches, which keeps p honest when it stands alone."""
        near = self.usable[self.tree.query(self.places[peaks], self.n_neighbours)[1]]
        return np.asarray(
            near[np.arange(len(peaks)), self.rng.integers(near.shape[1], size=(DRAWS, len(peaks)), dtype=np.uint8)]
        )
