"""Precomputed LD: a square matrix of r for a region, and the list of its SNPs."""

import re
import zipfile
from dataclasses import dataclass

import numpy as np
import polars as pl
import scipy.sparse

from annofdr.errors import InputError
from annofdr.genome import Genome
from annofdr.io.files import File
from annofdr.io.genotypes import plink
from annofdr.io.sumstats.plain import open_table_of_snps
from annofdr.io.sumstats.rows import Wanted, read_variants
from annofdr.io.text import compression

_MATRIX = r"(?i)\.(npz|npy|ld|((un)?phased\.)?vcor1)(\.gz|\.zst|\.bin)?$"
_LISTS = (".bim", ".gz", ".tsv", ".txt", ".parquet")
"""PLINK's, PolyFun's, or any table of SNPs."""


def is_matrix(file: File) -> bool:
    return bool(re.search(_MATRIX, file.name))


def list_of(matrix: File) -> File:
    stem = re.sub(_MATRIX, "", matrix.name)
    for file in (matrix.beside(stem + suffix) for suffix in _LISTS):
        if file.exists():
            return file
    raise InputError(
        f"{matrix} has no list of its SNPs beside it. Give one of the same name that ends in {', '.join(_LISTS)}, with "
        "chromosome, position and both alleles in the matrix's order."
    )


def _read_list(file: File, genome: Genome) -> pl.DataFrame:
    if file.suffix == ".bim":
        return pl.concat(plink.read_bim(file, genome))
    table = open_table_of_snps(file, "Call its columns chr, pos, a1 and a2.")
    batches = list(read_variants(Wanted(table), genome))
    if any(len(batch.skipped) for batch in batches) or not {"effect_allele", "other_allele"} <= table.roles.keys():
        raise InputError(f"Each row of {file} needs a chromosome, a position and both alleles, since r has a sign.")
    return pl.concat((batch.kept for batch in batches), how="diagonal")


@dataclass(frozen=True)
class LdMatrix:
    file: File
    snps: pl.DataFrame

    @classmethod
    def open(cls, file: File, snps: File, genome: Genome) -> "LdMatrix":
        rows = _read_list(snps, genome)
        if file.suffix == ".npz" and snps.suffix != ".bim" and "allele1" in open_table_of_snps(snps).names:
            # PolyFun lists the reference allele first. To turn every SNP leaves r as it is, and tells indels apart.
            rows = rows.rename({"effect_allele": "other_allele", "other_allele": "effect_allele"})
        return cls(file, rows.select("chrom", "pos", "effect_allele", "other_allele"))

    def overlaps(self, chrom: int, first: int, last: int) -> bool:
        return bool(((self.snps["chrom"] == chrom) & self.snps["pos"].is_between(first, last)).any())

    def _load(self) -> np.ndarray | scipy.sparse.csr_array:
        kind = self.file.suffix
        with self.file.open(seekable=True) if kind in (".npz", ".npy") else compression.read_bytes(self.file) as stream:
            try:
                if kind == ".npz":
                    return scipy.sparse.csr_array(scipy.sparse.load_npz(stream))
                if kind == ".bin":  # PLINK writes nothing but the numbers, of four bytes or of eight
                    content, side = stream.read(), len(self.snps)
                    return np.frombuffer(content, "f4" if len(content) == 4 * side**2 else "f8").reshape(side, side)
                return np.load(stream) if kind == ".npy" else np.loadtxt(stream, np.float32, ndmin=2)
            except (ValueError, zipfile.BadZipFile) as error:
                raise InputError(f"{self.file} is not a square matrix of numbers ({error}).") from None

    def block(self, rows: np.ndarray) -> np.ndarray:
        """r between some of its SNPs; NaN on the diagonal for one that did not vary."""
        whole = self._load()
        if whole.shape != (len(self.snps),) * 2:
            raise InputError(f"{self.file} has the shape {whole.shape}, but its list has {len(self.snps):,} SNPs.")
        block = whole[rows][:, rows]
        block = (block if isinstance(block, np.ndarray) else block.toarray()).astype(float)
        is_unknown = np.isnan(block).sum(axis=1) >= max(len(block) - 1, 1)
        block = np.nan_to_num(block)
        block = np.where(block == 0, block.T, block)  # PolyFun keeps one triangle
        np.fill_diagonal(block, 1)
        if np.abs(block).max() > 1.001 or (len(block) > 50 and block.min() >= 0 and np.median(block) < 0.5):
            raise InputError(f"{self.file} must hold r, with its sign: not r², and not covariances.")
        np.fill_diagonal(block, np.where(is_unknown, np.nan, 1))
        return block
