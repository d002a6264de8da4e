"""Pair the store's SNPs with the rows of another table: by place or, for rows without one, by identifier."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
import pyarrow as pa
from upath import UPath

from annofdr.engine.runner import Runner
from annofdr.errors import InputError
from annofdr.ingest import identifiers, pieces
from annofdr.ingest.pieces import Piece, Range
from annofdr.io import liftover, matching
from annofdr.store import partitions
from annofdr.store.run import Run
from annofdr.store.store import Store

MOST_REPEATED = 0.1
"""The share of places that the files of one table may have in common, as where their regions overlap a little."""
MOST_AT_ONE_PLACE = 64
"""How far past a partition's end the other variants of its last site are sought."""
_MATCHED_BY = ("chrom", "pos", "effect_allele", "other_allele", "frequency")
_NAMES = ("chrom", "pos", "id", "effect_allele", "other_allele", "line", "file", "lifted_from")


def refuse_two_studies(rows: pa.Table, files: str, remedy: str) -> None:
    """Stop if the files that some sorted rows came from repeat each other's SNPs."""
    if "file" not in rows.column_names or not (changes := np.diff(rows["file"].to_numpy()) != 0).any():
        return
    if np.count_nonzero(changes & (np.diff(pieces.by_place(rows)) == 0)) > MOST_REPEATED * len(rows):
        raise InputError(f"{files} hold the same SNPs, so they are not the parts of one table. {remedy}")


@dataclass(frozen=True)
class Matched:
    rows: pl.DataFrame
    """For each of a partition's SNPs that the table has: `row`, how the alleles relate, and the table's values."""
    n_collided: int
    """Of the table's rows there, by a liftover."""


@dataclass(frozen=True)
class Share:
    """The rows of a table that may match one partition."""

    table: str
    remedy: str
    """For files that turn out to be several tables."""
    span: slice
    with_whole_sites: slice
    by_place: Range
    by_id: Range

    def match(self, store: Store) -> Matched:
        found, n_collided = [], 0
        for wanted, also in ((self.by_id, ["id"]), (self.by_place, [])):
            if wanted.fetches:
                table, _ = pieces.load(wanted)
                refuse_two_studies(table, self.table, self.remedy)
                theirs = pl.DataFrame(table)
                ours = store.frame(self.with_whole_sites, *also, *_MATCHED_BY)
                matches = matching.match_variants(ours, theirs, also)
                found.append(matches.with_columns(theirs.drop(_NAMES, strict=False)[matches["their_row"]]))
                n_collided += int(liftover.collisions(theirs).sum())
        if not found:
            nothing = store.frame(slice(0, 1), "chrom", "pos").clear()
            found.append(matching.match_variants(nothing, nothing))
        rows = found[0] if len(found) == 1 else pl.concat(found, how="diagonal").unique("row", keep="last")
        rows = rows.with_columns(pl.col("row").cast(pl.Int64) + self.with_whole_sites.start - self.span.start)
        if self.with_whole_sites != self.span:
            rows = rows.filter(pl.col("row").is_between(0, self.span.stop - self.span.start - 1))
        return Matched(rows, n_collided)

    def spread(self, matched: pl.DataFrame, values: pl.Series | np.ndarray, absent: float, dtype: str) -> np.ndarray:
        """The values of matched rows, at all of the partition's SNPs."""
        whole = np.full(self.span.stop - self.span.start, absent, dtype)
        whole[matched["row"].to_numpy()] = values
        return whole


def share_out(
    runner: Runner, run: Run, placed: Sequence[Piece], unplaced: Sequence[Piece], table: str, remedy: str, folder: UPath
) -> list[Share]:
    """A table's pieces, by the store's partitions."""
    axis, bounds = run.store.axis, partitions.key_ranges(run.variants)
    by_id = pieces.plan(identifiers.place_by_store(runner, run.store, unplaced, folder), bounds)
    splits_site = np.r_[False, bounds[1:, 0] == bounds[:-1, 1], False]
    shares = []
    for number, (span, by_place) in enumerate(zip(axis.partitions(), pieces.plan(placed, bounds), strict=True)):
        before, after = (MOST_AT_ONE_PLACE * int(splits) for splits in splits_site[number : number + 2])
        wider = slice(max(span.start - before, 0), min(span.stop + after, axis.n_variants))
        shares.append(Share(table, remedy, span, wider, by_place, by_id[number]))
    return shares
