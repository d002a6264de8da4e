"""Peaks × samples counts: from a table, Matrix Market files, or a file of peaks for each cell type."""

import io
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl
import scipy.sparse

from annofdr import builds
from annofdr.builds import Build
from annofdr.errors import InputError
from annofdr.genome import Genome, place_keys, places_of
from annofdr.io import contigs
from annofdr.io.annotations import intervals
from annofdr.io.annotations.names import short_names
from annofdr.io.files import File
from annofdr.io.sumstats.columns import simplify
from annofdr.io.text import blocks, lines
from annofdr.io.text.blocks import Field
from annofdr.io.text.layout import Layout, find_layout

_PLACE = {
    "chr": "chrom", "chrom": "chrom", "chromosome": "chrom", "seqnames": "chrom", "start": "start",
    "chromstart": "start", "end": "end", "chromend": "end", "stop": "end", "peak": "peak", "region": "peak",
    "gc": "gc", "bias": "gc",
}  # fmt: skip
_KINDS = {"chrom": Field.TEXT, "peak": Field.TEXT, "start": Field.POSITION, "end": Field.POSITION, "gc": Field.NUMBER}
_READERS = 3
"""Of peak files at once. Each is too small to keep Polars' threads busy."""
_NOT_SAMPLES = ("", "unnamed0", "name", "id", "geneid", "score", "strand", "width", "length")


@dataclass(frozen=True)
class Accessibility:
    peaks: pl.DataFrame
    """`chrom`, `start` and `end` as in BED, and perhaps `gc`."""
    counts: Any
    samples: list[str]
    has_amounts: bool = True
    """If not, a count only says whether the sample has the peak."""
    builds: dict[str, Build] = field(default_factory=dict)
    """Of each file that gave peaks."""


def _of_one_file(file: File, peaks: pl.DataFrame, counts: Any, samples: list[str], genome: Genome) -> Accessibility:
    peaks = peaks.with_columns(contigs.codes(peaks["chrom"], genome))
    build = builds.infer(file.name, contigs.furthest(peaks["chrom"], peaks["start"])) if genome.is_human else Build()
    return Accessibility(peaks, counts, samples, builds={str(file): build})


def _roles(row: Sequence[str]) -> dict[str, int]:
    return {_PLACE[simplify(name)]: index for index, name in enumerate(row) if simplify(name) in _PLACE}


def _names_places(row: list[str]) -> int:
    return len(row) > 1 and ({"chrom", "start", "end"} <= set(_roles(row)) or "peak" in _roles(row))


def _count_layout(file: File) -> Layout:
    wanted = "header with chr, start and end (or peak, as chr1:100-200) before the samples"
    try:
        return find_layout(file, _names_places, wanted)
    except InputError:
        # R and pandas write a matrix's peaks as row names, which have no heading.
        layout = find_layout(file, lambda row: len(row) > 1 and all(row[1:]), wanted)
        if layout.names[0]:
            raise
    return replace(layout, names=("peak", *layout.names[1:]))


def read_count_table(file: File, genome: Genome) -> Accessibility:
    layout = _count_layout(file)
    named = _roles(layout.names)
    samples = [
        i for i, name in enumerate(layout.names) if i not in named.values() and simplify(name) not in _NOT_SAMPLES
    ]
    fields = {role: (index, _KINDS[role]) for role, index in named.items()}
    rows = blocks.read_whole(layout, fields | {str(index): (index, Field.NUMBER) for index in samples})
    peaks = rows.select(list(named))
    if "start" not in peaks:
        parts = peaks["peak"].str.extract_groups(r"^(.+?)[:_-](\d+)[_-](\d+)$")
        peaks = peaks.with_columns(parts.struct.rename_fields(["chrom", "start", "end"]).struct.unnest())
    peaks = peaks.drop("peak", strict=False).with_columns(pl.col("start", "end").cast(pl.Int64, strict=False))
    if "geneid" in map(simplify, layout.names):  # featureCounts counts from 1
        peaks = peaks.with_columns(pl.col("start") - 1)
    if "gc" in peaks and not peaks["gc"].is_between(0, 1).all():
        raise InputError(
            f"The column {layout.names[named['gc']]} of {file} is not between 0 and 1, as GC content is. If it is "
            "a sample, rename it."
        )
    counts = rows.select(map(str, samples)).to_numpy(order="c").reshape(len(rows), -1)
    unplaced = peaks.select(pl.any_horizontal(pl.all().is_null(), pl.col("start") > pl.col("end"))).to_series()
    for line in rows["line"].filter(unplaced).head(1):
        raise InputError(
            f"{file}, line {line}: a peak needs a chromosome, a start and a later end, as in chr1:100-200."
        )
    names = [layout.names[index] for index in samples]
    if not (is_count := np.isfinite(counts) & (counts >= 0)).all():
        row, sample = divmod(int(is_count.argmin()), len(names))
        raise InputError(
            f"{file}, line {rows['line'][row]}: the column {names[sample]} has no count of 0 or more. "
            "Mend the line, or remove the column if it is not a sample."
        )
    return _of_one_file(file, peaks, counts, names, genome)


