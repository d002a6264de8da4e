"""The GWAS, from its files into the store."""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from annofdr import builds
from annofdr.builds import Build
from annofdr.engine.stage import Job, Stage
from annofdr.errors import InputError
from annofdr.genome import HUMAN, Genome, natural_order, not_human_because
from annofdr.ingest import identifiers, joining, lifting, pieces
from annofdr.ingest.tables import Ingested, Tally, read_panel, read_tables
from annofdr.io import contigs, liftover
from annofdr.io.files import File
from annofdr.io.sumstats.columns import find_column
from annofdr.io.sumstats.reading import Reading
from annofdr.io.sumstats.rows import Wanted
from annofdr.prose import counted
from annofdr.stats.reduce.ranks import MOST_LEVELS
from annofdr.store import records, schema
from annofdr.store.arrays import Values
from annofdr.store.partitions import Axis
from annofdr.store.store import Writer, as_arrow

_ALLELES = ("other_allele", "effect_allele")


@dataclass(frozen=True)
class Variants(Stage[records.Variants]):
    readings: tuple[Reading, ...]
    columns: tuple[str, ...] = ()
    """Those that are covariates."""
    panel: tuple[File, ...] = ()
    """For a GWAS without positions: the .bed files, then their companions."""
    chain: File | None = None
    chain_may_be_a_traits: bool = False
    build: str | None = None
    species: str | None = None
    chunk_size: int = 2**18

    name = "variants"
    record = records.Variants
    writes = schema.VARIANTS
    files = ("skipped.tsv",)

    @property
    def wanted(self) -> list[Wanted]:
        """Stops if a file lacks a covariate's column."""
        return [
            Wanted.statistics(
                reading,
                {
                    f"column{n}": find_column(reading.table.names, name, reading.table.file)
                    for n, name in enumerate(self.columns)
                },
                keep_unplaced=bool(self.panel) and not reading.table.has_places,
            )
            for reading in self.readings
        ]

    def _read(self, job: Job, genome: Genome) -> tuple[Ingested, contigs.Survey]:
        folder = job.scratch / ("human" if genome.is_human else "other")
        read = read_tables(job.runner, self.wanted, genome, folder)
        survey = read.rows.survey
        if not read.rows.unplaced:
            return read, survey
        panel = [
            own for _, own in read_panel(job.runner, [f for f in self.panel if f.suffix == ".bed"], genome, folder)
        ]
        for own in panel:
            survey.add(own.rows.survey)
        rows = identifiers.place_by_panel(
            job.runner, read, [piece for own in panel for piece in own.rows.placed], folder
        )
        build = builds.infer("", rows.furthest) if genome.is_human else Build()
        return Ingested(read.files, rows, build), survey

    def _read_as_its_species(self, job: Job) -> tuple[Ingested, Genome, list[str]]:
        """Only the whole of a GWAS shows its species and its contigs, so another species' is read twice."""
        read, survey = self._read(job, HUMAN)
        reason = "" if self.species else not_human_because(survey.sizes, survey.furthest)
        if self.species == "human" or not (self.species or reason):
            return read, HUMAN, []
        genome = Genome.of(survey.sizes)
        told = (
            f"{read.name} was read as that of a species other than human, because {reason}. Its chromosomes keep "
            "their own names, no MHC is left out, and genome builds are not checked. "
            "If it is human, give --species human."
        )
        return self._read(job, genome)[0], genome, [told] * bool(reason)

    def _with_stated_build(self, read: Ingested, genome: Genome) -> Ingested:
        if not self.build:
            return read
        if not genome.is_human:
            raise InputError(f"--build names a human genome build, but {read.name} is not read as human. Leave it out.")
        declared = self.readings[0].table.declared
        stated = Build.named(self.build, "--build says so")
        build = declared if "column" in declared.evidence else builds.infer("", read.rows.furthest, stated)
        if build.name != self.build:
            raise InputError(f"--build says {self.build}, but {read.name} seems to be on {build}.")
        return replace(read, build=build)

    def _lifted(self, job: Job, read: Ingested, genome: Genome) -> Ingested:
        if self.chain is None:
            return read
        chain = liftover.read_chain(self.chain, genome)
        fits_both = not (read.build.contradicts(chain.source) or read.build.contradicts(chain.target))
        if self.chain_may_be_a_traits and fits_both and not read.build.name:
            raise InputError(
                f"--chain could be for the GWAS or for a trait, as the build of {read.name} is not evident. State "
                "it with --build."
            )
        return lifting.lift(job.runner, read, chain, job.scratch)

    def compute(self, job: Job) -> records.Variants:
        read, genome, notes = self._read_as_its_species(job)
        read.require_few_skipped()
        read = self._lifted(job, self._with_stated_build(read, genome), genome)
        read.require_few_skipped()
        columns = [_column(name, read.rows.tallies[f"column{n}"], notes) for n, name in enumerate(self.columns)]
        axis = Axis(genome, tuple(sorted(read.rows.sizes.items())), min(self.chunk_size, read.rows.sizes.total()))
        stored = _store(job, axis, read, columns)
        repairs = read.rows.repairs + Counter({lifting.COLLIDED: sum(part.n_collided for part in stored)})
        notes += [note for reading in self.readings for note in reading.notes]
        notes += [f"In {counted(count, 'row')}, {repair}." for repair, count in repairs.items()]
        sites = hashlib.sha256(repr([genome, [part.digest for part in stored]]).encode()).hexdigest()
        keys = tuple(pair for part in stored for pair in part.chunk_keys)
        return records.Variants(
            read.record(self.wanted[0]), genome, axis.sizes, axis.chunk_size, keys, sites, tuple(columns), tuple(notes)
        )


