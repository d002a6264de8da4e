"""A window's SNPs, as fine-mapping and colocalisation use them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from annofdr.io import matching
from annofdr.io.genotypes import plink
from annofdr.io.genotypes.matrices import LdMatrix
from annofdr.stages.finemap.windows import Window
from annofdr.stats import ld
from annofdr.stats.finemap import absence, coverage, effects, wakefield
from annofdr.store.genotypes import Genotypes
from annofdr.store.records import FinemapSettings
from annofdr.store.store import Store

NAMES = ("variant", "pos", "id", "effect_allele", "other_allele", "neg_log10_p")
_STATISTICS = ("sign", "beta", "se", "frequency", "maf", "n", "n_cases", "log_odds")
PANEL_ROWS = 600
"""The panel's SNPs on each side of a lead that are tried as its untyped causal SNP: 150 kb of a sequenced panel."""
NARROWEST = 100_000
"""Density is judged over at least this many bases."""


@dataclass(frozen=True)
class Effects:
    z: np.ndarray
    se: np.ndarray
    """On the scale of `prior_sd`; NaN if no SNP's is known."""
    is_signed: np.ndarray
    n: np.ndarray
    prior_sd: float

    @classmethod
    def of(cls, rows: pl.DataFrame, settings: FinemapSettings) -> "Effects":
        def column(name: str) -> np.ndarray:
            return rows[name].to_numpy().astype(float) if name in rows else np.full(len(rows), np.nan)

        se, sign = column("se"), np.nan_to_num(column("sign"))
        n = np.full(len(rows), settings.n) if settings.n else column("n")
        frequency = np.where(np.isnan(column("maf")), column("frequency"), column("maf"))
        if np.isnan(frequency).all() and np.isnan(se).all():  # then every SNP is taken to have the same power
            frequency[:] = 0.25
        implied = wakefield.standard_errors(frequency, n, settings.case_share if settings.n else column("n_cases") / n)
        errors = np.where(np.isnan(se), implied, se) if settings.prior_sd else effects.in_usual_units(se, implied)
        if not np.isnan(errors).all():  # to leave a SNP out for lack of one would hand its posterior to its proxies
            errors = np.where(np.isnan(errors), np.nanmedian(errors), errors)
        z = effects.z_scores(column("neg_log10_p"), sign, column("beta"), se)
        return cls(
            z, errors, sign != 0, _information(column("n"), se, frequency), settings.prior_sd or effects.USUAL_PRIOR_SD
        )

    def take(self, rows: np.ndarray) -> "Effects":
        return Effects(self.z[rows], self.se[rows], self.is_signed[rows], self.n[rows], self.prior_sd)


def _information(n: np.ndarray, se: np.ndarray, frequency: np.ndarray) -> np.ndarray:
    """Each SNP's sample size, on any scale. A meta-analysis without N shows it in its standard errors."""
    if np.isnan(n).all():
        with np.errstate(divide="ignore"):
            n = 1 / (se**2 * frequency * (1 - frequency))
        n[np.isinf(n)] = np.nan
        # These vary by a tenth or so even in one sample.
        n = n if np.isnan(n).all() else np.minimum(n, 0.85 * np.nanmedian(n))
    return np.ones(len(n)) if np.isnan(n).all() else np.where(n > 0, n, np.nanmedian(n))


@dataclass(frozen=True)
class Linkage:
    """The SNPs of a locus whose LD a panel tells."""

    rows: np.ndarray
    factor: np.ndarray
    """(SNPs, people): rows whose inner products are r, for our effect alleles where the panel's are known."""
    is_aligned: np.ndarray
    n_people: int

    def __call__(self, rows: np.ndarray, columns: np.ndarray | slice) -> np.ndarray:
        return (self.factor[rows] @ self.factor[columns].T).astype(float)

    def take(self, keep: np.ndarray) -> "Linkage":
        return self if keep.all() else Linkage(self.rows[keep], self.factor[keep], self.is_aligned[keep], self.n_people)

    def among(self, rows: np.ndarray) -> "Linkage":
        """For a locus that is cut down to some ascending rows."""
        kept = self.take(np.isin(self.rows, rows))
        return replace(kept, rows=np.searchsorted(rows, kept.rows))


