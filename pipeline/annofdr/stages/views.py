"""What the report shows around each locus: its SNPs, its genes, and the annotations that moved it."""

from dataclasses import dataclass, field
from functools import cache, partial

import numpy as np
import polars as pl

from annofdr.engine.stage import Job, Stage
from annofdr.io.annotations.genes import Regions
from annofdr.io.files import File
from annofdr.io.genotypes.plink import Fileset
from annofdr.stats import ld
from annofdr.store import genotypes, records, schema
from annofdr.store.cells import cell_axis, cells_at
from annofdr.store.matrix import Matrix
from annofdr.store.partitions import Axis
from annofdr.store.run import Run
from annofdr.store.store import Store

FLANK = 250_000
BEYOND_HITS = 25_000
"""A window reaches FLANK from the lead, and at least this far past the locus's significant SNPs."""
SNPS_EACH = 200
SNPS_IN_ALL = 60_000
"""A locus shows the larger share. With 3,500 loci, the page then stays under 10 MB."""
SNPS_NAMED = 20
SHADES = 100
"""The parts of a window in which an annotation is drawn."""
MOST_GENES = 60


def with_windows(loci: pl.DataFrame) -> pl.DataFrame:
    """Adds `first` and `last`, the positions that each locus's view spans."""
    pos, start, end = (pl.col(name).cast(pl.Int64) for name in ("pos", "start", "end"))
    first = pl.min_horizontal(pos - FLANK, start - BEYOND_HITS).clip(0)
    return loci.with_columns(first=first, last=pl.max_horizontal(pos + FLANK, end + BEYOND_HITS))