class _Checked(io.RawIOBase):
    """A text file as a stream that stops at a line beyond the limit."""

    def __init__(self, file: File) -> None:
        self._blocks: Iterator[tuple[int, bytes]] = lines.blocks(file)
        self._current = io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not (count := self._current.readinto(buffer)):
            self._current = io.BytesIO(next(self._blocks, (0, b""))[1])
            return self._current.readinto(buffer)
        return count


def companions(matrix: File) -> list[File]:
    """The peaks.bed and barcodes.tsv beside a Matrix Market file."""
    found = []
    for name in ("peaks.bed", "barcodes.tsv"):
        present = [file for file in (matrix.beside(name), matrix.beside(f"{name}.gz")) if file.exists()]
        if not present:
            raise InputError(f"{matrix} needs {name} beside it, with a line for each of its rows or columns.")
        found.append(present[0])
    return found


def read_matrix_market(file: File, genome: Genome) -> Accessibility:
    """A matrix with peaks.bed and barcodes.tsv beside it, as Cell Ranger ATAC writes them."""
    from scipy.io import mmread

    places, cells = companions(file)
    layout = intervals.bed_layout(places, 3, "chrom, start, end")
    fields = {name: (index, _KINDS[name]) for index, name in enumerate(("chrom", "start", "end"))}
    peaks = blocks.read_whole(replace(layout, names=layout.names[:3]), fields).drop("line")
    barcodes = [line.split()[0] for line in lines.text_lines(cells) if line.strip()]
    try:
        matrix = mmread(io.BufferedReader(_Checked(file)), spmatrix=False)
    except (ValueError, MemoryError) as error:
        raise error if isinstance(error, InputError) else InputError(f"{file} cannot be read: {error}") from None
    if matrix.shape != (len(peaks), len(barcodes)):
        raise InputError(
            f"{file} has shape {matrix.shape}, but there are {len(peaks):,} peaks and {len(barcodes):,} barcodes."
        )
    counts = scipy.sparse.csr_array(matrix, dtype=np.float32)
    return _of_one_file(file, peaks, counts, barcodes, genome)


def _has_signal(file: File) -> bool:
    """Whether it is narrowPeak or broadPeak. Other BED files have two positions there, thickStart and thickEnd."""
    row = intervals.bed_layout(file, 3, "chrom, start, end").names
    if len(row) not in (9, 10):
        return False
    places = [int(text) for text in (row[1], row[6], row[7], row[2]) if text.isdigit()]
    return not (len(places) == 4 and (places == sorted(places) or places[1:3] == [0, 0]))


def merge_peaks(files: Sequence[File], genome: Genome) -> tuple[Accessibility, int]:
    """Consensus peaks are the unions of overlapping ones; a file's count is its highest signalValue.

    Unless all files have those, it is 1 for each that has the peak. Also gives the number of peaks on other contigs.
    """
    has_signal = all(map(_has_signal, files))
    extra = {"signal": (6, Field.NUMBER)} if has_signal else {}
    with ThreadPoolExecutor(_READERS) as readers:
        beds = list(readers.map(lambda file: intervals.read_bed(file, genome, extra), files))
    rows = pl.concat(bed.rows.with_columns(sample=number) for number, bed in enumerate(beds))
    rows = rows if has_signal else rows.with_columns(signal=1.0)
    for line, sample in rows.filter(~(pl.col("signal") >= 0).fill_null(False)).select("line", "sample").head(1).rows():
        raise InputError(f"{files[sample]}, line {line}: the seventh field, signalValue, must be 0 or more.")
    starts, ends = (place_keys(rows["chrom"], rows[side]) for side in ("start", "end"))
    order = np.argsort(starts)
    starts, reach = starts[order], np.maximum.accumulate(ends[order])
    begins = np.r_[True, starts[1:] >= reach[:-1]]
    chrom, firsts = places_of(starts[begins])
    _, lasts = places_of(reach[np.r_[begins[1:], True]])
    peaks = pl.DataFrame({"chrom": chrom, "start": firsts, "end": lasts}).cast(rows["chrom", "start", "end"].schema)
    counts = np.zeros((len(peaks), len(files)))
    places = (np.cumsum(begins) - 1) * len(files) + rows["sample"].to_numpy()[order]
    np.maximum.at(counts.reshape(-1), places, rows["signal"].to_numpy()[order])
    by_file = {str(file): bed.build for file, bed in zip(files, beds, strict=True)}
    data = Accessibility(peaks, counts, short_names(files), has_signal, by_file)
    return data, sum(bed.skipped.total() for bed in beds)
