"""Plots of fine-mapping."""

import polars as pl
from matplotlib.axes import Axes

from annofdr.plot.style import LIGHT, ORANGE, colour_bar, literal, prepare


def posterior_region(snps: pl.DataFrame, ax: Axes | None = None, locus: int = 1) -> Axes:
    """One locus of the fine-mapped SNPs."""
    rows = snps.filter(locus=locus)
    lead, rows = rows["id"][int(rows["neg_log10_p"].to_numpy().argmax())], rows.sort("posterior")
    xlabel = f"Chromosome {literal(rows['chrom'][0])} (Mb)"
    ax = prepare(ax, xlabel=xlabel, ylabel="Posterior (ring: in a set)", ylim=(-0.04, 1.08))
    ax.set_title(f"Locus {locus}: {literal(lead, 20)}", fontsize="medium")
    x = rows["pos"].to_numpy() / 1e6
    y = rows["posterior"].to_numpy()
    chosen = rows["in_set"].to_numpy()
    ax.scatter(x, y, 12, LIGHT, linewidths=0, rasterized=True)
    if "r2" in rows and rows["r2"].count():
        colour_bar(ax, ax.scatter(x, y, 12, rows["r2"].to_numpy(), vmin=0, vmax=1, linewidths=0, rasterized=True), "r²")
    ax.scatter(x[chosen], y[chosen], 45, "none", edgecolors=ORANGE, linewidths=0.9)
    ax.ticklabel_format(axis="x", useOffset=False)
    ax.locator_params(axis="x", nbins=3)
    return ax
