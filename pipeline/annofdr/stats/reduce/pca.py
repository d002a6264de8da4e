"""Principal components of annotations, from per-chunk cross-products that merge by addition."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import scipy.linalg
import scipy.sparse

from annofdr.kernels import kernel

UNCOVERED = -2
"""State of a SNP on a chromosome that a segmentation lacks. It counts as the mean."""
NO_MARK = -1
"""State of a SNP between a segmentation's intervals."""
WIDEST_EXACT = 8192
"""With more features than this, their cross-products would not fit a worker."""


@kernel
def count_states(states: np.ndarray) -> np.ndarray:
    """The SNPs in each state, which may be indexed by NO_MARK and UNCOVERED too."""
    # Neighbours share a state; four rows of counts keep their additions from waiting on each other.
    counts = np.zeros((4, 256), np.int64)
    codes = states.view(np.uint8)
    for i in range(len(codes)):
        counts[i & 3, codes[i]] += 1
    return counts[0] + counts[1] + counts[2] + counts[3]


@kernel
def sum_known(values: np.ndarray) -> tuple[float, int]:
    """The sum and the number of a track's finite values. Infinite ones are made NaN in place."""
    total, count = 0.0, 0
    for i in range(len(values)):
        if values[i] == 0:  # as most of a track of peaks is
            count += 1
        elif np.isfinite(values[i]):
            total += values[i]
            count += 1
        else:
            values[i] = np.nan
    return total, count


@kernel
def _mark_changes(before: np.ndarray, after: np.ndarray, changed: np.ndarray) -> None:
    for i in range(len(changed)):
        changed[i] |= before[i] != after[i]


@dataclass(frozen=True)
class Block:
    """The annotations of some SNPs."""

    states: np.ndarray
    """(segmentations, SNPs) int8"""
    tracks: np.ndarray
    """(tracks, SNPs); NaN is missing, and counts as the mean."""

    @classmethod
    def join(cls, blocks: Sequence["Block"]) -> "Block":
        return cls(np.hstack([block.states for block in blocks]), np.hstack([block.tracks for block in blocks]))

    def take(self, rows: np.ndarray) -> "Block":
        return Block(self.states.take(rows, axis=1), self.tracks.take(rows, axis=1))

    def changes(self) -> np.ndarray:
        """Whether each SNP's annotations differ from those of the SNP before it."""
        changed = np.zeros(self.states.shape[1], bool)
        changed[:1] = True
        for values in (*self.states, *self.tracks.view(np.int32)):
            _mark_changes(values[:-1], values[1:], changed[1:])
        return changed

    def firsts(self, starts: np.ndarray) -> "Block":
        """One SNP of each run that `changes` marks. With continuous tracks, that is every SNP."""
        return self if len(starts) == self.states.shape[1] else self.take(starts)

    def annotated(self) -> np.ndarray:
        return (self.states != UNCOVERED).any(axis=0) | ~np.isnan(self.tracks).all(axis=0)


@kernel
def _centre(tracks: np.ndarray, means: np.ndarray, centred: np.ndarray) -> None:
    for track in range(len(tracks)):
        for i in range(tracks.shape[1]):
            centred[track, i] = 0 if np.isnan(tracks[track, i]) else tracks[track, i] - means[track]


