"""Molecular QTLs within some stretches, from all-pairs tables of the eQTL Catalogue or GTEx."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from annofdr import pvalues
from annofdr.errors import InputError
from annofdr.genome import Genome, place_keys
from annofdr.io import contigs
from annofdr.io.annotations.names import short_names
from annofdr.io.files import File
from annofdr.io.text import blocks
from annofdr.io.text.blocks import Field
from annofdr.io.text.layout import Layout, find_layout

Stretch = tuple[int, int, int]
"""A contig's number, and a first and last position."""
_COLUMNS = {
    "variant": (("variant", "variant_id"), Field.TEXT),
    "gene": (("molecular_trait_id", "phenotype_id", "gene_id"), Field.TEXT),
    "beta": (("beta", "slope"), Field.NUMBER),
    "se": (("se", "slope_se"), Field.NUMBER),
    "p": (("pvalue", "pval_nominal"), Field.NUMBER),
}
"""Both name a variant as chr1_13550_G_A, and give the effect of the second allele."""
_WANTED = "the header of an eQTL Catalogue or GTEx all-pairs table (variant, gene, beta or slope, its SE, and p)"


def by_tissue(files: Sequence[File]) -> dict[str, tuple[File, ...]]:
    """GTEx has a file for each tissue and chromosome, whose names differ only in such words as chr1."""
    groups: dict[File, list[File]] = {}
    for file in files:
        name = re.sub(r"(?i)[._-]chr(\d+|[XY])(?=[._-]|$)", "", file.name)
        groups.setdefault(file.beside(name), []).append(file)
    return dict(zip(short_names(list(groups)), map(tuple, groups.values()), strict=True))


def _places(names: Sequence[str]) -> dict[str, int]:
    """Of the columns that a header has."""
    folded = [name.strip().casefold() for name in names]
    found = {role: [folded.index(name) for name in own if name in folded] for role, (own, _) in _COLUMNS.items()}
    return {role: places[0] for role, places in found.items() if places}


@dataclass(frozen=True)
class QtlTable:
    file: File
    layout: Layout | None
    """None for Parquet."""

    @classmethod
    def open(cls, file: File) -> "QtlTable":
        if file.suffix == ".parquet":
            return cls(file, None)
        return cls(file, find_layout(file, lambda row: len(_places(row)) == len(_COLUMNS), _WANTED))

    def _from_parquet(self) -> Iterator[pl.DataFrame]:
        import pyarrow.parquet as pq

        with self.file.open(seekable=True) as stream:
            table = pq.ParquetFile(stream)
            names = table.schema_arrow.names
            if len(places := _places(names)) < len(_COLUMNS):
                raise InputError(f"{self.file} does not have {_WANTED}.")
            for batch in table.iter_batches(2**19, columns=[names[at] for at in places.values()]):
                yield pl.DataFrame(batch).select(**{role: names[at] for role, at in places.items()})

    def _by_index(self, layout: Layout, stretches: Sequence[Stretch], genome: Genome) -> Iterator[pl.DataFrame]:
        from pysam import TabixFile

        places = _places(layout.names)
        with TabixFile(self.file.address) as table:
            names = {genome.code(name): name for name in table.contigs}
            for chrom, first, last in (own for own in stretches if own[0] in names):
                rows = pl.Series(table.fetch(names[chrom], max(first - 1, 0), last), dtype=pl.String).str.split("\t")
                text = pl.DataFrame({role: rows.list.get(at, null_on_oob=True) for role, at in places.items()})
                yield text.cast(dict.fromkeys(("beta", "se", "p"), pl.Float64), strict=False)

    def _batches(self, stretches: Sequence[Stretch], genome: Genome) -> Iterator[pl.DataFrame]:
        if self.layout is None:
            return self._from_parquet()
        if "://" not in self.file.address and File.at(f"{self.file.address}.tbi").exists():
            return self._by_index(self.layout, stretches, genome)
        fields = {role: (at, _COLUMNS[role][1]) for role, at in _places(self.layout.names).items()}
        return (blocks.strict_rows(block).drop("line") for block in blocks.read_blocks(self.layout, fields))

    def within(self, stretches: Sequence[Stretch], genome: Genome) -> pl.DataFrame:
        """The tested variants in some stretches, which ascend and do not overlap. `stretch` numbers them."""
        firsts, lasts = (np.array([place_keys(own[0], max(own[end], 0)) for own in stretches]) for end in (1, 2))
        kept = [pl.DataFrame(schema={"stretch": pl.Int64})]
        for rows in self._batches(stretches, genome):
            parts = rows["variant"].str.split_exact("_", 3).struct.unnest()
            contig, position, other, effect = parts
            position = position.cast(pl.Int32, strict=False)
            for text in rows["variant"].filter(position.is_null() | effect.is_null()).head(1):
                raise InputError(f"{self.file}: the variant {text!r} is not written as chr1_13550_G_A. Mend its row.")
            chrom = contigs.codes(contig, genome)
            keys = place_keys(chrom, position)
            stretch = np.searchsorted(firsts, keys, "right") - 1
            rows = rows.with_columns(chrom, pos=position, effect_allele=effect, other_allele=other, stretch=stretch)
            is_inside = (stretch >= 0) & (keys <= lasts[stretch])
            kept.append(rows.filter(is_inside, pl.col("se") > 0, pl.col("beta", "se").is_finite()))
        found = pl.concat(kept, how="diagonal_relaxed")
        return _with_levels(found) if len(found) else found


def _with_levels(rows: pl.DataFrame) -> pl.DataFrame:
    """The eQTL Catalogue repeats a variant for each of its rsIDs. A p that is too small for a float is recovered."""
    rows = rows.unique(["gene", "variant"], keep="first", maintain_order=True)
    by_ratio = pvalues.from_z((rows["beta"] / rows["se"]).to_numpy())
    level = pl.when(pl.col("p") > 0).then(-pl.col("p").log10()).otherwise(by_ratio)
    return rows.with_columns(neg_log10_p=level.abs()).drop("variant", "p")
