"""The stages of a run, from its flat arrays and its run.json."""

import numpy as np
import polars as pl

from annofdr.builds import LENGTHS, Build
from annofdr.config import Config
from annofdr.genome import HUMAN, place_keys
from annofdr.io import contigs
from annofdr.io.export import tsv
from annofdr.stats.cfdr.model import Step
from annofdr.store import records, schema
from annofdr.store.catalogue import SUMMARY
from annofdr.store.format1.conversion import Conversion, read_table
from annofdr.store.partitions import Axis
from annofdr.store.store import Store


def _build(pair: list[str]) -> Build:
    name, evidence = pair
    return Build.named(name, evidence) if name in LENGTHS or not name else Build((), evidence)


def _variants(conversion: Conversion) -> records.Variants:
    old = conversion.old["variants"]
    sizes = tuple((chrom, size) for chrom, size in old["sizes"])
    axis = Axis(HUMAN, sizes, min(old["chunk_size"], sum(size for _, size in sizes)))
    store = conversion.store(axis)
    ends = np.array([[span.start, span.stop - 1] for span in axis.chunks()]).ravel()
    keys = place_keys(store.take("chrom", ends), store.take("pos", ends)).reshape(-1, 2)
    columns = tuple(records.Column(own["name"], tuple(own["levels"] or ())) for own in old["columns"])
    read = records.TableRead(old["name"], old["format"], old["rows"], old["skipped"], _build(old["build"]))
    record = records.Variants(
        read, HUMAN, sizes, axis.chunk_size, tuple(map(tuple, keys.tolist())), "", columns, tuple(old["notes"])
    )
    writer = conversion.writer("variants", schema.VARIANTS)
    writer.save("contigs", list(axis.spans))
    writer.save("contig_name", [HUMAN.name(chrom) for chrom in axis.spans])
    if columns:
        writer.save("columns", [column.name for column in columns])
    conversion.add("variants", record, (), ("skipped.tsv",), writer)
    return record


def _annotations(conversion: Conversion, store: Store) -> tuple[records.Annotations, records.Components]:
    old = conversion.old["annotations"]
    sources = tuple(records.Source(**own | {"build": _build(own["build"])}) for own in old["sources"])
    annotations = records.Annotations(sources, tuple(old["notes"]))
    components = records.Components(**conversion.old["components"])
    writer = conversion.writer("annotations", schema.ANNOTATIONS)
    reduced = conversion.writer("components", schema.COMPONENTS)
    if sources:
        pairs = zip(store.load("feature_cell_type"), store.load("feature_mark"), strict=True)
        features = [f"{cell}:{mark}" for cell, mark in pairs]
        writer.save("features", features)
        if annotations.segmentations:
            writer.save("segmentations", [source.cell_type for source in annotations.segmentations])
        if old["n_tracks"]:
            writer.save("tracks", features[-old["n_tracks"] :])
        if store.has("loadings"):
            reduced.save("features", features)
            reduced.save("components", [f"PC{number + 1}" for number in range(components.n_components)])
    conversion.add("annotations", annotations, ("variants",), writer=writer)
    conversion.add("components", components, ("annotations",), writer=reduced)
    return annotations, components


def _traits(conversion: Conversion) -> records.Traits:
    counts = ("matched", "swapped", "flipped", "signed", "uses_signs", "correlation")
    traits = tuple(
        records.Trait(
            own["name"],
            records.TableRead(own["file"], "", own["rows"], own["skipped"], _build(own["build"])),
            **{name: own[name] for name in counts},
        )
        for own in conversion.old["traits"]["traits"]
    )
    record = records.Traits(traits, tuple(conversion.old["traits"]["notes"]))
    writer = conversion.writer("traits", schema.TRAITS)
    if traits:
        writer.save("traits", [trait.name for trait in traits])
    conversion.add("traits", record, ("variants",), writer=writer)
    return record


