"""Lists of known loci: BED, a table of regions or of SNPs, or the GWAS Catalog's associations."""

from dataclasses import replace

import polars as pl

from annofdr import builds
from annofdr.builds import Build
from annofdr.errors import InputError
from annofdr.genome import Genome
from annofdr.io import contigs
from annofdr.io.annotations import intervals
from annofdr.io.annotations.genes import Regions
from annofdr.io.files import File
from annofdr.io.sumstats import columns
from annofdr.io.sumstats.plain import open_table_of_snps
from annofdr.io.sumstats.rows import Wanted, read_variants
from annofdr.io.sumstats.tables import Table
from annofdr.io.text import blocks
from annofdr.io.text.blocks import Field
from annofdr.io.text.layout import Layout, find_layout
from annofdr.prose import not_used

_HEADINGS = {
    "chrom": ("chr", "chrom", "chromosome", "seqnames", "chrid"),
    "start": ("start", "chromstart", "startpos", "startbp", "bpstart", "posstart", "locusstart", "begin", "bp1"),
    "end": ("end", "chromend", "endpos", "endbp", "bpend", "posend", "locusend", "stop", "bp2"),
    "name": ("name", "locus", "gene", "id", "rsid", "snp", "snps"),
    "positions": ("chrpos",),
}
_CATALOG_LIST = r"\s*(?:;| x )\s*"
"""Between the members of a haplotype, or of an interaction."""


def _headings(names: list[str] | tuple[str, ...]) -> dict[str, int]:
    simple = [columns.simplify(name) for name in names]
    found = {role: [simple.index(name) for name in known if name in simple] for role, known in _HEADINGS.items()}
    return {role: indices[0] for role, indices in found.items() if indices}


def _fitness(row: list[str]) -> int:
    """Any header beats a row of BED, which is only sought if there is none."""
    return len(row) > 1 and len(_headings(row)) + columns.count_known(row)


def _from_regions(layout: Layout, genome: Genome) -> pl.DataFrame:
    kinds = {"chrom": Field.TEXT, "start": Field.POSITION, "end": Field.POSITION, "name": Field.TEXT}
    rows = blocks.read_whole(
        layout, {role: (i, kinds[role]) for role, i in _headings(layout.names).items() if role in kinds}
    )
    for line in rows.filter((pl.col("start") > pl.col("end")) | pl.col("chrom").is_null())["line"].head(1):
        raise InputError(
            f"{layout.file}, line {line}: a locus needs a chromosome, and a start that is not past its end."
        )
    is_bed = "chromstart" in map(columns.simplify, layout.names)  # UCSC's name for a start that counts from 0
    return rows.with_columns(contigs.codes(rows["chrom"], genome, rows["start"]), start=pl.col("start") + int(is_bed))


def _from_catalog(layout: Layout, genome: Genome) -> tuple[pl.DataFrame, int]:
    """A row for each SNP of each association, and the number of lines that have no position."""
    fields = {role: (index, Field.TEXT) for role, index in _headings(layout.names).items()}
    parts, n_lines = [], 0
    # The Catalog writes quotation marks as they come, and now and then a line break within a title.
    for block in blocks.read_blocks(replace(layout, has_quotes=False), fields):
        parts.append(block.rows())
        n_lines += len(parts[-1]) + len(block.ragged())
    rows = pl.concat(parts).drop_nulls(["chrom", "positions"])
    rows = rows.with_columns(pl.col("chrom", "positions").str.replace_all(_CATALOG_LIST, ";").str.split(";"))
    rows = rows.filter(pl.col("chrom").list.len() == pl.col("positions").list.len()).explode("chrom", "positions")
    start = pl.col("positions").cast(pl.Int64, strict=False)
    rows = rows.with_columns(start=start, end=start).drop_nulls("start")
    return rows.with_columns(contigs.codes(rows["chrom"], genome)), n_lines - rows["line"].n_unique()


def _from_snps(table: Table, genome: Genome) -> pl.DataFrame:
    parts, line = [], table.first_line
    for batch in read_variants(Wanted(table), genome):
        for number, _, reason, _ in batch.skipped.head(1).iter_rows():
            raise InputError(
                f"{table.file}, line {line + number}: {reason}. Each known locus needs a chromosome and a position."
            )
        parts.append(batch.kept.select("chrom", line=pl.col("line") + line, start="pos", end="pos", name="id"))
        line += batch.n_lines
    if not parts:
        raise InputError(f"{table.file} has a header but no rows.")
    return pl.concat(parts)


def _header_of(file: File) -> Layout | None:
    if file.suffix in (".parquet", ".pq"):
        return None
    try:
        layout = find_layout(file, _fitness, "header")
    except InputError:
        return None
    return None if any(name.isdigit() for name in layout.names[:3]) else layout


def read_known_loci(file: File, genome: Genome) -> Regions:
    header = _header_of(file)
    headings = _headings(header.names) if header else {}
    declared, unplaced = Build(), 0
    if ".bed" in file.name.lower() or not (header or file.suffix in (".parquet", ".pq")):
        is_named = len(intervals.bed_layout(file, 3, "chrom, start, end").names) > 3
        bed = intervals.read_bed(file, genome, {"name": (3, Field.TEXT)} if is_named else None)
        rows, unplaced = bed.rows.with_columns(pl.col("start") + 1), bed.skipped.total()
    elif header and {"chrom", "start", "end"} <= headings.keys():
        rows = _from_regions(header, genome)
    elif header and {"CHR_ID", "CHR_POS"} <= set(map(str.upper, header.names)):
        rows, unplaced = _from_catalog(header, genome)
        declared = Build.named("GRCh38", "the GWAS Catalog's associations are")
    else:
        table = open_table_of_snps(file, "Call its columns chr and pos, or chr, start and end.")
        rows, declared = _from_snps(table, genome), table.declared
    unplaced += int((rows["chrom"] == 0).sum())
    by_line = pl.format("line {}", "line")
    rows = rows.filter(pl.col("chrom") > 0).select(
        "chrom",
        pl.col("start", "end").cast(pl.Int64),
        name=pl.col("name").replace(".", None).fill_null(by_line) if "name" in rows else by_line,
    )
    if rows.is_empty():
        raise InputError(f"{file} has no locus on the GWAS's chromosomes. Check its chromosome column.")
    build = builds.infer(file.name, contigs.furthest(rows["chrom"], rows["start"]), declared)
    notes = (not_used(unplaced, "row", file, "no position on the GWAS's chromosomes"),)
    return Regions(rows, build if genome.is_human else Build(), notes if unplaced else ())
