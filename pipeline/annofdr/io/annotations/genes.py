"""Genes from GTF or GFF3, as GENCODE, Ensembl, RefSeq and UCSC write them."""

import re
from dataclasses import dataclass, replace
from urllib.parse import unquote

import numpy as np
import polars as pl

from annofdr import builds
from annofdr.builds import Build
from annofdr.errors import InputError
from annofdr.genome import Genome
from annofdr.io import contigs
from annofdr.io.files import File
from annofdr.io.liftover import Liftover
from annofdr.io.sumstats.tables import build_in_header
from annofdr.io.text import blocks
from annofdr.io.text.blocks import Field
from annofdr.io.text.layout import find_layout
from annofdr.prose import not_used

_FIELDS = {
    "contig": (0, Field.TEXT), "source": (1, Field.TEXT), "feature": (2, Field.TEXT), "start": (3, Field.POSITION),
    "end": (4, Field.POSITION), "strand": (6, Field.TEXT), "attributes": (8, Field.TEXT),
}  # fmt: skip
_GENES = ("gene", "ncrna_gene", "pseudogene")
_PARTS = ("transcript", "mrna", "exon")
_UNTRANSLATED = ("utr", "five_prime_utr", "three_prime_utr", "5utr", "3utr")
LONGEST_INTRON = 1_200_000
"""The longest human ones are a little over a megabase."""
_NCBI36_VERSIONS = (9, 10, 10, 10, 8, 10, 12, 9, 10, 9, 8, 10, 9, 7, 8, 8, 9, 8, 8, 9, 7, 9, 9, 8)
"""Of RefSeq's accessions NC_000001 to NC_000024. Each later build adds one."""


@dataclass(frozen=True)
class Regions:
    """Named stretches of the genome."""

    rows: pl.DataFrame
    """`chrom`, `start`, `end` (1-based, inclusive) and `name`."""
    build: Build
    notes: tuple[str, ...] = ()

    def lifted(self, chain: Liftover) -> "Regions":
        """Without those of which an end has no place, or whose ends part."""
        ends = [
            chain.lift(self.rows.select("chrom", pos=pl.col(end).cast(pl.Int32)).with_row_index()).sort("index")
            for end in ("start", "end")
        ]
        is_whole = ends[0]["reason"].is_null() & ends[1]["reason"].is_null() & (ends[0]["chrom"] == ends[1]["chrom"])
        positions = [own["pos"].cast(pl.Int64) for own in ends]
        rows = self.rows.with_columns(
            ends[0]["chrom"], start=pl.min_horizontal(positions), end=pl.max_horizontal(positions)
        )
        rows = rows.filter(is_whole.fill_null(False))
        told = f"{len(rows):,} of {len(self.rows):,} known loci were lifted over by {chain.file.name}."
        return Regions(rows, chain.target, (*self.notes, told))

    def nearest(self, chrom: int, starts: np.ndarray, ends: np.ndarray) -> tuple[pl.Series, pl.Series]:
        """The name of, and distance to, the region nearest each stretch of one chromosome."""
        regions = self.rows.filter(chrom=chrom)
        if regions.is_empty():
            return pl.Series(dtype=pl.String).clear(len(starts)), pl.Series(dtype=pl.Int64).clear(len(starts))
        first, last = regions["start"].to_numpy(), regions["end"].to_numpy()
        gaps = (np.maximum(first - end, start - last) for start, end in zip(starts, ends, strict=True))
        closest = np.array([gap.argmin() for gap in gaps], int)
        distances = np.maximum(first[closest] - ends, starts - last[closest]).clip(0)
        return regions["name"].gather(closest), pl.Series(distances)


@dataclass(frozen=True)
class Genes:
    regions: Regions
    """Whose rows have a `strand` too."""
    coding: pl.DataFrame
    untranslated: pl.DataFrame
    """`chrom`, `start` and `end` of the rows of those kinds, if the file has any."""


def _attribute(key: str) -> pl.Expr:
    return pl.col("attributes").str.extract(rf'(?:^|;)\s*{key}[ =]"?([^";]+)')