@dataclass(frozen=True)
class Features:
    """The columns of the annotation matrix: each segmentation's marks, one-hot, then the tracks.

    A *level* is one value of one segmentation's state, UNCOVERED and NO_MARK included.
    """

    n_marks: np.ndarray
    """Of each segmentation."""
    means: np.ndarray
    """Of each feature, over the SNPs that have it."""

    @property
    def n_levels(self) -> int:
        return int((self.n_marks - UNCOVERED).sum())

    @property
    def first_features(self) -> np.ndarray:
        """Of each segmentation, and then of the tracks."""
        return np.r_[0, np.cumsum(self.n_marks)]

    @property
    def first_levels(self) -> np.ndarray:
        """The level of each segmentation's state 0."""
        return np.cumsum(self.n_marks - UNCOVERED) - self.n_marks

    def centred_tracks(self, block: Block) -> np.ndarray:
        centred = np.empty(block.tracks.shape)
        _centre(np.ascontiguousarray(block.tracks), self.means[self.n_marks.sum() :], centred)
        return centred

    def encoding(self) -> scipy.sparse.csr_array:
        """(levels + tracks, features): the centred feature row of each level, and of each track."""
        *by_segmentation, track_means = np.split(self.means, np.cumsum(self.n_marks))
        blocks = [np.vstack([0 * means, -means, np.eye(len(means)) - means]) for means in by_segmentation]
        return scipy.sparse.csr_array(scipy.sparse.block_diag([*blocks, scipy.sparse.eye(len(track_means))]))

    def raw(self, block: Block) -> np.ndarray:
        """(SNPs, features) as they were read, with NaN for what is missing."""
        marks = [
            np.where(states[:, None] == UNCOVERED, np.float32("nan"), states[:, None] == np.arange(n))
            for states, n in zip(block.states, self.n_marks, strict=True)
        ]
        return np.hstack([*marks, block.tracks.T])

    def dense(self, block: Block) -> np.ndarray:
        """(SNPs, features), centred. For a few SNPs only."""
        levels = np.zeros((block.states.shape[1], self.n_levels))
        np.put_along_axis(levels, block.states.T + self.first_levels, 1, axis=1)
        return np.hstack([levels, self.centred_tracks(block).T]) @ self.encoding()


@kernel
def _book_changes(levels: np.ndarray, cell: int, changes: np.ndarray, to_come: np.ndarray, half: np.ndarray) -> None:
    """At one cell type's changes: where several change at once, those before it have, and those after it have not."""
    for run in changes:
        ended, begun, snps = half[levels[run - 1, cell]], half[levels[run, cell]], to_come[run]
        for other in levels[run, :cell]:
            ended[other] -= snps
            begun[other] += snps
        for other in levels[run - 1, cell + 1 :]:
            ended[other] -= snps
            begun[other] += snps
        ended[levels[run - 1, cell]] -= snps / 2
        begun[levels[run, cell]] += snps / 2


def _count_pairs(runs: np.ndarray, lengths: np.ndarray, first_levels: np.ndarray, half: np.ndarray) -> None:
    """Add to `half` so that half + half.T counts the SNPs that have each pair of levels.

    Neighbours mostly share their states, so only changes are booked: a pair that begins is credited
    with all the SNPs still to come, and a pair that ends gives them back.
    """
    to_come = np.cumsum(lengths[::-1], dtype=float)[::-1].copy()
    levels = np.ascontiguousarray(runs.T).astype(np.uint16) + first_levels.astype(np.uint16)
    half[np.ix_(levels[0], levels[0])] += to_come[0] / 2
    for cell, own in enumerate(runs):  # one at a time, so that its rows of `half` stay in the cache
        _book_changes(levels, cell, np.flatnonzero(own[1:] != own[:-1]) + 1, to_come, half)


def cross_products(features: Features, blocks: Iterable[Block]) -> np.ndarray:
    """Sums of products of levels and centred tracks. Those of disjoint SNPs add up."""
    split = features.n_levels
    n_tracks = len(features.means) - features.n_marks.sum()
    half = np.zeros((split + n_tracks, split + n_tracks))
    for whole in blocks:
        starts = np.flatnonzero(whole.changes())
        block, lengths = whole.firsts(starts), np.diff(starts, append=whole.states.shape[1])
        if split:
            _count_pairs(block.states, lengths, features.first_levels, half)
        if n_tracks:
            tracks, roots = features.centred_tracks(block), np.sqrt(lengths)
            tracks *= roots
            half[split:, split:] += tracks @ tracks.T / 2
        if split and n_tracks:
            levels = (block.states.T + features.first_levels).ravel()
            firsts = np.arange(len(roots) + 1) * len(block.states)
            one_hot = scipy.sparse.csr_array((roots.repeat(len(block.states)), levels, firsts), (len(roots), split))
            half[:split, split:] += one_hot.T @ tracks.T
    return half + half.T


@dataclass(frozen=True)
class Components:
    loadings: np.ndarray
    """(components, features)"""
    scale: np.ndarray
    """What each centred feature is divided by; 1 for a constant one."""
    variance: np.ndarray
    variance_ratio: np.ndarray

    @classmethod
    def tidy(cls, loadings: np.ndarray, scale: np.ndarray, variance: np.ndarray, total: float) -> "Components":
        """Drop components without variance, and make each one's largest loading positive."""
        real = variance > 1e-10 * total
        loadings = loadings[real]
        largest = np.abs(loadings).round(9).argmax(axis=1)
        signs = np.sign(loadings[np.arange(len(loadings)), largest])
        return cls(loadings * signs[:, None], scale, variance[real], variance[real] / max(total, 1e-300))


