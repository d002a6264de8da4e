"""What the plots share. Colours are from Okabe and Ito's palette for colour-blind readers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.cm import ScalarMappable
from scipy.special import logit

from annofdr.errors import InputError
from annofdr.stats.cfdr.model import Step
from annofdr.store.dataset import summary_of

BLUE, ORANGE, GREEN, PURPLE, SKY, AMBER = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#56B4E9", "#E69F00"
GREY, LIGHT = "#6b7280", "#b8bec8"
PALETTE = (BLUE, ORANGE, GREEN, PURPLE, SKY, AMBER, GREY, "black")
LOG_P, LOG_V = "−log₁₀ p", "−log₁₀ v"
DOTS: dict[str, Any] = {"linestyle": "", "marker": "o", "markeredgewidth": 0, "rasterized": True}
RULE: dict[str, Any] = {"color": "black", "linewidth": 0.7, "linestyle": "--"}
MOST_LABELS = 45


def prepare(ax: Axes | None, **labels: object) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(layout="constrained").add_subplot()
    if not isinstance(ax, Axes):
        raise InputError(f"A plot's second argument is a Matplotlib Axes, not {ax!r}. Give the others by name.")
    ax.spines[["top", "right"]].set_visible(False)
    ax.set(**labels)
    return ax


def literal(text: object, width: int = 40) -> str:
    """Users' text, shortened, and safe from being read as mathematics."""
    text = "".join(filter(str.isprintable, str(text)))
    return (text if len(text) <= width else text[: width - 1] + "…").replace("$", r"\$")


def legend(ax: Axes, **options: Any) -> None:
    ax.legend(**{"frameon": False, "fontsize": "small", "title_fontsize": "small", **options})


def colour_bar(ax: Axes, mappable: ScalarMappable, label: str, **options: Any) -> Any:
    return ax.figure.colorbar(mappable, ax=ax, label=label, **{"fraction": 0.05, "pad": 0.02, "aspect": 25, **options})


def name_ticks(axis: Axis, names: Sequence[object], width: int = 28, **text: Any) -> None:
    """A label for each row or column, or for every few if there are many."""
    shown = range(0, len(names), len(names) // MOST_LABELS + 1)
    axis.set_ticks(shown, [literal(names[index], width) for index in shown], **{"fontsize": "x-small", **text})


def first_free_row(rows: list[list[tuple[float, float]]], left: float, right: float) -> int | None:
    """Takes a stretch in the first row that has room for it."""
    for number, taken in enumerate(rows):
        if all(right < first or last < left for first, last in taken):
            taken.append((left, right))
            return number
    return None


def rank_ticks(axis: Axis, to_place: Any = lambda logits: logits) -> None:
    percents = (0.1, 1, 10, 50, 90, 99, 99.9)
    axis.set_ticks(to_place(logit(np.array(percents) / 100)), [f"{percent:g}" for percent in percents])


def steps_of(results: xr.Dataset) -> list[Step]:
    return list(summary_of(results).fit.steps)


def influence(results: xr.Dataset) -> np.ndarray:
    """Each step's variance of log odds over SNPs."""
    effects = results["step_effect"].to_numpy().mean(axis=0)
    counts = results["step_count"].to_numpy()
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    return np.asarray((shares * effects**2).sum(axis=1) - (shares * effects).sum(axis=1) ** 2)


def find_step(results: xr.Dataset, name: str | None) -> tuple[int, Step]:
    """A step by name; by default the most influential."""
    steps = steps_of(results)
    names = [step.name for step in steps]
    if name is not None and name not in names:
        raise InputError(f"There is no covariate {name!r}. The covariates are: {', '.join(names)}.")
    index = int(influence(results).argmax()) if name is None else names.index(name)
    return index, steps[index]
