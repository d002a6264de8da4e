"""Plots of a run. Each takes the results of `annofdr.run` or `open_results` and an `ax`, and returns it.

Save one with `ax.figure.savefig("name.pdf")`, or as SVG or PNG.
"""

from annofdr.plot.components import loading_structure, loadings, scaling_comparison, scree
from annofdr.plot.genome import manhattan, region
from annofdr.plot.shifts import l_curves, qq, v_against_p
from annofdr.plot.steps import control, discoveries, enrichment, enrichment_map, inflation_map

__all__ = [
    "control", "discoveries", "enrichment", "enrichment_map", "inflation_map", "l_curves", "loading_structure",
    "loadings", "manhattan", "qq", "region", "scaling_comparison", "scree", "v_against_p",
]  # fmt: skip
