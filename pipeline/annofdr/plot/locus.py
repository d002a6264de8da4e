"""One locus for print, as the report shows it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

from annofdr.plot.style import (
    AMBER,
    BLUE,
    DOTS,
    GREEN,
    GREY,
    LIGHT,
    LOG_P,
    LOG_V,
    ORANGE,
    PURPLE,
    RULE,
    SKY,
    first_free_row,
    legend,
    literal,
    prepare,
)

LD_COLOURS = (BLUE, SKY, GREEN, AMBER, ORANGE)
NO_R2 = "no r² with this lead from the panel"
GENE_ROWS = 6
LETTERS_ACROSS = 135
PANEL_HEIGHT = 1.9
ROW_HEIGHT = 0.3


@dataclass(frozen=True)
class LocusView:
    locus: Mapping[str, Any]
    """Its row, with its window."""
    snps: pl.DataFrame
    """The lead comes first."""
    genes: pl.DataFrame
    tracks: pl.DataFrame
    members: pl.DataFrame
    """Of credible sets."""
    levels: tuple[float, float]

    @cached_property
    def placed_genes(self) -> list[tuple[int, float, float, float, str]]:
        """The row, ends, middle and label of each that fits."""
        first, last = self.locus["first"] / 1e6, self.locus["last"] / 1e6
        rows: list[list[tuple[float, float]]] = [[] for _ in range(GENE_ROWS)]
        placed = []
        for gene in self.genes.rows(named=True):
            text = {"+": "{}→", "-": "←{}"}.get(gene["strand"], "{}").format(literal(gene["name"], 20))
            left, right = max(gene["start"] / 1e6, first), min(gene["end"] / 1e6, last)
            half = (len(text) / 2 + 1) * (last - first) / LETTERS_ACROSS
            middle = float(np.clip((left + right) / 2, first + half, last - half))
            if (row := first_free_row(rows, min(left, middle - half), max(right, middle + half))) is not None:
                placed.append((row, left, right, middle, text))
        return placed

    @property
    def n_gene_rows(self) -> int:
        return max((row + 1 for row, *_ in self.placed_genes), default=0)

    @property
    def height_beneath(self) -> float:
        return ROW_HEIGHT * (self.n_gene_rows + len(self.tracks)) + 0.01

    @property
    def height(self) -> float:
        return 2 * PANEL_HEIGHT + self.height_beneath + 0.9


def _scatter(view: LocusView, ax: Axes, name: str, threshold: float) -> None:
    x, y = view.snps["pos"].to_numpy() / 1e6, view.snps[name].to_numpy()
    r2 = view.snps["r2"].to_numpy() if "r2" in view.snps else np.full(len(x), np.nan)
    unknown = np.isnan(r2)
    why = (NO_R2 if unknown.all() else "no r²") if unknown.any() and "r2" in view.snps else None
    ax.plot(x[unknown], y[unknown], **DOTS, markersize=4, color=GREY if unknown.all() else LIGHT, label=why)
    for number, colour in enumerate(() if unknown.all() else LD_COLOURS):
        rows = np.minimum(r2 * 5, 4) // 1 == number
        ax.plot(x[rows], y[rows], **DOTS, markersize=4.5, color=colour, label=f"r² {number / 5:g}–{(number + 1) / 5:g}")
    ax.plot(x[0], y[0], "D", color=PURPLE, mec="white", markersize=7, label=literal(view.locus["id"], 24))
    ax.axhline(threshold, **RULE)
    ax.tick_params(labelbottom=False)


def _beneath(view: LocusView, ax: Axes) -> None:
    for row, left, right, middle, text in view.placed_genes:
        ax.plot([left, right], [row + 0.75] * 2, color="black", linewidth=2, solid_capstyle="butt")
        ax.text(middle, row + 0.62, text, ha="center", va="bottom", fontsize="x-small", style="italic")
    first, last = view.locus["first"] / 1e6, view.locus["last"] / 1e6
    greens = LinearSegmentedColormap.from_list("", ["white", GREEN])
    for row, track in enumerate(view.tracks.rows(named=True), view.n_gene_rows):
        shades = [list(map(int, track["shades"]))]
        ax.pcolormesh(
            np.linspace(first, last, len(shades[0]) + 1), [row + 0.6, row + 0.92], shades, cmap=greens, vmin=0, vmax=9
        )
        ax.text(first, row + 0.55, literal(track["label"], 90), va="bottom", fontsize="x-small")
    ax.set(xlim=(first, last), ylim=(view.n_gene_rows + len(view.tracks) + 0.1, 0), yticks=[])
    ax.spines["left"].set_visible(False)
    ax.ticklabel_format(axis="x", useOffset=False)


def draw_locus(view: LocusView, ax: Axes) -> None:
    """Three panels take the place of `ax`."""
    figure, locus = ax.figure, view.locus
    ax.remove()
    axes = figure.subplots(3, sharex=True, height_ratios=[PANEL_HEIGHT, PANEL_HEIGHT, view.height_beneath])
    top = 1.08 * max(*view.levels, *view.snps["neg_log10_p", "neg_log10_v"].max().row(0))
    for own, name, label, level in zip(axes, "pv", (LOG_P, LOG_V), view.levels, strict=False):
        _scatter(view, prepare(own, ylabel=label, ylim=(0, top)), f"neg_log10_{name}", level)
    if len(view.members):
        rings: dict[str, Any] = {"mfc": "none", "mec": "black", "mew": 0.6, "markersize": 8, "label": "credible set"}
        axes[0].plot(view.members["pos"] / 1e6, view.members["neg_log10_p"], "o", **rings)
    legend(
        axes[0], ncols=8, loc="lower right", bbox_to_anchor=(1, 1), borderaxespad=0, handletextpad=0, columnspacing=0.5
    )
    gene = f", {literal(locus['gene'], 20)}" if locus.get("gene") else ""
    axes[0].set_title(f"Locus {locus['locus']}{gene} ({locus['status']})", loc="left", fontsize="medium")
    _beneath(view, prepare(axes[2], xlabel=f"Chromosome {literal(locus['chrom'])} (Mb)"))