def _scale(variances: np.ndarray, means: np.ndarray, scaled: bool) -> tuple[np.ndarray, np.ndarray]:
    varies = variances > 1e-14 * means**2
    return np.sqrt(np.where(varies & scaled, variances, 1)), varies


def fit(features: Features, products: np.ndarray, n_snps: int, n_components: int, scaled: bool) -> Components:
    """The exact PCA of the whole matrix."""
    encoding = features.encoding()
    scatter = encoding.T @ products @ encoding
    scale, varies = _scale(scatter.diagonal() / n_snps, features.means, scaled)
    covariance = scatter * np.outer(varies / scale, varies / scale) / max(n_snps - 1, 1)
    width = len(scale)
    variance, vectors = scipy.linalg.eigh(covariance, subset_by_index=(max(width - n_components, 0), width - 1))
    return Components.tidy(vectors.T[::-1], scale, variance[::-1], float(np.trace(covariance)))


def fit_wide(features: Features, sample: Block, n_components: int, scaled: bool) -> Components:
    """An approximate PCA from a sample of SNPs, for more than WIDEST_EXACT features."""
    from sklearn.decomposition import IncrementalPCA  # slow to import, and seldom needed

    n = sample.states.shape[1]
    n_kept = min(2 * n_components, n, len(features.means))  # spare ones make the first more exact
    batches = [sample.take(rows) for rows in np.array_split(np.arange(n), max(n // max(500, n_kept), 1))]
    squares = np.sum([np.square(features.dense(batch)).sum(axis=0) for batch in batches], axis=0)
    scale, varies = _scale(squares / n, features.means, scaled)
    incremental = IncrementalPCA(n_kept)
    for batch in batches:
        incremental.partial_fit(features.dense(batch) * (varies / scale))
    loadings, variance = incremental.components_, incremental.explained_variance_
    return Components.tidy(loadings[:n_components], scale, variance[:n_components], incremental.var_.sum())


@kernel
def _sum_levels(states: np.ndarray, first_levels: np.ndarray, table: np.ndarray, scores: np.ndarray) -> None:
    total = np.empty(table.shape[1], np.float32)
    for i in range(states.shape[1]):
        total[:] = 0
        for cell in range(states.shape[0]):
            row = table[first_levels[cell] + states[cell, i]]
            for k in range(len(total)):
                total[k] += row[k]
        for k in range(len(scores)):
            scores[k, i] = total[k]


@dataclass(frozen=True)
class Projection:
    """Gives component scores without forming the one-hot matrix."""

    features: Features
    of_levels: np.ndarray
    of_tracks: np.ndarray

    @classmethod
    def onto(cls, features: Features, loadings: np.ndarray, scale: np.ndarray) -> "Projection":
        table = features.encoding() @ (loadings / scale).T
        # Rounded, so that the last digits of an eigensolver cannot split ties.
        return cls(features, table[: features.n_levels].round(7).astype(np.float32), table[features.n_levels :])

    def __call__(self, block: Block) -> np.ndarray:
        """(components, SNPs) float32; NaN for a SNP with no annotation at all."""
        n_components = self.of_levels.shape[1]
        scores = np.empty((n_components, block.states.shape[1]), np.float32)
        padded = np.pad(self.of_levels, ((0, 0), (0, -n_components % 32)))  # whole SIMD registers
        _sum_levels(np.ascontiguousarray(block.states), self.features.first_levels, padded, scores)
        if len(self.of_tracks):
            scores += self.of_tracks.T @ self.features.centred_tracks(block)
        scores[:, ~block.annotated()] = np.nan
        return scores

    def parts(self, block: Block) -> np.ndarray:
        """(segmentations + tracks, SNPs, components): the terms that add up to the scores."""
        from_tracks = self.features.centred_tracks(block)[:, :, None] * self.of_tracks[:, None]
        return np.concatenate([self.of_levels[block.states + self.features.first_levels[:, None]], from_tracks])