def _model(conversion: Conversion, axis: Axis) -> tuple[records.Fit, records.Score]:
    old = conversion.old["cfdr"]
    fit = records.Fit(
        conversion.old["settings"]["estimator"],
        tuple(conversion.old["marks"]),
        tuple(Step(own["name"], own["kind"], own["source"], tuple(own["levels"])) for own in old["steps"]),
        tuple(records.FoldFit(own["obstacle"], own["quiet_ratio"]) for own in old["folds"]),
        notes=tuple(old["notes"]),
    )
    score = records.Score(
        tuple(
            records.FoldScore(own["exempt"], own["proxy_factor"], tuple(own["loci_by_step"]), own["loci_shifted"])
            for own in old["folds"]
        )
    )
    fitted, scored = conversion.writer("fit", schema.FIT), conversion.writer("score", schema.SCORE)
    for writer in (fitted, scored):
        writer.save("steps", [step.name for step in fit.steps])
    fitted.save("folds", [HUMAN.name(chrom) for chrom in axis.spans])
    conversion.add("fit", fit, ("variants", "annotations", "components", "traits"), writer=fitted)
    conversion.add("score", score, ("fit",), writer=scored)
    return fit, score


def _loci(conversion: Conversion, store: Store) -> records.Loci:
    old = conversion.old["loci"]
    counts = {name: old[name] for name in ("gained", "kept", "lost", "snps_by_p", "snps_by_v", "p_level", "v_level")}
    reach = round(conversion.old["settings"]["clump_kb"] * 1000)
    record = records.Loci(**counts, reach=reach, notes=tuple(old["notes"]))
    leads = store.load("locus_variant").astype(np.int64)
    exact = store.frame_at(leads, "chrom", "pos", "id", "effect_allele", "other_allele", "neg_log10_p", "neg_log10_v")
    table = exact.with_columns(
        contigs.names(exact["chrom"], HUMAN),
        locus=np.arange(1, len(leads) + 1),
        variant=leads,
        start=store.load("locus_start"),
        end=store.load("locus_end"),
        status=pl.Series(store.load("locus_status").tolist(), dtype=pl.String),
    )
    # The other columns were kept only in loci.tsv, which the user may have sorted, cut or removed.
    written = read_table(conversion.out / "loci.tsv", "locus smallest_p")
    if written is not None and written["locus"].dtype.is_integer():
        written = written.unique("locus")
        written = written.with_columns(largest_neg_log10_p=tsv.neg_log10(written["smallest_p"]))
        more = [name for name in written.columns if name in schema.LOCI.columns and name not in table]
        table = table.join(written.select("locus", *more), on="locus", how="left", maintain_order="left")
    writer = conversion.writer("loci", schema.LOCI.variables)
    writer.save_table(schema.LOCI, table)
    conversion.add("loci", record, ("score",), ("loci.tsv",), writer)
    return record


def convert_run(conversion: Conversion) -> Store:
    variants = _variants(conversion)
    store = conversion.store(Axis.of(variants))
    annotations, components = _annotations(conversion, store)
    traits = _traits(conversion)
    fit, score = _model(conversion, store.axis)
    loci = _loci(conversion, store)
    old = conversion.old
    summary = records.Summary(
        old["annofdr_version"],
        old["run_id"],
        old["date"],
        "finemap" if fit.steps[0].source == "none" and (conversion.out / "finemap").is_dir() else "run",
        Config.model_validate(old["settings"]),
        {key: tuple(records.InputFile(file["path"]) for file in files) for key, files in old["inputs"].items()},
        old["build"] if old["build"] in LENGTHS else "",
        variants,
        annotations,
        components,
        traits,
        fit,
        score,
        loci,
        tuple(old["notes"]),
    )
    conversion.add("results", records.Followup(), ("score",), ("results.tsv.gz",))
    conversion.add("summary", summary, tuple(conversion.entries), (SUMMARY,))
    return store
