"""CHEERS (Soskic et al. 2019): whether the peaks that hold variants are among a cell state's most specific."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from annofdr.errors import InputError
from annofdr.stats.enrich.deviations import Counts

WEAK_SHARE = 0.1
"""The peaks with the fewest reads, whose specificity is mostly noise, are left out."""


@dataclass(frozen=True)
class Cheers:
    """The arrays have a value for each sample, which is NaN if no peak that was kept holds a variant."""

    n_peaks: int
    """That hold a variant, and were kept."""
    mean_rank: np.ndarray
    """Of the variants' peaks, as a share of all peaks: 0.5 by chance, and 1 for the most specific."""
    z: np.ndarray
    p: np.ndarray
    """One-sided."""


@dataclass(frozen=True)
class SpecificityRanks:
    kept: np.ndarray
    """The peaks, ascending."""
    ranks: np.ndarray
    """(kept peaks, samples), from 1. Ties share their mean rank, so that chance has the same mean with them."""

    @classmethod
    def of(cls, counts: Counts) -> "SpecificityRanks":
        from scipy.stats import rankdata

        values = counts.values if isinstance(counts.values, np.ndarray) else counts.values.toarray()
        scaled = values / np.maximum(counts.sample_totals, 1e-300)
        totals = scaled.sum(axis=1)
        kept = np.flatnonzero((totals >= np.quantile(totals, WEAK_SHARE)) & (totals > 0))
        scaled = scaled[kept]
        alike = np.sort(scaled, axis=0).mean(axis=1)[rankdata(scaled, "min", axis=0).astype(int) - 1]
        length = np.linalg.norm(alike, axis=1, keepdims=True)
        return cls(kept, rankdata(alike / np.where(length > 0, length, 1), axis=0))

    def test(self, peaks: np.ndarray, loci: np.ndarray) -> Cheers:
        """Of distinct peaks, each with the number of its locus. Those of a locus count for less if they agree."""
        is_kept = np.isin(peaks, self.kept)
        excess = self.ranks[np.searchsorted(self.kept, peaks[is_kept])] - (len(self.kept) + 1) / 2
        by_locus = np.zeros((loci.max(initial=0) + 1, excess.shape[1]))
        np.add.at(by_locus, loci[is_kept], excess)
        with np.errstate(invalid="ignore", divide="ignore"):
            design_effect = np.fmax(np.square(by_locus).sum(axis=0) / np.square(excess).sum(axis=0), 1)
            mean = excess.sum(axis=0) / len(excess)
            z = mean / np.sqrt(design_effect * self.ranks.var(axis=0) / len(excess))
        return Cheers(len(excess), 0.5 + mean / (len(self.kept) + 1), z, ndtr(-z))


def cheers(counts: ArrayLike, peaks: ArrayLike) -> Cheers:
    """Test each cell state by CHEERS: the mean rank, by specificity, of the peaks that hold a trait's variants.

    Parameters
    ----------
    counts
        Reads, as peaks × samples.
    peaks
        The indices, from 0, of the peaks that hold a variant. They are taken to be independent, so give one for
        each locus.
    """
    matrix, held = Counts.of(counts), np.asarray(peaks)
    n = len(matrix.peak_totals)
    if held.dtype.kind not in "iu" or not held.size or not 0 <= held.min() <= held.max() < n:
        raise InputError(f"peaks must be one or more indices from 0 to {n - 1}.")
    held = np.unique(held)
    return SpecificityRanks.of(matrix).test(held, np.arange(len(held)))
