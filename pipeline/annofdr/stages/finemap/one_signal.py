"""Fine-map a locus that is taken to have one causal variant."""

import numpy as np
import polars as pl

from annofdr.stages.finemap.locus import Effects, Linkage, Locus
from annofdr.stages.finemap.sets import CredibleSet, Mapped, prior_of, snp_table
from annofdr.stats.finemap import coverage, dirichlet, wakefield
from annofdr.store.records import FinemapSettings

LEAST_MASS_IN_PANEL = 0.8
"""With less of the posterior among the panel's SNPs, a simulation on them says little of the set."""
MISFIT = 4.9
"""A residual z with p = 1e-6, which chance gives in about one window of a thousand SNPs in a thousand."""
TIGHT_R2 = 0.5
LACKING = "the panel lacks the likeliest SNPs"


def _posterior(effects: Effects, prior: np.ndarray, best_level: float, settings: FinemapSettings) -> np.ndarray:
    beta = effects.z * effects.se
    if not settings.is_by_rank:
        return wakefield.posteriors(beta, effects.se, prior_sd=effects.prior_sd, prior=prior)
    alpha = dirichlet.alpha_for_power(best_level) if settings.alpha == "power" else float(settings.alpha)
    return dirichlet.dirichlet_posteriors(beta, effects.se, alpha, prior_sd=effects.prior_sd)


def _ld_flags(effects: Effects, linkage: Linkage, r: np.ndarray, lead: int) -> list[str]:
    is_off = coverage.misfit(effects.z, effects.is_signed & linkage.is_aligned, r, lead, linkage.n_people) > MISFIT
    causes = {"z-scores contradict the panel": r**2 >= TIGHT_R2, "second signal": r**2 < TIGHT_R2}
    return [flag for flag, where in causes.items() if (is_off & where).any()]


def _with_panel(
    found: CredibleSet,
    posterior: np.ndarray,
    prior: np.ndarray,
    effects: Effects,
    linkage: Linkage,
    settings: FinemapSettings,
) -> dict[str, np.ndarray | pl.Series]:
    """Adds the checks against LD, and corrected coverage. Gives further columns of the SNPs."""
    inside, factor = linkage.rows, linkage.factor
    found.posterior_in_panel = float(posterior[inside].sum())
    found.flags += [LACKING] * (found.posterior_in_panel < LEAST_MASS_IN_PANEL)
    if not len(inside):
        return {}
    effects, lead = effects.take(inside), int(posterior[inside].argmax())
    r = np.clip(factor @ factor[lead], -1, 1)
    found.flags += _ld_flags(effects, linkage, r, lead)
    r2 = pl.Series(dtype=pl.Float32).clear(len(posterior)).scatter(inside, r**2)
    if found.posterior_in_panel < LEAST_MASS_IN_PANEL or settings.is_by_rank:
        return {"r2": r2}
    if factor.shape[1] > len(inside):
        factor = coverage.square_root(factor @ factor.T)
    ratio, log_prior = (effects.prior_sd / effects.se) ** 2, wakefield.log_prior(prior[inside], len(inside))
    simulated = coverage.simulate(
        effects.z, ratio, log_prior, factor, settings.threshold, settings.replicates, np.random.default_rng(0)
    )
    adjusted, share = wakefield.credible_set(posterior, simulated.adjusted_threshold), found.typed_share or 1
    found.corrected_coverage = simulated.corrected * share
    found.coverage_low, found.coverage_high = (end * share for end in simulated.interval)
    found.adjusted_threshold = simulated.adjusted_threshold
    found.adjusted_size = len(adjusted)
    return {"r2": r2, "in_adjusted_set": np.isin(np.arange(len(posterior)), adjusted)}


def map_locus(locus: Locus, settings: FinemapSettings) -> Mapped:
    """The locus's SNPs with their posteriors, and its credible set."""
    effects, level = Effects.of(locus.rows, settings), locus.rows["neg_log10_p"].to_numpy()
    if np.isnan(effects.se).all():
        nothing = CredibleSet.empty(locus, 0)
        nothing.flags.append("no SNP has a standard error")
        return Mapped(pl.DataFrame(), [nothing])

    found = CredibleSet.empty(locus, len(level))
    prior = prior_of(locus.rows, settings)
    posterior = _posterior(effects, prior, float(level.max()), settings)
    chosen, share = wakefield.credible_set(posterior, settings.threshold), locus.typed_share(posterior)
    found.fill(locus.rows["id"], posterior, chosen, share)
    found.top_se = float(effects.se[chosen[0]])
    snps = snp_table(
        locus,
        effects.z,
        signal=pl.lit(1, pl.Int8),
        posterior=posterior * share,
        flat_posterior=wakefield.posteriors(effects.z * effects.se, effects.se, prior_sd=effects.prior_sd) * share,
        in_set=np.isin(np.arange(len(level)), chosen),
        **(_with_panel(found, posterior, prior, effects, locus.linkage, settings) if locus.linkage else {}),
    )
    return Mapped(snps, [found])