@dataclass(frozen=True)
class Locus:
    window: Window
    contig: str
    rows: pl.DataFrame
    in_mhc: bool
    panel: Genotypes | None
    of_matrix: Linkage | None = None
    """In place of a panel."""

    def take(self, rows: np.ndarray) -> "Locus":
        panel, of_matrix = self.panel and self.panel.cut(rows), self.of_matrix and self.of_matrix.among(rows)
        return replace(self, rows=self.rows[rows], panel=panel, of_matrix=of_matrix)

    def with_matrix(self, matrices: Sequence[LdMatrix], n_people: int) -> "Locus":
        """With the LD of the matrix that has the most of its SNPs."""
        ours = self.rows.with_columns(chrom=pl.lit(self.window.chrom, pl.UInt16))
        near = [own for own in matrices if own.overlaps(self.window.chrom, self.window.first, self.window.last)]
        if not near:
            return self
        matches, matrix = max(((matching.match_variants(ours, own.snps), own) for own in near), key=lambda m: len(m[0]))
        if matches.is_empty():
            return self
        matches = matches.sort("row")
        orientation = matches["orientation"].to_numpy()
        block = matrix.block(matches["their_row"].to_numpy())
        factor = coverage.square_root(block) * np.where(orientation < 0, -1, 1)[:, None]
        linkage = Linkage(matches["row"].to_numpy().astype(int), factor, orientation != 0, n_people)
        return replace(self, of_matrix=linkage.take(~np.isnan(np.diag(block))))

    def distinct(self) -> "Locus":
        """A variant that is listed twice, perhaps with its alleles swapped, counts once: with its larger sample."""
        rows = self.rows
        if (np.diff(rows["pos"].to_numpy()) > 0).all():
            return self
        same: list[pl.Expr] = [pl.col("effect_allele" if "effect_allele" in rows else "id")]
        if {"effect_allele", "other_allele"} <= set(rows.columns):
            effect, other = pl.col("effect_allele"), pl.col("other_allele")
            # AT/A and A/AT are a deletion and an insertion, unless they have the same p.
            is_indel = effect.str.len_bytes() != other.str.len_bytes()
            is_same_way = effect == effect.first().over("pos")
            is_twin = (pl.col("neg_log10_p") - pl.col("neg_log10_p").first().over("pos")).abs() < 0.01
            apart = (is_indel & ~is_same_way & ~is_twin).alias("apart")
            same = [pl.min_horizontal(effect, other).alias("a"), pl.max_horizontal(effect, other).alias("b"), apart]
        size = pl.col("n").fill_nan(0).fill_null(0) if "n" in rows else pl.col("pos")
        order = rows.with_row_index().sort(size, "neg_log10_p", descending=True, maintain_order=True)
        return self.take(order.filter(pl.struct("pos", *same).is_first_distinct())["index"].sort().to_numpy())

    @cached_property
    def linkage(self) -> Linkage | None:
        if self.panel is None:
            return self.of_matrix
        inside = np.flatnonzero(self.panel.index >= 0)
        orientation = self.panel.orientation[inside]
        factor = ld.standardise(self.panel.dosages(inside), np.where(orientation < 0, -1, 1))
        return Linkage(inside, factor, orientation != 0, factor.shape[1]).take(np.asarray(factor.any(axis=1)))

    def typed_share(self, posterior: np.ndarray) -> float:
        """The chance that a signal with this posterior has its causal SNP among the rows."""
        share = absence.by_density(len(self.rows), max(self.window.last - max(self.window.first, 0), NARROWEST))
        linkage = self.linkage
        if not (self.panel and linkage and posterior[linkage.rows].any()):
            return share
        lead = self.panel.index[linkage.rows[posterior[linkage.rows].argmax()]]
        around = np.arange(max(lead - PANEL_ROWS, 0), min(lead + PANEL_ROWS + 1, self.panel.fileset.n_snps))
        untyped = ld.standardise(self.panel.fileset.dosages(around[~np.isin(around, self.panel.index)]))
        return min(share, absence.by_panel(posterior[linkage.rows], linkage.factor, untyped))


def load_loci(
    store: Store, windows: Sequence[Window], fileset: plink.Fileset | None, columns: dict[str, tuple[str, int]]
) -> list[Locus]:
    """Neighbouring windows, in order, from one reading of their chunks.

    `columns` names further ones, each a row of a variable.
    """
    chrom, genome = windows[0].chrom, store.axis.genome
    span = store.rows_between(chrom, windows[0].first, windows[-1].last)
    positions = store.read("pos", span)
    places = [np.arange(*np.searchsorted(positions, [window.first, window.last + 1])) for window in windows]
    variants = span.start + np.concatenate(places)
    rows = store.frame_at(variants, *NAMES, *_STATISTICS).with_columns(variant=variants)
    rows = rows.with_columns(pl.Series(name, store.take(own, variants, row)) for name, (own, row) in columns.items())
    panel = Genotypes.at(store, fileset, variants) if fileset else None
    loci, first = [], 0
    for window, own in zip(windows, places, strict=True):
        here = slice(first, first := first + len(own))
        in_mhc = bool(genome.in_mhc(chrom, positions[own]).any())
        loci.append(Locus(window, genome.name(chrom), rows[here], in_mhc, panel and panel.cut(here)).distinct())
    return loci
