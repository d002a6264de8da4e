"""How much weights must shrink so that they admit no more false loci than plain p-values do.

A null locus passes a threshold when any of its SNPs does, so it enjoys the largest weight among its
proxies. The training chromosomes show what such loci look like; laid over the weights at many
shifts, they measure the excess without an LD panel.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from annofdr import pvalues
from annofdr.kernels import kernel
from annofdr.stats.cfdr.training import Candidates

LEVELS = (4.0, 10.0)
"""Peaks whose -log10 p lies between these are shaped like those near a threshold."""
FEWEST_PEAKS = 30
"""Where fewer lie between LEVELS, weaker ones make up the number."""
MOST_PEAKS = 1000
"""An even sample of them gives the same average sooner."""
LOOKUPS = 400_000
"""Of weights, for each chromosome: a millisecond's work."""
WINDOW = 2**20
"""The SNPs whose weights are in memory at once."""


@dataclass(frozen=True)
class Peaks:
    """Shapes of association peaks."""

    starts: np.ndarray
    offset: np.ndarray
    """Rows from the lead."""
    ratio: np.ndarray
    """The lead's p over this SNP's p."""
    frequency: np.ndarray
    """How common each shape is among null peaks."""

    @classmethod
    def of(cls, candidates: Candidates, n_snps: float) -> "Peaks":
        starts = candidates.starts()
        level = pvalues.from_z(candidates.z)
        lead_level = pvalues.from_z(candidates.lead_z[starts[:-1]])
        order = np.lexsort((candidates.lead_row[starts[:-1]], -lead_level))  # not by chromosome name
        order = order[lead_level[order] < LEVELS[1]]
        order = order[: max((lead_level[order] > LEVELS[0]).sum(), FEWEST_PEAKS)]
        order = order[:: len(order) // MOST_PEAKS + 1]
        sizes = np.diff(starts)[order]
        kept_starts = np.r_[0, np.cumsum(sizes)]
        rows = np.arange(kept_starts[-1]) + np.repeat(starts[order] - kept_starts[:-1], sizes)
        ratio = 10 ** (level[rows] - np.repeat(lead_level[order], sizes))
        # A true signal is as much likelier to fall in a group of proxies as the group is larger; a null
        # peak is not. Undo that for the share of peaks that are true.
        true_share = max(1 - n_snps * 10 ** -LEVELS[0] / max(int((level > LEVELS[0]).sum()), 1), 0)
        rarity = 1 / np.add.reduceat(ratio, kept_starts[:-1])
        frequency = true_share * rarity * len(rarity) / max(rarity.sum(), 1e-300) + 1 - true_share
        return cls(kept_starts, (candidates.row - candidates.lead_row)[rows], ratio, frequency)

    def excess(self, n_snps: int, weights_between: Callable[[int, int], np.ndarray]) -> float:
        """Expected false loci under a chromosome's weights, scaled to mean 1, over those under plain p."""
        if len(self.offset) == len(self.frequency):
            return 1.0
        n_places = min(LOOKUPS // len(self.offset) + 1, n_snps) * len(self.frequency)
        margin = int(np.abs(self.offset).max())
        totals = np.zeros(2)
        for start in range(0, n_snps, WINDOW):
            stop = min(start + WINDOW, n_snps)
            window = _wrapped(weights_between, n_snps, start - margin, stop + margin)
            first, last = (-(-row * n_places // n_snps) for row in (start, stop))
            leads = np.arange(first, last) * n_snps // n_places - (start - margin)
            _lay_over(window, leads, first, self.starts, self.offset, self.ratio, self.frequency, totals)
        return float(totals[0] / totals[1])


def _wrapped(between: Callable[[int, int], np.ndarray], size: int, start: int, stop: int) -> np.ndarray:
    """Rows of a chromosome whose ends are joined."""
    if stop - start >= size:
        return between(0, size).take(np.arange(start, stop), mode="wrap")
    laps = range(start // size * size, stop, size)
    return np.concatenate([between(max(start - lap, 0), min(stop - lap, size)) for lap in laps])


@kernel
def _lay_over(
    weights: np.ndarray,
    leads: np.ndarray,
    first_place: int,
    starts: np.ndarray,
    offset: np.ndarray,
    ratio: np.ndarray,
    frequency: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Lay the peaks' leads in turn at `leads`. Adds up the largest weight that each enjoys, and its lead's."""
    peak = first_place % len(frequency)
    largest = at_lead = 0.0
    for lead in leads:
        best = 0.0
        for i in range(starts[peak], starts[peak + 1]):
            best = max(best, weights[lead + offset[i]] * ratio[i])
        largest += frequency[peak] * best
        at_lead += frequency[peak] * weights[lead]
        peak = peak + 1 if peak + 1 < len(frequency) else 0
    totals[0] += largest
    totals[1] += at_lead
