"""The analyses that followed a run, from their files."""

import json
from collections.abc import Iterator

import numpy as np
import polars as pl
from upath import UPath

from annofdr.genome import HUMAN, place_keys
from annofdr.io import contigs, matching
from annofdr.io.export import tsv
from annofdr.store import paths, records, schema
from annofdr.store.format1.conversion import TEXT_COLUMNS, Conversion, read_table
from annofdr.store.store import Store

_FIGURES = "manhattan regions scree loadings scaling shifts steps enrichment discoveries"
_EXPORTS = {
    "ssf": ["ssf.tsv.gz", "ssf.tsv.gz-meta.yaml"],
    "parquet": ["results.parquet"],
    **{f"plink_{name}": [f"plink.{name}.tsv"] for name in "pv"},
    **{f"{kind}_{name}": [f"{kind}.{name}.tsv.gz"] for kind in ("fuma", "locuszoom") for name in "pv"},
}
_ENRICHMENT = {
    "marks": {"marks": schema.MARKS},
    "specificity": {"specificity": schema.SPECIFICITY},
    "deviations": {"deviations": schema.DEVIATIONS, "drivers": schema.DRIVERS},
}
_SIGNATURES = {
    "marks": "trait cell_type mark enrichment low high",
    "specificity": "cell_type control odds_ratio",
    "deviations": "trait sample deviation",
}
_SMALLEST_POSTERIOR = 1e-4
_SCORED = ("variants", "score", "loci")


def _rows_in_store(snps: pl.DataFrame, store: Store) -> pl.DataFrame:
    """Adds `variant`. SNPs were written in the store's order, so repeated ones are told apart by their turn."""
    turn = pl.int_range(pl.len()).over("chrom", "pos", "id")
    theirs = snps.with_columns(contigs.codes(snps["chrom"], HUMAN)).with_columns(
        pl.col("pos").cast(pl.Int32), turn=turn
    )
    wanted = place_keys(theirs["chrom"].to_numpy(), theirs["pos"].to_numpy())
    rows = np.concatenate(
        [
            span.start + np.flatnonzero(np.isin(place_keys(store.read("chrom", span), store.read("pos", span)), wanted))
            for span in store.axis.partitions()
        ]
    )
    ours = store.frame_at(rows, "chrom", "pos", "id", "effect_allele", "other_allele").with_columns(turn=turn)
    matches = matching.match_variants(theirs, ours, also=["id", "turn"]).sort("row")
    variant = np.full(len(snps), -1)
    variant[matches["row"]] = rows[matches["their_row"]]
    return snps.with_columns(variant=variant).filter(pl.col("variant") >= 0)


def _belong_together(snps: pl.DataFrame, sets: pl.DataFrame) -> bool:
    """Whether no row has been taken out of either table, or repeated."""
    counted = sets.filter(pl.col("n_snps") > 0).select("locus", "n_snps")
    return sorted(snps.group_by("locus").len().rows()) == sorted(counted.rows())


def convert_finemap(conversion: Conversion, store: Store) -> pl.DataFrame | None:
    """Gives the posteriors, if they are whole and of this run."""
    files = tuple(f"finemap/{name}" for name in ("posteriors.tsv.gz", "sets.tsv", "settings.json"))
    if (content := paths.read_if_there(conversion.out / files[2])) is None:
        return None
    old = json.loads(content)
    snps = read_table(conversion.out / files[0], "locus chrom pos id p posterior flat_posterior in_set")
    sets = read_table(conversion.out / files[1], "locus n_snps top_id set_size claimed_coverage other_loci flags set")
    if snps is None or sets is None or old["run_id"] != conversion.old["run_id"] or not _belong_together(snps, sets):
        conversion.add_stale("finemap", files)
        return None
    snps = _rows_in_store(snps, store)
    snps = snps.with_columns(neg_log10_p=tsv.neg_log10(snps["p"]), signal=1).drop("p")
    sets = sets.rename({"set": "members"}).with_columns(signal=1)
    writer = conversion.writer("finemap", schema.POSTERIORS.variables | schema.SETS.variables)
    for kind, table in ((schema.POSTERIORS, snps), (schema.SETS, sets)):
        writer.save_table(kind, table.select(name for name in kind.columns if name in table))
    settings = records.from_json(records.FinemapSettings, old)
    conversion.add("finemap", records.Finemap(settings, tuple(old["ld"])), _SCORED, files, writer)
    return snps


def _is_of_earlier_posteriors(out: UPath, file: str, table: pl.DataFrame, snps: pl.DataFrame | None) -> bool:
    """An enrichment stayed after a second fine-mapping. Copying changes files' times, so its sums decide too."""
    if snps is None or "posterior_total" not in table:
        return False
    used = snps.filter(pl.col("flat_posterior") >= _SMALLEST_POSTERIOR)
    in_mhc = HUMAN.in_mhc(contigs.codes(used["chrom"], HUMAN).to_numpy(), used["pos"].to_numpy())
    mass = used["flat_posterior"].to_numpy()
    totals = [mass.sum(), mass[~in_mhc].sum()]
    fits = np.isclose(table["posterior_total"].to_numpy()[:, None], totals, rtol=1e-6).any()
    return not fits and (out / file).stat().st_mtime < (out / "finemap/settings.json").stat().st_mtime


def convert_enrichment(conversion: Conversion, posteriors: pl.DataFrame | None) -> None:
    for stage, kinds in _ENRICHMENT.items():
        files = tuple(f"enrich/{name}.tsv" for name in kinds)
        # Columns that annofdr alone would give a table of that name.
        needed = ("z p fdr " + _SIGNATURES[stage], "trait sample contribution")
        read = (read_table(conversion.out / f, own, p_is_text=False) for f, own in zip(files, needed, strict=False))
        tables = [table for table in read if table is not None]
        if len(tables) < len(files):
            continue
        if _is_of_earlier_posteriors(conversion.out, files[0], tables[0], posteriors):
            conversion.add_stale(stage, files)
            continue
        writer = conversion.writer(stage, {n: v for kind in kinds.values() for n, v in kind.variables.items()})
        for table, kind in zip(tables, kinds.values(), strict=True):
            empty = [column.name for column in table if not column.count() and column.name not in TEXT_COLUMNS.split()]
            table = table.cast(dict.fromkeys(empty, pl.Float64))
            writer.save_table(kind, table.select(name for name in kind.columns if name in table))
        reads = ("variants", "annotations") + (("finemap",) if stage != "specificity" else ())
        conversion.add(stage, records.Followup(), reads, files, writer)


def _tables_in(folder: UPath, heading: bytes) -> Iterator[str]:
    """The tables in a folder that annofdr wrote, known by a heading that it gave them."""
    for path in sorted(folder.glob("*.tsv")) if folder.is_dir() else ():
        with path.open("rb") as stream:
            if heading in stream.readline():
                yield f"{folder.name}/{path.name}"


def convert_files(conversion: Conversion) -> None:
    groups = {f"export_{name}": [f"export/{file}" for file in files] for name, files in _EXPORTS.items()}
    groups |= {f"figures_{kind}": [f"figures/{n}.{kind}" for n in _FIGURES.split()] for kind in ("pdf", "svg", "png")}
    groups["shared"] = list(_tables_in(conversion.out / "shared", b"\ttrait_cond_fdr\t"))
    for file in _tables_in(conversion.out / "replication", b"\treplicated_bonferroni"):
        groups[file.removesuffix(".tsv").replace("/", "_")] = [file]
    for stage, files in groups.items():
        if files:
            conversion.add(stage, records.Followup(), _SCORED, tuple(files))
