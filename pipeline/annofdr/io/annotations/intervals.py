"""BED and its relatives: 0-based, half-open intervals, looked up at 1-based positions."""

import re
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from annofdr import builds
from annofdr.builds import Build
from annofdr.errors import InputError
from annofdr.genome import Genome, natural_order
from annofdr.io import contigs
from annofdr.io.files import File
from annofdr.io.text import blocks
from annofdr.io.text.blocks import Field, Fields
from annofdr.io.text.layout import ALIGNED, Layout, find_layout
from annofdr.kernels import kernel

MOST_MARKS = 127
"""A state is stored as one signed byte."""
MOST_CLASHING = 0.02
"""Of a file's intervals. A liftover leaves a few that overlap; two tracks in one file leave most."""
OTHER_CONTIG = "they lie on contigs that are not analysed"
_COORDINATE = re.compile(r"\d[\d,.'\u2019\s]*([eE]\+?\d+)?")


@dataclass(frozen=True)
class Bed:
    rows: pl.DataFrame
    """`line`, `chrom` as a code, `start`, `end`, and the further fields that were asked for."""
    build: Build
    skipped: Counter[str]


def bed_layout(file: File, n_fields: int, wanted: str) -> Layout:
    def fitness(row: list[str]) -> int:
        return len(row) >= n_fields and row[0][:1] != "#" and all(map(_COORDINATE.fullmatch, row[1:3]))

    layout = find_layout(file, fitness, f"BED rows with {n_fields} or more fields ({wanted})", has_header=False)
    starts = [at for at, name in enumerate(layout.headings) if re.fullmatch("(?i)(chrom_?)?start", name)]
    if starts and starts != [1]:
        raise InputError(
            f"{file} has start as its field {starts[0] + 1}, but BED begins with chromosome, start and end. Save it "
            "without row names or an index, and with starts counted from 0."
        )
    return layout


def _without_loose_words(layout: Layout) -> Layout:
    """Where spaces separate the fields, a label of two words would be cut to its first."""
    if len(layout.names) > 4 and not re.fullmatch(r"[-+.\d]+", layout.names[4]):
        raise InputError(
            f"{layout.file}, line {layout.first_line}: the label seems to hold a space. Separate the fields by tabs."
        )
    return replace(layout, open_ended=False)


def read_bed(file: File, genome: Genome, extra: Fields | None = None) -> Bed:
    fields = {"chrom": (0, Field.TEXT), "start": (1, Field.POSITION), "end": (2, Field.POSITION), **(extra or {})}
    n_fields = max(index for index, _ in fields.values()) + 1
    layout = bed_layout(file, n_fields, ", ".join(fields))
    if layout.separator == ALIGNED and fields.get("value") == (3, Field.TEXT):
        layout = _without_loose_words(layout)
    else:
        layout = replace(layout, names=layout.names[:n_fields])
    rows = blocks.read_whole(layout, fields)
    start, end = rows["start"], rows["end"]
    for line in rows["line"].filter((start < 0) | (start > end) | (end >= 2**31) | rows["chrom"].is_null()).head(1):
        raise InputError(f"{file}, line {line}: an interval needs a chromosome, and 0 <= start <= end < 2^31.")
    chrom = contigs.codes(rows["chrom"], genome, start)
    n_rows = len(rows)
    rows = rows.with_columns(chrom, start.cast(pl.Int32), end.cast(pl.Int32))
    if not chrom.min():
        rows = rows.filter(chrom > 0)
    if rows.is_empty():
        known = ", ".join([*genome.contigs[:3], "...", genome.contigs[-1]])
        raise InputError(f"{file} has no interval on the GWAS's chromosomes ({known}). Check its first column.")
    # Windows are often padded past a chromosome's end, so only their starts tell the build.
    build = builds.infer(file.name, contigs.furthest(rows["chrom"], rows["start"])) if genome.is_human else Build()
    return Bed(rows, build, +Counter({OTHER_CONTIG: n_rows - len(rows)}))


