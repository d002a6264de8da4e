"""Plots of how covariates relate to p, and how far they move it."""

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes
from scipy.special import logit

from annofdr import pvalues
from annofdr.plot import style
from annofdr.plot.style import LOG_P, LOG_V, PALETTE, RULE, legend, literal, prepare
from annofdr.stats.cfdr import empirical
from annofdr.stats.reduce.ranks import MISSING
from annofdr.store.dataset import summary_of

STRATA_CUTS = (0.01, 0.1, 0.5, 0.9, 0.99)
CEILING = 14.0


def _percent(share: float) -> str:
    return f"{100 * share:.1g}" if share < 0.01 else f"{100 * share:.3g}"


def _strata(results: xr.Dataset, covariate: str | None) -> tuple[str, list[tuple[str, object, np.ndarray]]]:
    """A legend title, and each stratum's label, colour and points."""
    index, step = style.find_step(results, covariate)
    bins, mass = results["point_bin"][index].to_numpy(), results["point_mass"].to_numpy()
    sizes, title = np.bincount(bins, mass, MISSING + 1)[:MISSING], literal(step.name, 24)
    if step.kind == "levels":
        effects = results["step_effect"][:, index, :MISSING].to_numpy().mean(axis=0)
        telling = np.sort(np.argsort(-sizes * (effects**2 + 1e-6))[: min(len(PALETTE), np.count_nonzero(sizes))])
        return title, [(literal(step.levels[at], 20), PALETTE[n], bins == at) for n, at in enumerate(telling)]
    ends = np.cumsum(sizes) / max(sizes.sum(), 1)
    stratum = np.searchsorted(STRATA_CUTS, ends - sizes / max(sizes.sum(), 1) / 2)
    groups = [np.flatnonzero((stratum == number) & (sizes > 0)) for number in range(len(STRATA_CUTS) + 1)]
    groups = [group for group in groups if len(group)]
    strata: list[tuple[str, object, np.ndarray]] = []
    for group, shade in zip(groups, np.linspace(0, 0.85, len(groups)), strict=True):
        label = f"{_percent(ends[group[0]] - sizes[group[0]] / sizes.sum())}–{_percent(ends[group[-1]])}%"
        strata.append((label, colormaps["viridis"](shade), np.isin(bins, group)))
    if step.kind == "log_ratio":
        return f"Likely causal for {literal(step.name.rpartition(' ')[0], 16)},\nby rank", strata
    return f"{title}, by rank", strata


def qq(results: xr.Dataset, ax: Axes | None = None, covariate: str | None = None) -> Axes:
    """Quantiles of p within strata of a covariate, by default the most influential."""
    ax = prepare(ax, xlabel=f"Expected {LOG_P}", ylabel=f"Observed {LOG_P}")
    level, mass = results["point_neg_log10_p"].to_numpy(), results["point_mass"].to_numpy()
    title, strata = _strata(results, covariate)
    for label, colour, inside in strata:
        order = np.argsort(-level[inside])
        weights = mass[inside][order]
        expected = -np.log10((np.cumsum(weights) - weights / 2) / weights.sum())
        _, drawn = np.unique(expected.round(2), return_index=True)
        ax.plot(expected[drawn], level[inside][order][drawn], color=colour, linewidth=1.4, label=label)
    ax.axline((0, 0), slope=1, **RULE)
    ax.set(xlim=(0, 1.25 * ax.get_xlim()[1]), ylim=(0, min(ax.get_ylim()[1], CEILING)))
    if strata:
        backed = {"frameon": True, "edgecolor": "none", "framealpha": 0.85}
        legend(ax, title=title, loc="lower right", fontsize="x-small", handlelength=1, labelspacing=0.2, **backed)
    return ax


def v_against_p(results: xr.Dataset, ax: Axes | None = None, covariate: str | None = None) -> Axes:
    """Each SNP's -log10 v against its -log10 p, coloured by a covariate."""
    ax = prepare(ax, xlabel=LOG_P, ylabel=LOG_V)
    p, v = (results[f"point_neg_log10_{name}"].to_numpy() for name in "pv")
    title, strata = _strata(results, covariate)
    for label, colour, inside in strata:
        rows = np.flatnonzero(inside & (p < CEILING))
        rows = rows[np.unique(np.floor(p[rows] * 25) * 1000 + np.floor(v[rows] * 25), return_index=True)[1]]
        ax.plot(p[rows], v[rows], **style.DOTS, markersize=2.2, color=colour, label=label)
    loci = summary_of(results).loci
    ax.axline((0, 0), slope=1, color="black", linewidth=0.7)
    ax.axvline(loci.p_level, **RULE)
    ax.axhline(loci.v_level, **RULE)
    limit = min(max(p.max(), v.max(), loci.v_level) + 0.5, CEILING)
    ax.set(xlim=(0, limit), ylim=(0, limit))
    if strata:
        legend(ax, title=title, loc="upper left", fontsize="x-small", markerscale=2.5, handletextpad=0)
    return ax


def l_curves(results: xr.Dataset, ax: Axes | None = None, levels: tuple[float, ...] = (1e-3, 1e-5, 5e-8)) -> Axes:
    """The p that a SNP needs to reach each level of v, by how favourable its covariates are."""
    ax = prepare(ax, xlabel=f"{LOG_P} needed")
    if "table_q" in results:
        fold = int(np.isnan(results["table_q"][:, 0].to_numpy()).argmin())
        cuts = results["table_q"][fold].to_numpy()
        table = empirical.Table(cuts[~np.isnan(cuts)], results["table_neg_log10_v"][fold].to_numpy()[~np.isnan(cuts)])
        curves, height = [table.l_curve(-np.log10(level)) for level in levels], table.cuts
        ax.set_ylabel(f"q (chromosome {literal(results['folds'].to_numpy()[fold])} held out)")
    else:
        p, v, mass = (results[f"point_{name}"].to_numpy() for name in ("neg_log10_p", "neg_log10_v", "mass"))
        # v stops at 1, which hides the weight of a large p; a small p is likelier to be a true signal.
        uncapped = (p > 1) & (p < 2) if ((p > 1) & (p < 2)).sum() > 100 else p >= 0
        gain, mass = (v - p)[uncapped], mass[uncapped]
        order, height = np.argsort(gain), np.linspace(logit(0.001), logit(0.999), 200)
        ranks = logit((np.cumsum(mass[order]) - mass[order] / 2) / mass.sum())
        curves = [-np.log10(level) - np.interp(height, ranks, gain[order]) for level in levels]
        style.rank_ticks(ax.yaxis)
        ax.set_ylabel("Rank of the SNP's weight (%)")
    for level, curve, colour in zip(levels, curves, PALETTE, strict=False):
        ax.plot(curve, height, color=colour, label=f"v = {pvalues.as_text(-np.log10(level), 1).replace('e-0', 'e-')}")
        ax.axvline(-np.log10(level), color=colour, linewidth=0.7, linestyle=":")
    legend(
        ax, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, fontsize="x-small", handlelength=1, columnspacing=0.8
    )
    return ax
