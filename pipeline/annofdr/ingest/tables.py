"""Read per-SNP files into pieces, a task for each part of each file."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from itertools import groupby

import polars as pl
from upath import UPath

from annofdr import builds
from annofdr.builds import Build
from annofdr.engine.runner import Runner
from annofdr.errors import InputError
from annofdr.genome import Genome
from annofdr.ingest import pieces
from annofdr.ingest.pieces import Piece
from annofdr.io import contigs
from annofdr.io.export import tsv
from annofdr.io.files import File
from annofdr.io.genotypes import plink
from annofdr.io.sumstats import skips
from annofdr.io.sumstats.rows import Variants, Wanted, read_variants
from annofdr.io.text.lines import Part
from annofdr.stats.reduce.ranks import MOST_LEVELS
from annofdr.store import paths, records

SKIPPED_COLUMNS = ("file", "line", "id", "reason", "row")


@dataclass
class Tally:
    """What a covariate column holds."""

    numbers: int = 0
    words: int = 0
    labels: set[str] = field(default_factory=set)
    """Its distinct values, until there are too many for categories."""

    @classmethod
    def of(cls, numbers: pl.Series, labels: pl.Series) -> "Tally":
        distinct = labels.drop_nulls().unique().head(MOST_LEVELS + 1)
        return cls(numbers.count(), labels.count() - numbers.count(), set(distinct))

    def add(self, other: "Tally") -> None:
        self.numbers += other.numbers
        self.words += other.words
        if len(self.labels) <= MOST_LEVELS:
            self.labels |= other.labels


@dataclass(frozen=True)
class Skipped:
    """A scratch file of rows that were not used: `file`, `line`, `id`, `reason` and `row`."""

    path: UPath
    first_line: int = 0

    def load(self) -> pl.DataFrame:
        return pl.read_ipc(self.path.read_bytes()).with_columns(pl.col("line") + self.first_line)


@dataclass
class Rows:
    """Where the usable rows of some files lie, and what became of the others."""

    placed: list[Piece] = field(default_factory=list)
    unplaced: list[Piece] = field(default_factory=list)
    """Rows that have only an identifier, by its hash."""
    skipped: list[Skipped] = field(default_factory=list)
    reasons: Counter[str] = field(default_factory=Counter)
    repairs: Counter[str] = field(default_factory=Counter)
    columns: set[str] = field(default_factory=set)
    """Those that have any value."""
    sizes: Counter[int] = field(default_factory=Counter)
    furthest: Counter[int] = field(default_factory=Counter)
    survey: contigs.Survey = field(default_factory=contigs.Survey)
    tallies: dict[str, Tally] = field(default_factory=lambda: defaultdict(Tally))

    @property
    def n_rows(self) -> int:
        return self.sizes.total() + self.reasons.total()

    def keep(self, rows: pl.DataFrame, stem: UPath) -> None:
        """Rows on contig 0 have no place."""
        self.columns.update(column.name for column in rows if column.count() and not _is_all_nan(column))
        self.sizes.update(contigs.count(rows["chrom"]))
        self.furthest |= Counter(contigs.furthest(rows["chrom"], rows["pos"]))
        if rows["chrom"].min() == 0:
            unplaced, rows = rows.filter(chrom=0), rows.filter(pl.col("chrom") > 0)
            self.unplaced += pieces.write(stem.with_name(f"{stem.name}.unplaced"), unplaced, pieces.by_id(unplaced))
        self.placed += pieces.write(stem.with_name(f"{stem.name}.placed"), rows, pieces.by_place(rows))

    def skip(self, rows: pl.DataFrame, stem: UPath) -> None:
        if len(rows):
            self.reasons.update(dict(rows["reason"].value_counts().iter_rows()))
            self.skipped.append(Skipped(stem.with_name(f"{stem.name}.skipped")))
            with paths.replacing(self.skipped[-1].path) as stream:
                rows.select(SKIPPED_COLUMNS).write_ipc(stream)

    def add(self, other: "Rows", first_line: int = 0) -> None:
        self.placed += pieces.numbered_from(other.placed, first_line) if first_line else other.placed
        self.unplaced += pieces.numbered_from(other.unplaced, first_line) if first_line else other.unplaced
        self.skipped += [replace(own, first_line=own.first_line + first_line) for own in other.skipped]
        self.reasons += other.reasons
        self.repairs += other.repairs
        self.columns |= other.columns
        self.sizes += other.sizes
        self.furthest |= other.furthest
        self.survey.add(other.survey)
        for name, tally in other.tallies.items():
            self.tallies[name].add(tally)

    def without_rows(self) -> "Rows":
        """The account so far, for rows that are about to be moved."""
        return Rows(skipped=list(self.skipped), reasons=+self.reasons, repairs=+self.repairs, tallies=self.tallies)


def _is_all_nan(column: pl.Series) -> bool:
    return column.dtype.is_float() and bool(column.head(1).is_nan().all() and column.is_nan().all())


@dataclass(frozen=True)
class Ingested:
    """A table, or one for each chromosome."""

    files: tuple[File, ...]
    rows: Rows
    build: Build

    @property
    def name(self) -> str:
        return f"{self.files[0]}" + (f" and {len(self.files) - 1} more" if len(self.files) > 1 else "")

    def skipped_rows(self) -> Iterator[pl.DataFrame]:
        names = pl.Series([str(file) for file in self.files])
        for skipped in self.rows.skipped:
            rows = skipped.load()
            yield rows.with_columns(file=names.gather(rows["file"]))

    def write_skipped(self, path: UPath) -> None:
        with paths.replacing(path) as stream:
            stream.write("\t".join(SKIPPED_COLUMNS).encode() + b"\n")
            for rows in self.skipped_rows():
                stream.write(tsv.to_bytes(rows, header=False))

    def _example(self, reason: str) -> str:
        for rows in self.skipped_rows():
            for file, line, _, _, row in rows.filter(reason=reason).head(1).iter_rows():
                place = f"Line {line}" + (f" of {file}" if len(self.files) > 1 else "")
                return f"{place} is {row[:200]!r}." if row else f"{place} is one."
        return ""

    def require_few_skipped(self) -> None:
        skips.require_few(self.rows.reasons, self.rows.n_rows, self._example, self.name)

    def record(self, wanted: Wanted) -> records.TableRead:
        table = wanted.table
        return records.TableRead(
            self.name,
            table.dialect.name,
            self.rows.n_rows,
            dict(self.rows.reasons.most_common()),
            self.build,
            wanted.reading.source if wanted.reading else "",
            table.column_of("effect_allele") if "effect_allele" in table.roles else "",
        )


@dataclass(frozen=True)
class _Batch:
    order: tuple[int, int, int]
    """Its file, the first byte of its part, and its number there."""
    n_lines: int
    rows: Rows


def _keep_batch(wanted: Wanted, order: tuple[int, int, int], batch: Variants, folder: UPath) -> _Batch:
    rows, file = Rows(repairs=batch.repairs, survey=batch.survey), pl.lit(order[0], pl.UInt16)
    stem = folder / "_".join(map(str, order))
    rows.keep(batch.kept.with_columns(file=file), stem)
    rows.skip(batch.skipped.with_columns(file=file), stem)
    for name in wanted.covariates:
        rows.tallies[name] = Tally.of(batch.kept[name], batch.kept[f"{name}_label"])
    return _Batch(order, batch.n_lines, rows)


def _read_part(wanted: Wanted, number: int, part: Part, genome: Genome, folder: UPath) -> list[_Batch]:
    """Each batch is put away while the next is parsed."""
    kept: list[Future[_Batch]] = []
    with ThreadPoolExecutor(1) as keeper:
        for batch in read_variants(wanted, genome, part):
            if kept:
                kept[-1].result()  # so that a slow disk cannot fill the memory
            kept.append(keeper.submit(_keep_batch, wanted, (number, part.start, batch.number), batch, folder))
    return [own.result() for own in kept]


def read_tables(runner: Runner, wanted: Sequence[Wanted], genome: Genome, folder: UPath) -> Ingested:
    """The files must be parts of one table. Call `require_few_skipped` once their rows have their last places."""
    tasks = [
        runner.task("read", own.table.file.name, _read_part, own, number, part, genome, folder)
        for number, own in enumerate(wanted)
        for part in own.table.parts(max(runner.n_workers // len(wanted), 1))
    ]
    batches = sorted((batch for part in runner.compute(tasks) for batch in part), key=lambda batch: batch.order)
    by_file = {number: list(own) for number, own in groupby(batches, lambda batch: batch.order[0])}
    whole, of_files = Rows(), {}
    for number, table in enumerate(own.table for own in wanted):
        rows, line = Rows(), table.first_line
        for batch in by_file.get(number, ()):
            rows.add(batch.rows, line)
            line += batch.n_lines
        if not rows.n_rows:
            raise InputError(f"{table.file} has a header but no rows. Check that it was written whole.")
        of_files[str(table.file)] = builds.infer(table.file.name, rows.furthest, table.declared)
        whole.add(rows)
    files = tuple(own.table.file for own in wanted)
    declared = next((own.table.declared for own in wanted if own.table.declared.name), Build())
    if not genome.is_human:
        return Ingested(files, whole, Build())
    builds.require_one(of_files)
    return Ingested(files, whole, builds.infer(files[0].name, whole.furthest, declared))


def _read_bim(bed: File, genome: Genome, stem: UPath) -> tuple[plink.Fileset, Rows]:
    rows, n_snps = Rows(), 0
    for number, variants in enumerate(plink.read_bim(bed, genome)):
        rows.survey.add(contigs.survey(variants["contig"], variants["pos"]))
        placed = variants.drop("contig").filter(pl.col("chrom") > 0, pl.col("pos") > 0)
        rows.keep(placed, stem.with_name(f"{stem.name}_{number}"))
        n_snps += len(variants)
    return plink.Fileset.open(bed, n_snps), rows


def read_panel(
    runner: Runner, beds: Sequence[File], genome: Genome, folder: UPath
) -> list[tuple[plink.Fileset, Ingested]]:
    """The variants of each fileset, with `index`, their rows in its .bed file."""
    tasks = [
        runner.task("read_panel", bed.name, _read_bim, bed, genome, folder / f"bim{n}") for n, bed in enumerate(beds)
    ]
    return [
        (fileset, Ingested((bed,), rows, builds.infer(bed.name, rows.furthest) if genome.is_human else Build()))
        for bed, (fileset, rows) in zip(beds, runner.compute(tasks), strict=True)
    ]
