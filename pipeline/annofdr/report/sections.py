"""The sections that later analyses add to the report, from their tables in the store."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from annofdr.prose import counted
from annofdr.report import cell_types
from annofdr.report.sheets import Sheet
from annofdr.report.words import all_loci
from annofdr.stages.coloc import SHARED
from annofdr.store import records, schema
from annofdr.store.run import Run

MOST_LOCI_PLOTTED = 9
MOST_PARAGRAPHS = 40
MOST_GENES = 20
SLIGHT_SHORTFALL = 0.05
"""Of coverage. Even a dense file lacks a few of a panel's SNPs."""


@dataclass(frozen=True)
class Section:
    title: str
    paragraphs: Sequence[str]
    sheets: Sequence[Sheet]
    table: pl.DataFrame


def finemap_lines(run: Run) -> list[str]:
    settings, sets = run.record("finemap", records.Finemap).settings, run.store.table(schema.SETS)
    loci, given = sets.unique("locus"), sets.drop_nulls("members")
    what = counted(len(loci), "region") if settings.regions else all_loci(run.summary)
    prior = f"the weights in {settings.prior_column}" if settings.prior_column else f"a {settings.prior} prior"
    model = (
        f"allowing up to {settings.signals} causal variants" if settings.signals > 1 else "assuming one causal variant"
    )
    lines = [
        f"Fine-mapped {what} with {prior}, from the GWAS's own statistics, "
        f"{model} in each. That gave {counted(len(given), 'credible set')} at {100 * settings.threshold:g}%"
        + (f", whose median size is {np.median(given['set_size']):g}." if len(given) else ".")
    ]
    claimed = given["claimed_coverage"].to_numpy() if len(given) else np.empty(0)
    if n_short := np.count_nonzero(claimed < settings.threshold - SLIGHT_SHORTFALL):
        lines.append(
            "That level holds only if the file has the causal SNP. Allowing for the SNPs that it lacks, coverage falls "
            f"short in {counted(int(n_short), 'set')}, to as little as {claimed.min():.0%}, "
            f"and the median coverage is {np.median(claimed):.0%}."
        )
    if settings.signals > 1 and not run.store.has("sign"):
        lines.append("The GWAS gives no direction of effects, so every locus was mapped as one signal.")
    if joined := sum(len(others.split(",")) for others in loci["other_loci"].drop_nulls()):
        left = counted(len(loci), "window")
        lines.append(f"{counted(joined, 'locus', 'loci')} lay too near a stronger one and joined it, leaving {left}.")
    if "n_in_panel" in sets:
        n_snps = sum(loci["n_snps"] + loci["n_unusable"])
        lines.append(f"The panel has {sum(loci['n_in_panel'].drop_nulls()):,} of their {n_snps:,} SNPs.")
    if "corrected_coverage" in sets:
        known = sets.drop_nulls("corrected_coverage")
        lines.append(
            f"Corrected coverage of {counted(len(known), 'set')}: median "
            f"{np.median(known['corrected_coverage']):.3f}, against {np.median(known['claimed_coverage']):.3f} claimed."
        )
    if flags := sets["flags"].drop_nulls().str.split("; ").explode().value_counts(sort=True).rows():
        lines.append("Flagged: " + "; ".join(f"{flag} ({count})" for flag, count in flags) + ".")
    if settings.is_by_rank:
        lines.append("The Dirichlet prior is overconfident, and is for research only.")
    return lines


def _finemap(run: Run) -> Section:
    from annofdr.plot.finemap import posterior_region

    snps, sets = run.store.table(schema.POSTERIORS), run.store.table(schema.SETS)
    strongest = snps.group_by("locus").agg(pl.col("z").abs().max()).top_k(MOST_LOCI_PLOTTED, by="z")["locus"].sort()
    caption = "Posteriors in the strongest loci. Ringed SNPs are in a credible set."
    if "r2" in snps:
        caption += " Colour is r² with the likeliest SNP that the panel has; it lacks the grey ones."
    sheet = Sheet(
        "posteriors", caption, [partial(posterior_region, snps, locus=number) for number in strongest], 3, 2.5
    )
    brief = "locus signal chrom top_id top_posterior set_size purity claimed_coverage corrected_coverage "
    brief += "flags members"
    # The table of loci leads to all the others.
    of_regions = sets.filter(pl.col("locus") > len(run.store.table(schema.LOCI, "locus")))
    return Section(
        "Fine-mapping", finemap_lines(run), [sheet], of_regions.select(n for n in brief.split() if n in sets)
    )


def coloc_lines(run: Run, is_brief: bool = False) -> list[str]:
    tests, lines = run.store.table(schema.COLOC), []
    for own in tests.partition_by("trait"):
        shared = own.filter(pl.col("pp_h4") >= SHARED).sort("pp_h4", descending=True)
        low, high = (own.filter(pl.col(f"pp_h4_{end}") >= SHARED)["locus"].n_unique() for end in ("low", "high"))
        tested = counted(own["locus"].n_unique(), "window")
        line = (
            f"{own['trait'][0]}: {shared['locus'].n_unique():,} of the {tested} tested "
            f"share a causal variant (PP.H4 ≥ {SHARED}); {low:,} with a prior p12 of 1e-6, and {high:,} with 1e-5."
        )
        genes = shared.drop_nulls("gene").unique(["locus", "gene"], keep="first", maintain_order=True)
        named = [
            f"{g} (locus {n}, {d} direction)" for g, n, d in genes["gene", "locus", "direction"].head(MOST_GENES).rows()
        ]
        more = f", and {len(genes) - MOST_GENES:,} more" if len(genes) > MOST_GENES else ""
        lines.append(f"{line} Genes: {', '.join(named)}{more}." if named else line)
    windows = (
        f"The windows are around the run's {all_loci(run.summary)}. Close loci share one, and one with few SNPs in "
        "common is not tested."
    )
    return [*lines[:MOST_PARAGRAPHS], windows] if is_brief else [*lines, windows]


def _coloc(run: Run) -> Section:
    tests = run.store.table(schema.COLOC).sort("pp_h4", descending=True)
    brief = tests.select(
        "locus", "trait", "gene", "lead", "id", "direction", "pp_h3", "pp_h4", "pp_h4_low", "pp_h4_high"
    )
    return Section("Colocalisation", coloc_lines(run, is_brief=True), [], brief.filter(pl.col("pp_h4") >= 0.5))


def _enrichment(run: Run) -> Section:
    tests = cell_types.tests_of(run)
    lines = cell_types.lines(run)[:MOST_PARAGRAPHS]
    best = [test.best() for test in tests if test.by_trait]
    sheets = [test.sheet() for test in tests if test.by_trait]
    return Section("Cell types", lines, sheets, pl.concat(best) if best else pl.DataFrame())


@dataclass(frozen=True)
class Kind:
    """A section that the report may have."""

    stages: tuple[str, ...]
    """It is there while any of these is, and is made again when one changes."""
    make: Callable[[Run], Section] | None = None
    """None if only the command that ran its stage can make it."""


KINDS = {
    "finemap": Kind(("finemap",), _finemap),
    "coloc": Kind(("coloc",), _coloc),
    "enrich": Kind(cell_types.STAGES, _enrichment),
    "calibrate": Kind(("calibrate",)),
}
