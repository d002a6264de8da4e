"""Each annotation over all the bases of each cell, so that SNPs which the GWAS lacks count too."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from upath import UPath

from annofdr.engine import scratch
from annofdr.genome import place_keys
from annofdr.ingest.pieces import Piece, plan
from annofdr.io.annotations import bigwig, state_classes
from annofdr.io.annotations.intervals import Intervals
from annofdr.io.annotations.sheet import Source
from annofdr.stats.tagging import cells
from annofdr.store.cells import cells_at
from annofdr.store.partitions import Axis
from annofdr.store.store import Store, Writer

_Rows = tuple[np.ndarray, np.ndarray, Sequence[np.ndarray]]
"""The contigs and positions of some rows of a table, and each column's values."""


@dataclass(frozen=True)
class CellWriter:
    axis: Axis
    """Of the cells."""
    writer: Writer
    folder: UPath

    @property
    def whole(self) -> slice:
        return slice(0, self.axis.n_variants)

    def keep_shares(self, row: int, parsed: Intervals) -> list[str]:
        """Gives a segmentation's classes. Their shares wait in scratch until all classes are counted."""
        names, classes = state_classes.classify(parsed.marks)
        shares = np.full((len(names), self.axis.n_variants), cells.UNKNOWN_SHARE, np.uint8)
        for chrom, span in self.axis.spans.items():
            if chrom in parsed.by_chromosome:
                bounds, states = parsed.by_chromosome[chrom]
                shares[:, span] = cells.class_shares(bounds, classes[states], len(names), span.stop - span.start)
        scratch.save(self.folder / f"shares{row}", shares.ravel())
        return names

    def store_shares(self, row: int, rows: range) -> None:
        shares = scratch.load(self.folder / f"shares{row}", np.uint8, 0, len(rows) * self.axis.n_variants)
        for target, own in zip(rows, shares.reshape(len(rows), -1), strict=True):
            self.writer.write("cell_share", self.whole, own, target)

    def name_classes(self, cell_types: Sequence[str], classes: Sequence[Sequence[str]]) -> None:
        pairs = [(cell_type, name) for cell_type, own in zip(cell_types, classes, strict=True) for name in own]
        self.writer.create("cell_share", self.axis, len(pairs))
        self.writer.save("state_classes", [":".join(pair) for pair in pairs])
        self.writer.save("state_class_cell_type", [cell_type for cell_type, _ in pairs])
        self.writer.save("state_class_name", [name for _, name in pairs])

    def store_track(self, source: Source, row: int, parsed: Intervals | None) -> None:
        means = np.full(self.axis.n_variants, np.nan, np.float32)
        if parsed:
            for chrom in self.axis.spans.keys() & parsed.by_chromosome.keys():
                means[self.axis.spans[chrom]] = cells.interval_means(
                    *parsed.by_chromosome[chrom], self.axis.size(chrom)
                )
        else:
            with bigwig.open_bigwig(source.files[0], self.axis.genome) as reader:
                for chrom, span in self.axis.spans.items():
                    if (found := reader.means(chrom, cells.CELL, self.axis.size(chrom) - cells.MARGIN)) is not None:
                        means[span] = np.pad(np.nan_to_num(found, posinf=0, neginf=0), (cells.MARGIN, 0))
        self.writer.write("cell_mean", self.whole, means, row)

    def _bounds(self, span: slice) -> np.ndarray:
        """(contigs, 2): the places that some cells hold."""
        ends = [
            (s.chrom, (s.first - cells.MARGIN + np.array([0, s.size])) * cells.CELL) for s in self.axis.segments(span)
        ]
        return np.array([place_keys(chrom, own - [0, 1]) for chrom, own in ends])

    def _placed_rows(self, span: slice, placed: Sequence[Piece], n_columns: int) -> Iterator[_Rows]:
        for wanted in plan(placed, self._bounds(span)):
            for fetch in wanted.fetches:
                rows = pl.DataFrame(fetch.load())
                keys = place_keys(rows["chrom"].to_numpy(), rows["pos"].to_numpy())
                rows = rows.filter((keys >= wanted.first) & (keys <= wanted.last))
                columns = [rows[f"value{number}"].to_numpy() for number in range(n_columns)]
                yield rows["chrom"].to_numpy(), rows["pos"].to_numpy(), columns

    def _matched_rows(self, span: slice, store: Store, tracks: range) -> Iterator[_Rows]:
        for chrom in (segment.chrom for segment in self.axis.segments(span)):
            for chunk in store.axis.chunks(store.axis.spans[chrom]):
                columns = [store.read("track", chunk, row) for row in tracks]
                yield store.read("chrom", chunk), store.read("pos", chunk), columns

    def store_table(self, span: slice, tracks: range, placed: Sequence[Piece], store: Store) -> None:
        """From all of a table's rows if they have positions, or else from those that the `store` holds."""
        wider = slice(max(span.start - 2 * cells.WIDEST_GAP, 0), span.stop + 2 * cells.WIDEST_GAP)
        size = wider.stop - wider.start
        sums, counts = np.zeros((2, len(tracks), size))
        parts = self._placed_rows(wider, placed, len(tracks)) if placed else self._matched_rows(wider, store, tracks)
        for chrom, positions, columns in parts:
            cell = cells_at(self.axis, chrom, positions) - wider.start
            for number, values in enumerate(columns):
                cells.add_known(cell, values, sums[number], counts[number])
        own = slice(span.start - wider.start, span.stop - wider.start)
        for row, total, count in zip(tracks, sums, counts, strict=True):
            self.writer.write("cell_mean", span, cells.filled_means(total, count)[own], row)
