"""For each cell type, the regression on p of "has the same state as the control"."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import chain, pairwise

import numpy as np
import polars as pl

from annofdr.engine.runner import Runner
from annofdr.engine.stage import Job, Stage
from annofdr.errors import InputError
from annofdr.io.annotations.names import places_of
from annofdr.stages.enrich.posteriors import Subject, ranked
from annofdr.stats.enrich import jackknife
from annofdr.stats.reduce import pca
from annofdr.store import records, schema
from annofdr.store.matrix import Matrix
from annofdr.store.partitions import Segment
from annofdr.store.run import Run
from annofdr.store.store import Store

FEWEST_BLOCKS = 3
"""For a jackknife of two parameters."""


@dataclass(frozen=True)
class _Stretch:
    """Where a segment's usable SNPs lie among the jackknife's blocks."""

    first_block: int
    starts: np.ndarray


@dataclass(frozen=True)
class _Sums:
    first_block: int
    bins: np.ndarray
    totals: np.ndarray
    covered: np.ndarray
    """(blocks, cell types)"""


def _usable(store: Store, segment: Segment, control: int) -> np.ndarray:
    in_mhc = store.axis.genome.in_mhc(segment.chrom, store.read("pos", segment.rows))
    return ~in_mhc & (store.read("state", segment.rows, control) != pca.UNCOVERED)


def _count(store: Store, span: slice, control: int) -> list[int]:
    return [int(_usable(store, segment, control).sum()) for segment in store.axis.segments(span)]


def _stretches(segments: Sequence[Segment], counts: Sequence[int], n_snps: int) -> tuple[dict[int, _Stretch], int]:
    """By each segment's first row; and the number of blocks."""
    found, n_blocks = {}, 0
    for chrom in dict.fromkeys(segment.chrom for segment in segments):
        own = [
            (segment, count)
            for segment, count in zip(segments, counts, strict=True)
            if segment.chrom == chrom and count
        ]
        starts, first = jackknife.block_starts(sum(count for _, count in own), n_snps) if own else np.empty(0), 0
        for segment, count in own:
            number, within = jackknife.blocks_within(starts, first, first := first + count)
            found[segment.rows.start] = _Stretch(n_blocks + number, within)
        n_blocks += len(starts)
    return found, n_blocks


def _sums(matrix: Matrix, span: slice, control: int, stretches: dict[int, _Stretch]) -> list[_Sums]:
    store, firsts = matrix.store, matrix.features.first_features
    # Each segmentation numbers its own marks, so compare their names. As indices, the two negative states come last.
    _, by_name = np.unique(matrix.labels, return_inverse=True)
    codes = [
        np.r_[by_name[first:stop], pca.UNCOVERED, pca.NO_MARK].astype(np.int32) for first, stop in pairwise(firsts)
    ]
    found = []
    for segment in (own for own in store.axis.segments(span) if own.rows.start in stretches):
        usable, stretch = _usable(store, segment, control), stretches[segment.rows.start]
        states = store.read("state", segment.rows)[:, usable]
        of_control = codes[control][states[control]]
        is_same = np.array([own[row] == of_control for own, row in zip(codes, states, strict=True)])
        p = 10 ** -store.read("neg_log10_p", segment.rows)[usable]
        covered = np.tile((states != pca.UNCOVERED).any(axis=1), (len(stretch.starts), 1))
        found.append(_Sums(stretch.first_block, *jackknife.regression_sums(p, is_same, stretch.starts), covered))
    return found


def specificity(runner: Runner, run: Run, control: str) -> pl.DataFrame:
    cells = [source.cell_type for source in run.annotations.segmentations]
    if not (places := places_of(control, cells)) or len(cells) < 2:
        raise InputError(
            f"--control must be one of two or more segmentations of the run. It has: {', '.join(cells) or 'none'}. "
            "They are named after their files, or by the run's --sheet."
        )
    row, matrix, axis = places[0], Matrix.of(run), run.store.axis
    spans = axis.partitions()
    counts = runner.compute([runner.task("count", axis.label(span), _count, run.store, span, row) for span in spans])
    stretches, n_blocks = _stretches(
        [s for span in spans for s in axis.segments(span)], list(chain(*counts)), axis.n_variants
    )
    if not n_blocks:
        raise InputError(f"The control {control} covers none of the run's SNPs outside the MHC.")
    tasks = [runner.task("specificity", axis.label(span), _sums, matrix, span, row, stretches) for span in spans]
    bins = np.zeros((n_blocks, jackknife.P_BINS, 2))
    totals = np.zeros((n_blocks, len(cells), 2))
    covered = np.zeros((n_blocks, len(cells)), bool)
    for part in chain(*runner.compute(tasks)):
        blocks = slice(part.first_block, part.first_block + len(part.bins))
        bins[blocks] += part.bins
        totals[blocks] += part.totals
        covered[blocks] |= part.covered
    rows = [
        {"cell_type": cell, "control": cells[row]}
        | asdict(jackknife.regression(bins[covered[:, n]], totals[covered[:, n], n]))
        for n, cell in enumerate(cells)
        if n != row and covered[:, n].sum() >= FEWEST_BLOCKS
    ]
    if not rows:
        raise InputError("There are too few SNPs in both the control and any other cell type.")
    return pl.DataFrame(rows).with_columns(z=pl.col("slope") / pl.col("slope_se"))


@dataclass(frozen=True)
class Specificity(Stage[records.Followup]):
    subject: Subject
    control: str

    name = "specificity"
    record = records.Followup
    writes = schema.SPECIFICITY.variables
    files = ("enrich/specificity.tsv",)

    @property
    def reads(self) -> tuple[str, ...]:
        return self.subject.reads

    def compute(self, job: Job) -> records.Followup:
        table = specificity(job.runner, self.subject.run.only(self.subject.stages), self.control)
        table = ranked(table, is_two_sided=True)
        job.writer.save_table(schema.SPECIFICITY, table)
        job.save_table(self.files[0], table)
        return records.Followup({"study": self.subject.study})
