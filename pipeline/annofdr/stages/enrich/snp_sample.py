"""Each SNP's posterior of being causal within its window, and a weighted sample that has all the likely ones."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from annofdr import pvalues
from annofdr.genome import place_keys
from annofdr.stats.cfdr import sampling, traits
from annofdr.stats.enrich.genome_wide import DRAWS_PER_LOCUS
from annofdr.stats.reduce import pca
from annofdr.store.cells import cells_at
from annofdr.store.matrix import Matrix
from annofdr.store.neighbourhoods import Neighbourhoods
from annofdr.store.partitions import Axis, Segment
from annofdr.store.store import Store


@dataclass(frozen=True)
class Sample:
    """SNPs in genome order, along the last axis of each array."""

    cell: np.ndarray
    weight: np.ndarray
    posterior: np.ndarray
    of_ld: np.ndarray
    """Covariates: the density of SNPs, and the LD score and frequency if the run has them."""
    shapes: np.ndarray
    """Their LD profiles; no rows without a panel."""
    states: np.ndarray
    tracks: np.ndarray

    @classmethod
    def join(cls, parts: Sequence["Sample"]) -> "Sample":
        return cls(*(np.concatenate(own, axis=-1) for own in zip(*(vars(p).values() for p in parts), strict=True)))

    def within(self, cells: slice) -> "Sample":
        rows = slice(*np.searchsorted(self.cell, [cells.start, cells.stop]))
        return Sample(*(values[..., rows] for values in vars(self).values()))

    @property
    def block(self) -> pca.Block:
        return pca.Block(self.states, self.tracks)


def count_snps(store: Store, chrom: int) -> np.ndarray:
    """As `traits.count_by_cell`, of a whole contig."""
    parts = [traits.count_by_cell(store.read("pos", span)) for span in store.axis.chunks(store.axis.spans[chrom])]
    return np.sum([np.pad(part, (0, len(parts[-1]) - len(part))) for part in parts], axis=0)


def _posteriors(store: Store, segment: Segment, positions: np.ndarray, prior: float) -> np.ndarray:
    wider = store.rows_between(segment.chrom, int(positions[0]) - traits.REACH, int(positions[-1]) + traits.REACH)
    ratios = traits.log_posterior_ratio(store.read("pos", wider), pvalues.to_z(store.read("neg_log10_p", wider)), prior)
    return np.asarray(prior * np.expm1(ratios[segment.rows.start - wider.start :][: segment.size]))


@dataclass(frozen=True)
class Sampler:
    matrix: Matrix
    neighbourhoods: Neighbourhoods | None
    cell_axis: Axis
    counts: dict[int, np.ndarray]
    """Each contig's `count_snps`."""
    prior: float

    def _of_segment(self, segment: Segment) -> tuple[np.ndarray, ...]:
        """The places that are drawn in the span; their weights, posteriors and the SNPs in their windows."""
        store = self.matrix.store
        positions = store.read("pos", segment.rows)
        posterior = _posteriors(store, segment, positions, self.prior)
        rate = sampling.SAMPLE_SIZE / store.axis.n_variants
        rows, weights = sampling.draw(place_keys(segment.chrom, positions), rate, posterior * DRAWS_PER_LOCUS / rate)
        is_used = ~store.axis.genome.in_mhc(segment.chrom, positions[rows])
        rows = rows[is_used]
        sizes = traits.window_sizes(self.counts[segment.chrom])[np.maximum(positions[rows], 0) // traits.CELL]
        return segment.within.start + rows, weights[is_used], posterior[rows], sizes

    def draw(self, span: slice) -> Sample:
        store = self.matrix.store
        parts = map(self._of_segment, store.axis.segments(span))
        places, weights, posterior, sizes = map(np.concatenate, zip(*parts, strict=True))
        # A causal SNP may be as likely at each SNP, or in each window however many SNPs that has.
        of_ld, shapes = [np.log(sizes), 1 / sizes], np.empty((0, len(places)), np.uint8)
        if self.neighbourhoods:
            around = self.neighbourhoods.around(span, places)
            of_ld += [*np.nan_to_num(around.by_snp), *np.isnan(around.by_snp)]
            shapes = shapes if around.shapes is None else around.shapes
        cell = cells_at(self.cell_axis, store.read("chrom", span)[places], store.read("pos", span)[places])
        block = self.matrix.at(span.start + places)
        return Sample(cell, weights, posterior, np.array(of_ld, np.float32), shapes, block.states, block.tracks)