def _build_of_accession(contig: str) -> str:
    found = re.fullmatch(r"NC_0000(\d\d)\.(\d+)", contig)
    if not (found and 1 <= int(found[1]) <= len(_NCBI36_VERSIONS)):
        return ""
    return dict(enumerate(builds.LENGTHS)).get(int(found[2]) - _NCBI36_VERSIONS[int(found[1]) - 1], "")


def _from_parts(parts: pl.DataFrame) -> pl.DataFrame:
    """Each gene's extent. A name may have copies far apart on one chromosome, and those stay apart."""
    gap = pl.col("start") - pl.col("end").cum_max().shift()
    copy = (gap > LONGEST_INTRON).fill_null(False).cum_sum().over("chrom", "name")
    copies = parts.sort("start").group_by("chrom", "name", copy.alias("copy"))
    return copies.agg(pl.col("start").min(), pl.col("end").max(), pl.col("strand").first())


def _is_a_row(fields: list[str]) -> bool:
    return len(fields) >= 9 and bool(re.fullmatch(r"\d+(\.0)?", fields[3]))


def _extents(parts: pl.DataFrame, kinds: tuple[str, ...], genome: Genome) -> pl.DataFrame:
    rows = parts.filter(pl.col("feature").is_in(kinds)).drop_nulls()
    return rows.select("start", "end", contigs.codes(rows["contig"], genome))


def read_genes(file: File, genome: Genome) -> Genes:
    """The protein-coding genes, if the file says which those are; by symbol, if it has symbols."""
    layout = find_layout(file, _is_a_row, "GTF or GFF3 rows", has_header=False)
    is_gene = pl.col("feature").str.to_lowercase().is_in(_GENES) | pl.col("attributes").str.starts_with("ID=gene:")
    is_part = pl.col("feature").str.to_lowercase().is_in(_PARTS)
    # In GFF3, the Name of a transcript or an exon is its own, not its gene's.
    names = (
        _attribute("gene_name"),
        _attribute("gene"),
        pl.when(is_gene).then(_attribute("Name")),
        _attribute("gene_id"),
    )
    parts, exons = [], []
    for block in blocks.read_blocks(replace(layout, names=layout.names[:9]), _FIELDS):
        rows = blocks.strict_rows(block, passes=r"^(track|browser|>|[A-Za-z*]+$)")  # GFF3 may end in sequences
        kinds = rows.select("contig", "start", "end", pl.col("feature").str.to_lowercase())
        exons.append(kinds.filter(pl.col("feature").is_in(["cds", *_UNTRANSLATED])))
        parts.append(
            rows.filter(is_gene | is_part).select(
                "contig",
                "start",
                "end",
                "strand",
                name=pl.coalesce(names),
                is_whole=is_gene,
                is_coding=pl.coalesce(_attribute("(?:gene_)?(?:bio)?type"), "source") == "protein_coding",
            )
        )
    genes = pl.concat(parts)
    n_unnamed = len(genes.filter("is_whole", pl.col("name").is_null()))
    genes = genes.drop_nulls(["contig", "name"])
    genes = genes.with_columns(contigs.codes(genes["contig"], genome)).filter(pl.col("chrom") > 0)
    if genes.is_empty():
        raise InputError(f"{file} has no named gene, transcript or exon on the GWAS's chromosomes.")
    declared = Build.named(build_in_header(layout.preamble), "its header says so")
    declared = declared if declared.name else Build.named(_build_of_accession(genes["contig"][0]), "its accessions are")
    build = builds.infer(file.name, contigs.furthest(genes["chrom"], genes["end"]), declared)
    for flag in ("is_whole", "is_coding"):
        genes = genes.filter(flag) if genes[flag].any() else genes
    if not genes["is_whole"].any():
        genes = _from_parts(genes)
    genes = genes.select(
        "chrom", "start", "end", "strand", name=pl.Series(map(unquote, genes["name"]), dtype=pl.String)
    )
    notes = (not_used(n_unnamed, "gene", file, "no name"),) if n_unnamed else ()
    regions = Regions(genes.sort("chrom", "start", "name"), build if genome.is_human else Build(), notes)
    return Genes(regions, *(_extents(pl.concat(exons), kinds, genome) for kinds in (("cds",), _UNTRANSLATED)))