def _column(name: str, tally: Tally, notes: list[str]) -> records.Column:
    if not tally.numbers + tally.words:
        raise InputError(f"The covariate column {name} has no values in the usable rows. Leave it out.")
    if tally.words and len(tally.labels) <= MOST_LEVELS:
        return records.Column(name, tuple(sorted(tally.labels, key=natural_order)))
    if tally.words > tally.numbers:
        raise InputError(
            f"The covariate column {name} holds text with more than {MOST_LEVELS} different values, such as "
            f"{min(tally.labels)!r}. Merge rare categories, or use a numeric column."
        )
    if tally.words:
        notes.append(f"The covariate {name} has text in {counted(tally.words, 'row')}, which counts as missing.")
    return records.Column(name)


@dataclass(frozen=True)
class _Stored:
    """What one partition's task found."""

    chunk_keys: list[tuple[int, int]]
    digest: str
    n_collided: int


def _store(job: Job, axis: Axis, read: Ingested, columns: Sequence[records.Column]) -> list[_Stored]:
    writer = job.writer
    names = [
        name for name, own in schema.VARIANTS.items() if own.is_per_snp and (name in read.rows.columns or name == "id")
    ]
    for name in names:
        writer.create(name, axis)
    if columns:
        writer.create("column_value", axis, len(columns))
    spans = axis.partitions()
    ranges = pieces.plan(read.rows.placed, pieces.bounds_of_rows(read.rows.placed, spans))
    tasks = [
        job.runner.task(
            "store_variants", axis.label(span), _store_partition, writer, axis, span, own, names, columns, read.name
        )
        for span, own in zip(spans, ranges, strict=True)
    ]
    job.runner.start()
    writer.save("contigs", list(axis.spans))
    writer.save("contig_name", [axis.genome.name(chrom) for chrom in axis.spans])
    if columns:
        writer.save("columns", [column.name for column in columns])
    read.write_skipped(job.folder / "skipped.tsv")
    return job.runner.compute(tasks)


def _identifiers(rows: pa.Table, genome: Genome) -> pa.LargeStringArray:
    """With chr:pos:other:effect for a SNP that has none."""
    named = pl.DataFrame(rows.select([name for name in ("id", "chrom", "pos", *_ALLELES) if name in rows.column_names]))
    parts = [contigs.names(named["chrom"], genome), "pos", *(name for name in _ALLELES if name in named)]
    return as_arrow(
        named.select(pl.col("id").fill_null(pl.concat_str(parts, separator=":", ignore_nulls=True))).to_series()
    )


def _as_stored(rows: pa.Table, name: str, genome: Genome) -> Values:
    dtype = schema.VARIANTS[name].dtype
    if name == "id" and rows["id"].null_count:
        return _identifiers(rows, genome)
    column = rows[name] if name in rows.column_names else pa.chunked_array([pa.nulls(len(rows))])
    if dtype == schema.TEXT:
        return pc.fill_null(column.cast(pa.large_string()), "").combine_chunks()
    numbers = column.cast(pa.from_numpy_dtype(dtype))
    return (numbers if dtype[0] == "f" else pc.fill_null(numbers, 0)).to_numpy()


def _covariate(rows: pa.Table, number: int, column: records.Column) -> np.ndarray:
    if not column.levels:
        return np.asarray(rows[f"column{number}"].to_numpy())
    codes = pl.Series(rows[f"column{number}_label"]).cast(pl.Enum(column.levels)).to_physical()
    return codes.cast(pl.Float64).to_numpy()


def _digest(values: Mapping[str, Values]) -> str:
    digest = hashlib.sha256()
    for name in (name for name in ("chrom", "pos", "id", *_ALLELES) if name in values):
        own = values[name]
        if isinstance(own, np.ndarray):
            digest.update(np.ascontiguousarray(own).data)
            continue
        _, offsets, text = own.buffers()
        ends = np.frombuffer(offsets, np.int64)[own.offset :][: len(own) + 1]
        digest.update(np.diff(ends).astype(np.uint8).data)
        digest.update(memoryview(text or b"")[ends[0] : ends[-1]])
    return digest.hexdigest()


def _store_partition(
    writer: Writer,
    axis: Axis,
    span: slice,
    wanted: pieces.Range,
    names: Sequence[str],
    columns: Sequence[records.Column],
    files: str,
) -> _Stored:
    around, n_before = pieces.load(wanted)
    joining.refuse_two_studies(around, files, "Give another study as a --trait, or in a batch.")
    own = slice(span.start - n_before, span.stop - n_before)
    rows = around[own]
    values = {name: _as_stored(rows, name, axis.genome) for name in names}
    for name, column in values.items():
        writer.write(name, span, column)
    for number, covariate in enumerate(columns):
        writer.write("column_value", span, _covariate(rows, number, covariate), number)
    keys = pieces.by_place(rows)
    ends = [
        (int(keys[chunk.start - span.start]), int(keys[chunk.stop - span.start - 1])) for chunk in axis.chunks(span)
    ]
    places = around.select(["chrom", "pos", "lifted_from"]) if "lifted_from" in names else None
    n_collided = 0 if places is None else int(liftover.collisions(pl.DataFrame(places))[own].sum())
    return _Stored(ends, _digest(values), n_collided)