def _thinned(strength: np.ndarray, lead: int, most: int) -> np.ndarray:
    """The lead, the strongest SNPs, and evenly spaced ones of the rest."""
    order = np.argsort(-np.where(np.arange(len(strength)) == lead, np.inf, strength))
    if len(order) <= most:
        return order
    rest = np.sort(order[most // 2 :])
    return np.r_[order[: most // 2], rest[np.linspace(0, len(rest) - 1, most // 2).astype(int)]]


def _r2(fileset: Fileset, index: np.ndarray) -> np.ndarray:
    """With the first SNP. NaN where the panel cannot tell."""
    r2 = np.full(len(index), np.nan, np.float32)
    if index[0] >= 0:
        factor = ld.standardise(fileset.dosages(index[index >= 0]))
        r2[index >= 0] = np.where(factor.any(axis=1) & factor[0].any(), np.square(factor @ factor[0]), np.nan)
    return r2


@dataclass(frozen=True)
class _Stretch:
    """The rows around some neighbouring loci, read once for them all."""

    span: slice
    positions: np.ndarray
    windows: list[slice]
    """Of each locus, within the span."""

    @classmethod
    def around(cls, store: Store, loci: pl.DataFrame) -> "_Stretch":
        span = store.rows_between(store.axis.genome.code(loci["chrom"][0]), min(loci["first"]), max(loci["last"]))
        positions = store.read("pos", span)
        bounds = np.searchsorted(positions, np.c_[loci["first"], loci["last"] + 1].astype(np.int64))
        return cls(span, positions, [slice(*own) for own in bounds.tolist()])


def snps_of(store: Store, loci: pl.DataFrame, fileset: Fileset | None, most: int) -> pl.DataFrame:
    """For neighbouring loci `with_windows`: rows of VIEW_SNPS."""
    stretch = _Stretch.around(store, loci)
    levels = {name: store.read(name, stretch.span) for name in ("neg_log10_p", "neg_log10_v")}
    strength, leads = np.maximum(*levels.values()), loci["variant"].to_numpy() - stretch.span.start
    chosen = [
        own.start + _thinned(strength[own], at - own.start, most)
        for own, at in zip(stretch.windows, leads, strict=True)
    ]
    rows, is_named = np.concatenate(chosen), np.concatenate([np.arange(len(own)) < SNPS_NAMED for own in chosen])
    ids = store.column("id", stretch.span, rows[is_named])
    columns = {
        "locus": loci["locus"].to_numpy().astype(np.int32).repeat(list(map(len, chosen))),
        "pos": stretch.positions[rows],
        "id": ids.clear(len(rows)).scatter(np.flatnonzero(is_named), ids),
        **{name: level[rows].astype(np.float32) for name, level in levels.items()},
    }
    if fileset:
        index = store.read("panel_row", stretch.span)
        columns["r2"] = np.concatenate([_r2(fileset, index[own]) for own in chosen])
    return pl.DataFrame(columns, nan_to_null=True)


def _as_digits(values: np.ndarray) -> str:
    values = np.nan_to_num(values).astype(float)
    values -= min(values.min(), 0)
    return "".join(map(str, np.ceil(9 * values / max(values.max(), 1e-300)).clip(0, 9).astype(int).tolist()))


def _tracks_of(matrix: Matrix, cells: Axis, loci: pl.DataFrame, named: pl.DataFrame) -> pl.DataFrame:
    """For neighbouring loci: rows of VIEW_TRACKS."""
    store, stretch = matrix.store, _Stretch.around(matrix.store, loci)
    chrom = store.axis.genome.code(loci["chrom"][0])
    extent = np.array([min(loci["first"]), max(loci["last"])])
    ends = cells_at(cells, chrom, extent).clip(max=cells.spans[chrom].stop - 1)
    by_cell = cache(partial(store.read, "cell_value", slice(ends[0], ends[1] + 1)))
    by_snp = cache(partial(matrix.feature, span=stretch.span))
    windows = dict(zip(loci["locus"], zip(loci["first"], loci["last"], stretch.windows, strict=True), strict=True))
    shades = []
    for locus, row, is_nearby in named["locus", "row", "is_nearby"].rows():
        first, last, rows = windows[locus]
        if is_nearby:
            middles = first + (np.arange(SHADES) + 0.5) * (last - first) / SHADES
            values = by_cell()[row, cells_at(cells, chrom, middles.astype(int)).clip(max=ends[1]) - ends[0]]
        else:
            part = (stretch.positions[rows].astype(np.int64) - first) * SHADES // (last - first + 1)
            sums = np.bincount(part, np.nan_to_num(by_snp(row)[rows]), SHADES)
            values = sums / np.bincount(part, None, SHADES).clip(1)
        shades.append(_as_digits(values))
    return named.select("locus", "label", shades=pl.Series(shades, dtype=pl.String))


def _genes_of(genes: Regions, loci: pl.DataFrame, chrom: int) -> pl.DataFrame:
    """For one contig's loci: rows of VIEW_GENES, those nearest each lead first."""
    near = loci.select("locus", "pos", "first", "last").join_where(
        genes.rows.filter(chrom=chrom), pl.col("start") <= pl.col("last"), pl.col("end") >= pl.col("first")
    )
    distance = pl.max_horizontal(pl.col("start") - pl.col("pos"), pl.col("pos") - pl.col("end"))
    near = near.sort("locus", distance, "name").filter(pl.int_range(pl.len()).over("locus") < MOST_GENES)
    return near.select(list(schema.VIEW_GENES.columns))


@dataclass(frozen=True)
class Views(Stage[records.Followup]):
    stages: tuple[str, ...]
    genes: Regions | None = field(default=None, compare=False)
    beds: tuple[File, ...] = field(default=(), compare=False)
    """The stages of the loci and of the panel vouch for these two."""

    name = "views"
    record = records.Followup
    writes = schema.VIEW_SNPS.variables | schema.VIEW_GENES.variables | schema.VIEW_TRACKS.variables

    @classmethod
    def of(cls, run: Run, genes: Regions | None = None, beds: tuple[File, ...] = ()) -> "Views":
        """A migrated run lacks some stages."""
        wanted = ("variants", "annotations", "panel", "neighbourhoods", "score", "loci")
        return cls(tuple(filter(run.has, wanted)), genes, beds)

    @property
    def reads(self) -> tuple[str, ...]:
        return self.stages

    def compute(self, job: Job) -> records.Followup:
        runner, store, genome = job.runner, job.store, job.store.axis.genome
        loci, named = with_windows(store.table(schema.LOCI)), store.table(schema.NAMED_TRACKS)
        if loci.is_empty():
            return records.Followup()
        filesets = genotypes.filesets(job.run.record("panel", records.Panel), self.beds) if self.beds else {}
        most, matrix, cells = max(SNPS_EACH, SNPS_IN_ALL // len(loci)), Matrix.of(job.run), cell_axis(store)
        snps, tracks = [], []
        for chrom, own in store.axis.by_partition(loci):
            label, fileset = f"locus{own['locus'][0]}", filesets.get(chrom)
            snps.append(runner.task("view_snps", label, snps_of, store, own, fileset, most))
            if len(named) and len(wanted := named.filter(pl.col("locus").is_in(own["locus"].to_list()))):
                tracks.append(runner.task("view_tracks", label, _tracks_of, matrix, cells, own, wanted))
        found = runner.compute([*snps, *tracks])
        job.writer.save_table(schema.VIEW_SNPS, pl.concat(found[: len(snps)], how="diagonal"))
        if tracks:
            job.writer.save_table(schema.VIEW_TRACKS, pl.concat(found[len(snps) :]))
        if self.genes:
            genes = (_genes_of(self.genes, own, genome.code(own["chrom"][0])) for own in loci.partition_by("chrom"))
            job.writer.save_table(schema.VIEW_GENES, pl.concat(genes))
        return records.Followup()
