"""How the SNPs are cut up: into contigs, which are folds; chunks, which are files; and partitions, which are tasks."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import numpy as np
import polars as pl

from annofdr.genome import Genome
from annofdr.store import records

CHUNKS_PER_PARTITION = 2
"""Half a million SNPs by default: a task of a few tenths of a second and about 200 MB."""


@dataclass(frozen=True)
class Segment:
    """The part of a span that lies on one contig."""

    chrom: int
    fold: int
    rows: slice
    """In the store."""
    within: slice
    """In the span."""
    first: int
    """Its first SNP's place on the contig."""

    @property
    def size(self) -> int:
        return int(self.rows.stop - self.rows.start)


@dataclass(frozen=True)
class Axis:
    """The dimension `variants`, in genome order."""

    genome: Genome
    sizes: tuple[tuple[int, int], ...]
    chunk_size: int

    @classmethod
    def of(cls, variants: records.Variants) -> "Axis":
        return cls(variants.genome, variants.sizes, variants.chunk_size)

    @cached_property
    def spans(self) -> Mapping[int, slice]:
        """Each contig's rows."""
        ends = accumulate(size for _, size in self.sizes)
        return {chrom: slice(end - size, end) for (chrom, size), end in zip(self.sizes, ends, strict=True)}

    @cached_property
    def n_variants(self) -> int:
        return sum(size for _, size in self.sizes)

    def size(self, chrom: int) -> int:
        return int(self.spans[chrom].stop - self.spans[chrom].start)

    def chunks(self, span: slice | None = None, n_chunks: int = 1) -> Iterator[slice]:
        """Cut a span, or all rows, at every `n_chunks` chunks."""
        start, stop = (span.start, span.stop) if span else (0, self.n_variants)
        size = self.chunk_size * n_chunks
        return (slice(max(at, start), min(at + size, stop)) for at in range(start - start % size, stop, size))

    def partitions(self, span: slice | None = None) -> list[slice]:
        return list(self.chunks(span, CHUNKS_PER_PARTITION))

    def label(self, span: slice) -> str:
        """For the dashboard."""
        return f"part{span.start // (self.chunk_size * CHUNKS_PER_PARTITION)}"

    def segments(self, span: slice) -> list[Segment]:
        found = []
        for fold, (chrom, own) in enumerate(self.spans.items()):
            start, stop = max(span.start, own.start), min(span.stop, own.stop)
            if start < stop:
                within = slice(start - span.start, stop - span.start)
                found.append(Segment(chrom, fold, slice(start, stop), within, start - own.start))
        return found

    def partitions_of(self, chrom: int) -> slice:
        """The numbers of the partitions that hold a contig."""
        size = self.chunk_size * CHUNKS_PER_PARTITION
        return slice(self.spans[chrom].start // size, (self.spans[chrom].stop - 1) // size + 1)

    def groups(self, rows: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        """Ascending rows by chunk: the span that holds some, and their places in it."""
        for group in np.split(rows, np.flatnonzero(np.diff(rows // self.chunk_size)) + 1):
            yield (slice(int(group[0]), int(group[-1]) + 1), group - group[0]) if len(group) else (slice(0, 1), group)

    def by_partition(self, table: pl.DataFrame) -> list[tuple[int, pl.DataFrame]]:
        """A table's rows by the contig and the partition of their `variant`, with each group's contig."""
        rows, chroms = table["variant"].to_numpy(), list(self.spans)
        fold = np.searchsorted([span.stop for span in self.spans.values()], rows, "right")
        keys = pl.Series("fold", fold), pl.Series("partition", rows // (self.chunk_size * CHUNKS_PER_PARTITION))
        return [(chroms[own], group) for (own, _), group in table.group_by(*keys, maintain_order=True)]

    def shifted(self, segment: Segment) -> list[slice]:
        """The rows that lie half a contig further on than a segment's, with the contig's ends joined."""
        own, size = self.spans[segment.chrom], self.size(segment.chrom)
        start = (segment.first + size // 2) % size
        stop = start + segment.size
        ranges = [(start, min(stop, size)), (0, stop - size)]
        return [slice(own.start + first, own.start + last) for first, last in ranges if first < last]


def key_ranges(variants: records.Variants) -> np.ndarray:
    """(partitions, 2): the first and last place of each."""
    firsts, lasts = np.array(variants.chunk_keys).T
    starts = np.arange(0, len(firsts), CHUNKS_PER_PARTITION)
    return np.c_[firsts[starts], np.maximum.reduceat(lasts, starts)]
