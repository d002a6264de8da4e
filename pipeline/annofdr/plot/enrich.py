"""Plots of the tables of `annofdr enrich`."""

import numpy as np
import polars as pl
from matplotlib import colormaps
from matplotlib.axes import Axes

from annofdr.genome import natural_order
from annofdr.plot.style import BLUE, LIGHT, RULE, colour_bar, literal, name_ticks, prepare

MOST_RANKED = 20


def ranked(table: pl.DataFrame, ax: Axes | None = None, label: str = "label", title: str = "", width: int = 28) -> Axes:
    """The rows with the highest z, named by the column `label` in up to `width` letters."""
    ax, rows = prepare(ax, xlabel="z"), table.drop_nulls("z").sort("z", descending=True, maintain_order=True)
    rows = rows.head(MOST_RANKED).reverse()
    ax.set_title(literal(title, 70), fontsize="medium")
    ax.hlines(range(len(rows)), 0, rows["z"], color=LIGHT)
    ax.scatter(
        rows["z"],
        range(len(rows)),
        28,
        [BLUE if fdr <= 0.05 else "white" for fdr in rows["fdr"]],
        edgecolors=BLUE,
        zorder=3,
    )
    ax.axvline(0, **RULE)
    name_ticks(ax.yaxis, rows[label].to_list(), width, fontsize="small")
    return ax


def heat_map(table: pl.DataFrame, ax: Axes | None = None, rows: str = "trait", columns: str = "sample") -> Axes:
    """z by two columns of a table."""
    ax = prepare(ax)
    names = [sorted(table[key].unique(), key=natural_order) for key in (rows, columns)]
    grid = np.full([len(own) for own in names], np.nan)
    places = (
        table[key].cast(pl.Enum(own)).to_physical().to_numpy() for key, own in zip((rows, columns), names, strict=True)
    )
    grid[tuple(places)] = table["z"].to_numpy()
    limit, colours = (max(np.abs(np.nan_to_num(grid)).max(), 3), colormaps["RdBu_r"].with_extremes(bad="#d9d9d9"))
    colour_bar(ax, ax.imshow(grid, cmap=colours, vmin=-limit, vmax=limit, aspect="auto", interpolation="nearest"), "z")
    name_ticks(ax.yaxis, names[0])
    name_ticks(ax.xaxis, names[1], rotation=90)
    return ax