@kernel
def _fill(bounds: np.ndarray, values: np.ndarray, positions: np.ndarray, found: np.ndarray) -> None:
    """One walk along ascending bounds and positions. What lies in a gap is left as it is."""
    passed = np.searchsorted(bounds, positions[0])
    for i in range(len(positions)):
        while passed < len(bounds) and bounds[passed] < positions[i]:
            passed += 1
        if passed % 2:
            found[i] = values[passed // 2]


@dataclass(frozen=True)
class Intervals:
    """One file's intervals by chromosome code, each with a value."""

    by_chromosome: dict[int, tuple[np.ndarray, np.ndarray]]
    """The ascending bounds that cut a chromosome into gaps and intervals by turns, and the intervals' values."""
    marks: list[str]
    """For a segmentation, the label of each value."""
    build: Build
    skipped: Counter[str]

    def at(self, chrom: int, positions: np.ndarray, between: float) -> np.ndarray | None:
        """The value at each of some ascending positions; None if the file lacks the chromosome."""
        if chrom not in self.by_chromosome:
            return None
        bounds, values = self.by_chromosome[chrom]
        found = np.full(len(positions), between, values.dtype)
        _fill(bounds, values, positions, found)
        return found


def _labelled(file: File, genome: Genome) -> tuple[Bed, np.ndarray, list[str]]:
    bed = read_bed(file, genome, {"value": (3, Field.TEXT)})
    marks = sorted(bed.rows["value"].unique().drop_nulls(), key=natural_order)
    if not marks:
        raise InputError(f"{file} has no labels in its fourth field. If it lists peaks, use --peaks.")
    for line in bed.rows["line"].filter(bed.rows["value"].is_null()).head(1):
        raise InputError(f"{file}, line {line}: the fourth field has no label. Add one, or remove the line.")
    if len(marks) > MOST_MARKS:
        raise InputError(
            f"{file} has {len(marks):,} different labels in its fourth field; a segmentation may have {MOST_MARKS}. "
            "If it lists peaks, give it with --peaks."
        )
    return bed, bed.rows["value"].cast(pl.Enum(marks)).to_physical().cast(pl.Int8).to_numpy(), marks


def _valued(file: File, genome: Genome, kind: str) -> tuple[Bed, np.ndarray, list[str]]:
    if kind == "segments":
        return _labelled(file, genome)
    if kind == "peaks":
        bed = read_bed(file, genome)
        return bed, np.ones(len(bed.rows), np.float32), []
    bed = read_bed(file, genome, {"value": (3, Field.NUMBER)})
    if not bed.rows["value"].count():
        raise InputError(f"{file} has no numbers in its fourth field, so it is not a bedGraph.")
    bed.skipped.update(+Counter({"their value is not a number": bed.rows["value"].null_count()}))
    return bed, bed.rows["value"].cast(pl.Float32).to_numpy(), []


def read_intervals(file: File, kind: str, genome: Genome) -> Intervals:
    """Read segments, peaks or a bedGraph signal."""
    bed, all_values, marks = _valued(file, genome, kind)
    chrom, all_starts, all_ends = (bed.rows[name].to_numpy() for name in ("chrom", "start", "end"))
    bed.skipped.update(+Counter({"they hold no base": int((all_starts == all_ends).sum())}))
    by_chromosome, clashing_lines = {}, list[int]()
    for code, rows in contigs.rows_by_chromosome(chrom, all_starts < all_ends).items():
        if (np.diff(all_starts[rows]) <= 0).any():
            rows = np.arange(len(chrom))[rows][np.lexsort((all_ends[rows], all_starts[rows]))]
        starts, ends, values = all_starts[rows], all_ends[rows], all_values[rows]
        # Where intervals overlap, the earlier one counts.
        bounds = np.maximum.accumulate(np.stack([starts, ends], axis=1).ravel())
        clashes = 1 + np.flatnonzero((starts[1:] < bounds[1:-1:2]) & (values[1:] != values[:-1]))
        clashing_lines += bed.rows["line"].to_numpy()[rows][clashes].tolist() if len(clashes) else []
        by_chromosome[code] = bounds, values
    if len(clashing_lines) > MOST_CLASHING * len(chrom):
        raise InputError(
            f"{file}, line {clashing_lines[0]}: this interval overlaps one with another value, so a SNP there would "
            "have two. Give one file for each cell type or track, or give it with --peaks."
        )
    bed.skipped.update(
        +Counter({"an earlier interval with another value overlaps them, at least in part": len(clashing_lines)})
    )
    return Intervals(by_chromosome, marks, bed.build, bed.skipped)
