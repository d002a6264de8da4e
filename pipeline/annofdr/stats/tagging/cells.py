"""The genome in cells of equal width, and each annotation's mean over a cell's bases."""

import numpy as np

from annofdr.kernels import kernel

CELL = 10_000
"""In bases. Strong LD reaches a few cells, and narrower ones predicted association no better."""
MARGIN = 30
"""Cells kept before a contig's start and after its last SNP, so that no window reaches another contig."""
FULL_SHARE = 254
UNKNOWN_SHARE = 255
"""A share of a cell is stored in a byte."""
WIDEST_GAP = 25
"""A cell with no row of a per-SNP table takes its value from the rows within this many cells."""


def cell_of(positions: np.ndarray) -> np.ndarray:
    """Counted from the first cell of the contig's margin. A position below 1 lies at the start."""
    return np.maximum(positions, 0) // CELL + MARGIN


@kernel
def _cover(bounds: np.ndarray, rows: np.ndarray, values: np.ndarray, sums: np.ndarray) -> None:
    for interval in range(len(values)):
        start, end = np.int64(bounds[2 * interval]), np.int64(bounds[2 * interval + 1])
        end = min(end, (sums.shape[1] - MARGIN) * CELL)
        while start < end:
            stop = min(end, (start // CELL + 1) * CELL)
            sums[rows[interval], start // CELL + MARGIN] += values[interval] * (stop - start)
            start = stop


def interval_means(bounds: np.ndarray, values: np.ndarray, n_cells: int) -> np.ndarray:
    """Each cell's mean of a signal that is 0 outside its intervals. `bounds` are starts and ends by turns."""
    sums = np.zeros((1, n_cells))
    _cover(bounds, np.zeros(len(values), np.int8), np.nan_to_num(values, posinf=0, neginf=0), sums)
    return sums[0] / CELL


def class_shares(bounds: np.ndarray, classes: np.ndarray, n_classes: int, n_cells: int) -> np.ndarray:
    """(classes, cells): the share of each cell that the intervals of each class cover, in FULL_SHARE parts."""
    sums = np.zeros((n_classes, n_cells))
    _cover(bounds, classes, np.ones(len(classes), np.float32), sums)
    return np.rint(sums * (FULL_SHARE / CELL)).astype(np.uint8)


@kernel
def add_known(cells: np.ndarray, values: np.ndarray, sums: np.ndarray, counts: np.ndarray) -> None:
    """Adds each finite value to its cell, if `sums` has that cell."""
    for i in range(len(cells)):
        if 0 <= cells[i] < len(sums) and np.isfinite(values[i]):
            sums[cells[i]] += values[i]
            counts[cells[i]] += 1


def filled_means(sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The mean of each cell's SNPs. An empty cell lies on the line between its neighbours, or is NaN if far off."""
    known, cells = np.flatnonzero(counts), np.arange(len(counts))
    if not len(known):
        return np.full(len(counts), np.nan)
    means = np.interp(cells, known, sums[known] / counts[known])
    n_so_far = np.cumsum(counts > 0)
    before, after = known[(n_so_far - 1).clip(min=0)], known[(n_so_far - (counts > 0)).clip(max=len(known) - 1)]
    to_before, to_after = np.abs(cells - before), np.abs(after - cells)
    # Across a wide gap, the far side may be another contig.
    nearest = np.where(to_before <= to_after, before, after)
    means = np.where(to_before + to_after > 2 * WIDEST_GAP, means[nearest], means)
    return np.where(np.minimum(to_before, to_after) > WIDEST_GAP, np.nan, means)
