"""results.tsv.gz: a gzip member for each partition, laid end to end."""

import operator
import shutil
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from dask.task_spec import TaskRef
from upath import UPath

from annofdr.engine.runner import Runner
from annofdr.engine.stage import Job, Stage
from annofdr.io.export import numerals, tsv
from annofdr.io.files import is_local
from annofdr.store import paths, records
from annofdr.store.store import Store

FILE = "results.tsv.gz"
PAGE = 2**14
"""Parts begin at multiples of this, so that workers on different machines never write the same page of a file."""
COPY_BYTES = 2**22
MEMBER_ROWS = 2**17
"""So many lines stay in the processor's last cache between being written and being compressed."""
_NAMES = ("id", "effect_allele", "other_allele")


def _lines(store: Store, span: slice) -> bytes:
    """Of one chunk."""
    names = [name for name in (*_NAMES, "lifted_from") if store.has(name)]
    texts = {name: tsv.as_cells(store.array(name).read_text(span).combine_chunks()) for name in names}
    segments = store.axis.segments(span)
    contigs = tsv.as_cells(pa.array([store.axis.genome.name(own.chrom) for own in segments], pa.large_string()))
    levels = {name: store.read(f"neg_log10_{name}", span) for name in ("p", "v", "fdr")}
    columns = {
        "chrom": contigs.take(np.arange(len(segments)).repeat([own.size for own in segments])),
        "pos": pa.array(store.read("pos", span)).cast(pa.large_string()),
        **{name: texts.pop(name) for name in _NAMES if name in texts},
        **{name: numerals.scientific(level) for name, level in levels.items()},
        **{f"neg_log10_{name}": numerals.fixed(levels[name]) for name in "pv"},
        **texts,
    }
    members = [tsv.gzipped("\t".join(columns).encode() + b"\n")] if span.start == 0 else []
    for start in range(0, span.stop - span.start, MEMBER_ROWS):
        members.append(tsv.gzipped(tsv.lines([own[start : start + MEMBER_ROWS] for own in columns.values()])))
    return b"".join(members)


def _part(store: Store, span: slice) -> bytes:
    members = b"".join(_lines(store, chunk) for chunk in store.axis.chunks(span))
    return tsv.padded(members, PAGE) if span.stop < store.axis.n_variants else members


def _place(part: bytes, target: UPath, offset: int) -> None:
    """If this runs again, it puts the same bytes in the same place."""
    with target.open("r+b") as whole:
        whole.seek(offset)
        whole.write(part)


def _write_in_place(runner: Runner, parts: Sequence[TaskRef], target: UPath) -> None:
    """Each part is written as soon as the sizes of those before it are known."""
    target.touch()
    offset: TaskRef | int = 0
    for number, part in enumerate(parts):
        runner.task("join_results", number, _place, part, target, offset)
        offset = runner.task("offset", number, operator.add, offset, runner.task("size", number, len, part))


def _upload(files: Sequence[UPath], _written: object, target: UPath) -> None:
    with target.open("wb") as whole:
        for file in files:
            with file.open("rb") as part:
                shutil.copyfileobj(part, whole, COPY_BYTES)


def _write_as_object(runner: Runner, parts: Sequence[TaskRef], target: UPath, scratch: UPath) -> None:
    """An object must be written in one go."""
    files = [scratch / f"part{number}" for number in range(len(parts))]
    written = [runner.task("keep_results", f.name, paths.write_whole, f, p) for f, p in zip(files, parts, strict=True)]
    runner.task("join_results", "all", _upload, files, written, target)


@dataclass(frozen=True)
class Results(Stage[records.Followup]):
    name = "results"
    record = records.Followup
    reads = ("variants", "score")
    files = (FILE,)

    def compute(self, job: Job) -> records.Followup:
        runner, axis, target = job.runner, job.store.axis, job.folder / FILE
        parts = [runner.task("write_results", axis.label(span), _part, job.store, span) for span in axis.partitions()]
        if is_local(target):
            _write_in_place(runner, parts, target)
        else:
            _write_as_object(runner, parts, target, job.scratch)
        runner.compute()
        return records.Followup()
