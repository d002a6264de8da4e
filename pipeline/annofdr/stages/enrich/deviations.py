"""Tests on peaks for many traits: weighted deviations, with the peaks and variants behind each, and CHEERS."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
import scipy.sparse

from annofdr import builds
from annofdr.engine.stage import Job, Stage
from annofdr.errors import InputError
from annofdr.genome import HUMAN, Genome, place_keys
from annofdr.io import contigs
from annofdr.io.annotations import accessibility, fasta, labels, names
from annofdr.io.annotations.accessibility import Accessibility
from annofdr.io.files import File
from annofdr.prose import counted
from annofdr.stages.enrich import posteriors
from annofdr.stages.enrich.posteriors import Source
from annofdr.stats.enrich import deviations
from annofdr.stats.enrich.cheers import SpecificityRanks
from annofdr.store import records, schema

N_DRIVERS = 10
MOST_SAMPLES_WITH_DRIVERS = 100
LEAST_FOR_CHEERS = 0.01
"""CHEERS takes a list of variants. With this posterior, they are about those of the credible sets."""
LOCUS_GAP = 250_000
"""Peaks closer than this often share their cell types, so they are not separate evidence."""
MOST_FOR_CHEERS = 50_000_000
"""Peaks times samples. It ranks a dense matrix, and is meant for bulk or pooled counts."""


def _index(data: Accessibility, counts: deviations.Counts) -> pl.DataFrame:
    chrom, start, end = data.peaks["chrom", "start", "end"]
    index = pl.DataFrame({"first": place_keys(chrom, start + 1), "last": place_keys(chrom, end)}).with_row_index("peak")
    return index.filter(counts.peak_totals > 0).sort("first").with_columns(reach=pl.col("last").cum_max())


def _overlaps(peaks: pl.DataFrame, variants: pl.DataFrame) -> pl.DataFrame:
    """Each variant with the `peak` of each interval that holds it. `peaks` are sorted by `first`."""
    place = place_keys(variants["chrom"], variants["pos"])
    low = np.searchsorted(peaks["reach"].to_numpy(), place)
    high = np.searchsorted(peaks["first"].to_numpy(), place, "right")
    pairs = (
        variants.with_columns(place=place, at=pl.int_ranges(pl.Series(low), pl.Series(high)))
        .explode("at")
        .drop_nulls("at")
    )
    return pairs.with_columns(peaks["peak", "last"][pairs["at"]]).filter(pl.col("place") <= pl.col("last"))


def score_traits(
    data: Accessibility, traits: Mapping[str, pl.DataFrame], genome: Genome = HUMAN
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A row for each trait and sample; and, for each trait's best samples, the peaks that add most."""
    counts = deviations.Counts.of(data.counts)
    if len(data.samples) < 2 or np.count_nonzero(counts.peak_totals) < 10:
        raise InputError("Deviations compare samples and peaks, so they need at least two samples and ten peaks.")
    gc = data.peaks["gc"].to_numpy() if "gc" in data.peaks else None
    matcher = deviations.Matcher(counts, gc, np.random.default_rng(0))
    index = _index(data, counts)
    scores, drivers = [], []
    for trait, variants in traits.items():
        held = _overlaps(index, variants).sort("posterior", "id", descending=True)
        weighted = (
            held.group_by("peak")
            .agg(pl.col("posterior").sum(), variants=pl.col("id").head(5).str.join(","))
            .sort("peak")
        )
        peaks = weighted["peak"].to_numpy().astype(np.intp)
        weights = weighted["posterior"].to_numpy()
        table = pl.DataFrame({"trait": trait, "sample": data.samples})
        if not len(peaks):
            scores.append(table.with_columns(n_peaks=pl.lit(0, pl.Int64)))
            continue
        matcher.rng = np.random.default_rng(0)  # a trait's result must not depend on the other traits
        found = deviations.score(counts, peaks, weights, matcher.draw(peaks), rescale=True)
        own = scipy.sparse.csc_array(counts.values[peaks])
        is_open = (own > 0).astype(float)
        scores.append(
            table.with_columns(
                deviation=found.deviation,
                score=found.z,
                z=found.z,
                p=found.p,
                n_peaks=pl.lit(len(peaks), pl.Int64),
                effective_peaks=deviations.effective_number(weights),
                posterior_in_peaks=weights.sum(),
                posterior_total=variants["posterior"].sum(),
                n_open_peaks=(np.ones(len(peaks)) @ is_open).astype(int),
                posterior_in_open_peaks=weights @ is_open,
            )
        )
        places = data.peaks[peaks].select(contigs.names(data.peaks["chrom"].gather(peaks), genome), "start", "end")
        described = places.with_columns(weighted.drop("peak"))
        for sample in np.argsort(-found.z)[: min(MOST_SAMPLES_WITH_DRIVERS, np.isfinite(found.z).sum())]:
            expected = counts.peak_totals[peaks] * counts.sample_totals[sample] / counts.sample_totals.sum()
            added = weights * (own[:, [sample]].toarray()[:, 0] - expected) / (weights @ expected)
            best = np.argsort(-added)[: min(N_DRIVERS, (added > 0).sum())]
            labels = pl.lit(trait).alias("trait"), pl.lit(data.samples[sample]).alias("sample")
            drivers.append(described[best].with_columns(contribution=added[best]).select(*labels, pl.all()))
    if not drivers:
        raise InputError("No variant lies in a peak. Check that the posteriors and the peaks are on one genome build.")
    return pl.concat(scores, how="diagonal"), pl.concat(drivers)


