"""Rows in sorted scratch files, from which any worker can fetch a range of keys."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
import pyarrow as pa
from upath import UPath

from annofdr.genome import place_keys
from annofdr.io.files import is_local
from annofdr.store import paths

ORDERLY_BATCH = 2**13
SCATTERED_BATCH = 2**9
"""Rows are fetched in batches. Those of an unsorted file are smaller, as each partition needs a few of every piece."""
_BOOKKEEPING = ("line", "file", "chrom", "pos")


def _stored_together(path: UPath, n_rows: int, batch_size: int) -> int:
    """The rows of one Arrow batch. Of a mapped file any rows can be read, and many small batches are slow."""
    return n_rows if is_local(path) else batch_size


@dataclass(frozen=True)
class Piece:
    path: UPath
    size: int
    batch_size: int
    firsts: np.ndarray
    lasts: np.ndarray
    """The keys at both ends of each batch."""
    first_line: int = 0
    """What its `line` counts from."""

    @property
    def sizes(self) -> np.ndarray:
        return np.diff(np.minimum(np.arange(len(self.firsts) + 1) * self.batch_size, self.size))

    def whole(self) -> "Fetch":
        return self.fetch(0, len(self.firsts))

    def fetch(self, first_batch: int, stop_batch: int) -> "Fetch":
        rows = range(self.size)[first_batch * self.batch_size : stop_batch * self.batch_size]
        return Fetch(self.path, rows, _stored_together(self.path, self.size, self.batch_size), self.first_line)


@dataclass(frozen=True)
class Fetch:
    """Some rows of a piece."""

    path: UPath
    rows: range
    stored_together: int
    first_line: int

    def load(self) -> pa.Table:
        with pa.memory_map(self.path.path) if is_local(self.path) else self.path.open("rb") as source:
            reader = pa.ipc.open_file(source)
            first, skipped = divmod(self.rows.start, self.stored_together)
            batches = map(reader.get_batch, range(first, self.rows[-1] // self.stored_together + 1))
            return pa.Table.from_batches(batches).slice(skipped, len(self.rows))

    def frame(self) -> pl.DataFrame:
        """With the file's own line numbers."""
        rows = pl.DataFrame(self.load())
        return rows.with_columns(pl.col("line").cast(pl.Int64) + self.first_line) if "line" in rows else rows


def by_place(rows: pl.DataFrame | pa.Table) -> np.ndarray:
    return place_keys(rows["chrom"].to_numpy(), rows["pos"].to_numpy())


def by_id(rows: pl.DataFrame) -> np.ndarray:
    return (rows["id"].hash().to_numpy() >> np.uint64(1)).view(np.int64)


def write(path: UPath, rows: pl.DataFrame, keys: np.ndarray) -> list[Piece]:
    """No piece, if there are no rows."""
    if rows.is_empty():
        return []
    descents = np.count_nonzero(keys[1:] < keys[:-1])
    if descents:
        order = np.argsort(keys)
        rows, keys = rows[order], keys[order]
    size = ORDERLY_BATCH if descents * ORDERLY_BATCH <= len(keys) else SCATTERED_BATCH
    table = rows.rechunk().to_arrow(compat_level=pl.CompatLevel.oldest())
    with paths.replacing(path) as stream, pa.ipc.new_file(stream, table.schema) as writer:
        writer.write_table(table, max_chunksize=_stored_together(path, len(keys), size))
    starts = np.arange(0, len(keys), size)
    return [Piece(path, len(keys), size, keys[starts], keys[np.minimum(starts + size, len(keys)) - 1])]


def numbered_from(pieces: Sequence[Piece], line: int) -> list[Piece]:
    return [replace(piece, first_line=line) for piece in pieces]


@dataclass(frozen=True)
class Range:
    """Where the rows with some keys are to be found."""

    first: int
    last: int
    fetches: tuple[Fetch, ...]
    n_before: int
    """The rows with lower keys that are not fetched."""


def plan(pieces: Sequence[Piece], bounds: np.ndarray) -> list[Range]:
    """A range for each row of (ranges, 2) closed bounds."""
    fetches: list[list[Fetch]] = [[] for _ in bounds]
    n_before = np.zeros(len(bounds), np.int64)
    for piece in pieces:
        starts = np.searchsorted(piece.lasts, bounds[:, 0])
        stops = np.searchsorted(piece.firsts, bounds[:, 1], "right")
        n_before += np.minimum(starts * piece.batch_size, piece.size)
        for number in np.flatnonzero(starts < stops):
            fetches[number].append(piece.fetch(starts[number], stops[number]))
    return [
        Range(first, last, tuple(own), before)
        for (first, last), own, before in zip(bounds.tolist(), fetches, n_before.tolist(), strict=True)
    ]


def bounds_of_rows(pieces: Sequence[Piece], spans: Sequence[slice]) -> np.ndarray:
    """(spans, 2): keys between which those rows of the sorted whole are sure to lie."""
    firsts, lasts, sizes = (np.concatenate([getattr(p, name) for p in pieces]) for name in ("firsts", "lasts", "sizes"))
    by_first, by_last = np.argsort(firsts), np.argsort(lasts)
    most_below = np.cumsum(sizes[by_first]) - sizes[by_first]
    fewest_up_to = np.cumsum(sizes[by_last])
    low = np.searchsorted(most_below, [span.start for span in spans], "right") - 1
    high = np.searchsorted(fewest_up_to, [span.stop for span in spans])
    return np.c_[firsts[by_first[low]], lasts[by_last[high]]]


def _order(table: pa.Table, keys: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Those rows by place. Ties go by content, so that the order of a file cannot matter."""
    rows = rows[np.argsort(keys[rows], kind="stable")]
    same = np.diff(keys[rows]) == 0
    if len(tied := np.flatnonzero(np.r_[same, False] | np.r_[False, same])):
        # Statistics come after names, so that they cannot move a SNP among SNPs with other covariates.
        content = [name for name in table.column_names if name not in _BOOKKEEPING]
        ties = pl.DataFrame(table.take(rows[tied]))
        rows[tied] = rows[tied][ties.select(pl.arg_sort_by("chrom", "pos", *content)).to_series().to_numpy()]
    return rows


def load(wanted: Range) -> tuple[pa.Table, int]:
    """The rows of a range of places in genome order, and the number of rows that lie before them."""
    table = pa.concat_tables([fetch.load() for fetch in wanted.fetches], promote_options="default")
    keys = by_place(table)
    n_below = int(np.count_nonzero(keys < wanted.first))
    if (keys[1:] > keys[:-1]).all():
        return table[n_below : np.searchsorted(keys, wanted.last, "right")], wanted.n_before + n_below
    inside = np.flatnonzero((keys >= wanted.first) & (keys <= wanted.last))
    return table.take(_order(table, keys, inside)), wanted.n_before + n_below
