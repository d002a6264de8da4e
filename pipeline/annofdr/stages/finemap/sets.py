"""What both ways of fine-mapping share: the prior, and the rows of the tables."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from annofdr.stages.finemap.locus import NAMES, Locus
from annofdr.stats.cfdr.weights import FLAT_SHARE
from annofdr.stats.finemap import dirichlet
from annofdr.store.records import FinemapSettings

LEAST_TYPED_SHARE = 0.8
"""Below this, a set is flagged. Its claims are scaled down whatever the share."""
MAY_LACK_CAUSAL = "the file may lack the causal SNP"


@dataclass
class CredibleSet:
    """A row of sets.tsv."""

    locus: int
    signal: int
    chrom: str
    start: int
    end: int
    other_loci: str | None
    n_snps: int
    n_unusable: int
    n_in_panel: int | None = None
    n_set_aside: int | None = None
    top_id: str | None = None
    top_posterior: float | None = None
    top_se: float | None = None
    neg_log10_conditional_p: float | None = None
    set_size: int | None = None
    purity: float | None = None
    claimed_coverage: float | None = None
    typed_share: float | None = None
    posterior_in_panel: float | None = None
    corrected_coverage: float | None = None
    coverage_low: float | None = None
    coverage_high: float | None = None
    adjusted_threshold: float | None = None
    adjusted_size: int | None = None
    flags: list[str] = field(default_factory=list)
    members: str | None = None

    @classmethod
    def empty(cls, locus: Locus, n_usable: int) -> "CredibleSet":
        (number, *others), positions = locus.window.loci, locus.rows["pos"]
        joined, n_unusable = ",".join(map(str, others)) or None, len(positions) - n_usable
        found = cls(number, 1, locus.contig, positions[0], positions[-1], joined, n_usable, n_unusable)
        found.n_in_panel = len(locus.linkage.rows) if locus.linkage else None
        found.flags += ["MHC"] * locus.in_mhc
        return found

    def fill(self, ids: pl.Series, posterior: np.ndarray, members: np.ndarray, typed_share: float) -> None:
        """`posterior` is given that the causal SNP is in the file."""
        self.top_id = ids[int(members[0])]
        self.top_posterior = float(posterior[members[0]]) * typed_share
        self.set_size = len(members)
        self.claimed_coverage = float(posterior[members].sum()) * typed_share
        self.typed_share = typed_share
        self.members = ",".join(ids.gather(members))
        self.flags += [MAY_LACK_CAUSAL] * (typed_share < LEAST_TYPED_SHARE)


@dataclass(frozen=True)
class Mapped:
    snps: pl.DataFrame
    sets: list[CredibleSet]


def prior_of(rows: pl.DataFrame, settings: FinemapSettings) -> np.ndarray:
    if settings.prior == "functional":
        odds = np.exp(rows["log_odds"].to_numpy().astype(float))
        return np.asarray(FLAT_SHARE + (1 - FLAT_SHARE) * odds / odds.mean())
    if not settings.weight_column:
        return np.ones(len(rows))
    weights = rows["weight"].to_numpy()
    weights = np.where(np.isnan(weights), np.nanmean(weights) if np.isfinite(weights).any() else 1, weights)
    if settings.alpha_column:
        return dirichlet.dirichlet_prior(len(weights), weights)
    return weights if weights.any() else np.ones(len(rows))


def snp_table(locus: Locus, z: np.ndarray, **columns: np.ndarray | pl.Series | pl.Expr) -> pl.DataFrame:
    return locus.rows.select(
        *(name for name in NAMES if name in locus.rows),
        locus=pl.lit(locus.window.loci[0], pl.Int32),
        chrom=pl.lit(locus.contig),
        z=z.astype(np.float32),
        **columns,
    )
