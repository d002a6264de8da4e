"""The report's table of loci, and the data from which the page's script draws each one."""

import base64
import hashlib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path

import polars as pl

from annofdr import pvalues
from annofdr.io.export import tsv
from annofdr.stages.coloc import SHARED
from annofdr.stages.views import with_windows
from annofdr.store import schema
from annofdr.store.run import Run

STAGES = ("loci", "views", "finemap", "coloc")
SET_SNPS_IN_ALL = 150_000
"""Past this, the largest sets are cut short, so that the page stays small."""
MOST_COLOCS = 20
"""At a locus. A QTL table can give hundreds."""


@cache
def script() -> str:
    """BokehJS, from the package that Dask's dashboard needs too, and then our own. Importing Bokeh takes a second."""
    spec = find_spec("bokeh")
    folder = Path(spec.origin if spec and spec.origin else "").parent / "server/static/js"
    ours = (files("annofdr.report") / "scripts" / name for name in ("search.js", "region.js", "loci.js"))
    parts = [folder / "bokeh.min.js", folder / "bokeh-api.min.js", *ours]
    return "\n".join(part.read_text(encoding="utf-8") for part in parts)


def script_hash() -> str:
    """The page lets no other script run."""
    return base64.b64encode(hashlib.sha256(script().encode()).digest()).decode()


def _hundredths(*names: str) -> pl.Expr:
    return (pl.col(*names).clip(0, 1e6) * 100).round().cast(pl.Int32)


def _windows_of(sets: pl.DataFrame) -> pl.DataFrame:
    """Each fine-mapped `locus`, and the one whose `window` it lies in."""
    numbers = pl.concat_str("locus", "other_loci", separator=",", ignore_nulls=True).str.split(",")
    return (
        sets.select(window=pl.col("locus").cast(pl.Int64), locus=numbers.cast(pl.List(pl.Int64)))
        .explode("locus")
        .unique()
    )


def with_r2_of_finemapping(snps: pl.DataFrame, run: Run) -> pl.DataFrame:
    """For a run without a panel that was fine-mapped with one, where that has r² with the same SNP."""
    if "r2" in snps or not run.store.has(schema.POSTERIORS.variable("r2")):
        return snps
    mapped = run.store.table(schema.POSTERIORS, "locus", "pos", "r2").unique(["locus", "pos"], keep="none")
    snps = snps.join(mapped, on=["locus", "pos"], how="left", maintain_order="left")
    return snps.with_columns(r2=pl.when(pl.col("r2").first().over("locus") > 0.999).then("r2"))


def _snps(run: Run) -> pl.DataFrame:
    snps = with_r2_of_finemapping(run.store.table(schema.VIEW_SNPS), run)
    r2 = [_hundredths("r2")] if "r2" in snps else []
    columns = snps.select("locus", "pos", "id", *r2, p=_hundredths("neg_log10_p"), v=_hundredths("neg_log10_v"))
    lists = columns.group_by("locus").agg(pl.exclude("id"), pl.col("id").drop_nulls())
    return lists.select("locus", snps=pl.struct(pl.exclude("locus")))


def _nested(table: pl.DataFrame, name: str) -> pl.DataFrame:
    """Each locus's rows, as a list."""
    return table.group_by("locus", maintain_order=True).agg(pl.struct(pl.exclude("locus")).alias(name))


def _signals(run: Run) -> pl.DataFrame:
    sets = run.store.table(schema.SETS)
    snps = run.store.table(schema.POSTERIORS, "locus", "signal", "in_set", "id", "pos", "neg_log10_p", "posterior")
    snps = snps.filter("in_set").sort("posterior", descending=True)
    snps = snps.sort(pl.int_range(pl.len()).over("locus", "signal"), maintain_order=True).head(SET_SNPS_IN_ALL)
    members = snps.group_by("locus", "signal").agg(
        "id", "pos", p=_hundredths("neg_log10_p"), posterior=pl.col("posterior").cast(pl.Float64).round_sig_figs(3)
    )
    members = members.select(pl.col("locus", "signal").cast(pl.Int64), snps=pl.struct(pl.exclude("locus", "signal")))
    shown = ("set_size", "claimed_coverage", "corrected_coverage", "purity", "neg_log10_conditional_p", "flags")
    signals = sets.select(pl.col("locus", "signal").cast(pl.Int64), *(name for name in shown if name in sets))
    by_window = _nested(signals.join(members, on=["locus", "signal"], how="left", maintain_order="left"), "signals")
    return _windows_of(sets).join(by_window.rename({"locus": "window"}), on="window")


def _colocs(run: Run) -> pl.DataFrame:
    tests = run.store.table(schema.COLOC, "locus", "trait", "gene", "lead", "id", "direction", "pp_h3", "pp_h4")
    best = tests.sort("pp_h4", descending=True).filter(pl.int_range(pl.len()).over("locus") < MOST_COLOCS)
    return _nested(best, "colocs")


@dataclass(frozen=True)
class LociTable:
    rows: pl.DataFrame
    """Strongest first."""
    packed: str
    """The same with all that is shown of each, as gzipped JSON in base 64."""

    @classmethod
    def of(cls, run: Run) -> "LociTable":
        loci = with_windows(run.store.table(schema.LOCI)).sort("neg_log10_v", descending=True)
        if loci.is_empty():
            return cls(loci, "")
        parts = [_snps(run)]
        for name, kind in (("genes", schema.VIEW_GENES), ("tracks", schema.VIEW_TRACKS)):
            parts += [_nested(table, name)] if len(table := run.store.table(kind)) else []
        parts += [make(run) for stage, make in (("finemap", _signals), ("coloc", _colocs)) if run.has(stage)]
        loci = loci.drop("moved_by", "marks", "cell_types", strict=False).cast({"locus": pl.Int64})
        for part in parts:
            loci = loci.join(part.cast({"locus": pl.Int64}), on="locus", how="left", maintain_order="left")
        loci = loci.with_columns(pl.Series(name, map(pvalues.as_text, loci[f"neg_log10_{name}"])) for name in "pv")
        if "signals" in loci:
            is_set = pl.element().struct.field("snps").is_not_null()
            loci = loci.with_columns(sets=pl.col("signals").list.eval(is_set).list.sum())
        if "colocs" in loci:
            tests = pl.element().struct
            partner = pl.when(tests.field("pp_h4") >= SHARED).then(
                pl.coalesce(tests.field("gene"), tests.field("trait"))
            )
            shared = pl.col("colocs").list.eval(partner).list.drop_nulls().list.unique(maintain_order=True)
            loci = loci.with_columns(shared_with=shared.list.join(", ").replace("", "none").fill_null("not tested"))
        packed = base64.b64encode(tsv.gzipped(loci.write_json().encode())).decode()
        if "locus_fdr" in loci:
            loci = loci.with_columns(pl.col("locus_fdr").cast(pl.Float64).round_sig_figs(2))
        return cls(loci.drop("snps", "genes", "tracks", "signals", "colocs", strict=False), packed)