def cheers_of(data: Accessibility, traits: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
    counts = deviations.Counts.of(data.counts)
    index, ranks, tables = _index(data, counts), SpecificityRanks.of(counts), []
    for trait, variants in traits.items():
        listed = variants.filter(pl.col("posterior") >= LEAST_FOR_CHEERS)
        held = _overlaps(index, listed).unique("peak").sort("place")
        loci = np.cumsum(np.diff(held["place"].to_numpy(), prepend=0) > LOCUS_GAP)
        found = ranks.test(held["peak"].to_numpy(), loci)
        tables.append(pl.DataFrame({"trait": trait, "sample": data.samples} | vars(found)))
    return pl.concat(tables)


@dataclass(frozen=True)
class Deviations(Stage[records.Followup]):
    sources: tuple[Source, ...]
    counts: tuple[File, ...] = ()
    """A table; or a Matrix Market file, then those beside it."""
    peaks: tuple[File, ...] = ()
    sequence: File | None = None
    labels: File | None = None

    name = "deviations"
    record = records.Followup
    writes = schema.DEVIATIONS.variables | schema.DRIVERS.variables | schema.CHEERS.variables
    files = ("enrich/deviations.tsv", "enrich/drivers.tsv", "enrich/cheers.tsv")

    @property
    def reads(self) -> tuple[str, ...]:
        return posteriors.reads_of(*self.sources)

    def _accessibility(self, genome: Genome, notes: list[str]) -> Accessibility:
        if self.peaks:
            data, n_elsewhere = accessibility.merge_peaks(self.peaks, genome)
            notes += [f"Left out: {counted(n_elsewhere, 'peak')} on other contigs."] * bool(n_elsewhere)
            notes += ["Not all files give a signalValue, so each peak counted as 1."] * (not data.has_amounts)
        elif self.counts[1:]:
            data = accessibility.read_matrix_market(self.counts[0], genome)
        else:
            data = accessibility.read_count_table(self.counts[0], genome)
        if self.labels:
            data, n_unlabelled = labels.pool(data, self.labels)
            notes += [f"Left out: {counted(n_unlabelled, 'sample')} without a label."] * bool(n_unlabelled)
        if self.sequence:
            data = replace(data, peaks=data.peaks.with_columns(gc=fasta.gc_content(data.peaks, self.sequence, genome)))
        matched = (
            "GC content and intensity"
            if "gc" in data.peaks
            else "intensity alone, as no GC column or --fasta was given"
        )
        notes.append(f"Background peaks were matched on {matched}.")
        return data

    def compute(self, job: Job) -> records.Followup:
        genome, notes = posteriors.genome_of(self.sources), list[str]()
        traits = posteriors.read_traits(self.sources, genome)
        data = self._accessibility(genome, notes)
        builds.require_one({name: trait.build for name, trait in traits.items()} | data.builds)
        variants = {name: trait.rows for name, trait in traits.items()}
        scores, drivers = score_traits(data, variants, genome)
        tables = [(schema.DEVIATIONS, self._with_marks(posteriors.ranked(scores), data)), (schema.DRIVERS, drivers)]
        if self.counts and len(data.peaks) * len(data.samples) <= MOST_FOR_CHEERS:
            tables.append((schema.CHEERS, posteriors.ranked(cheers_of(data, variants))))
        elif self.counts:
            notes.append("There are too many samples for CHEERS. Pool them with --labels.")
        for file, (kind, table) in zip(self.files, tables, strict=False):
            job.writer.save_table(kind, table)
            job.save_table(file, table)
        return records.Followup(notes=tuple(notes))

    def _with_marks(self, scores: pl.DataFrame, data: Accessibility) -> pl.DataFrame:
        if not self.peaks or self.labels:
            return scores
        cell_types, marks = zip(*names.cell_types_and_marks(self.peaks, "peak"), strict=True)
        sample = pl.col("sample")
        return scores.with_columns(
            cell_type=sample.replace_strict(data.samples, cell_types), mark=sample.replace_strict(data.samples, marks)
        )
