"""Give places to rows that have only an identifier, by a shuffle on the identifiers' hashes."""

from collections.abc import Sequence
from itertools import chain, pairwise

import numpy as np
import polars as pl
from upath import UPath

from annofdr.engine.runner import Runner
from annofdr.ingest import pieces
from annofdr.ingest.pieces import Fetch, Piece, Range
from annofdr.ingest.tables import Ingested, Rows
from annofdr.io.sumstats.skips import Skip
from annofdr.store.store import Store

BUCKET_ROWS = 2**20
"""Of both sides together, in one task's join."""


def _index(places: pl.DataFrame, path: UPath) -> list[Piece]:
    places = places.select("id", "chrom", "pos").drop_nulls()
    return pieces.write(path, places, pieces.by_id(places))


def _index_partition(store: Store, span: slice, path: UPath) -> list[Piece]:
    return _index(store.frame(span, "id", "chrom", "pos"), path)


def _index_piece(fetch: Fetch, path: UPath) -> list[Piece]:
    return _index(fetch.frame(), path)


def _bucket(wanted: Range) -> pl.DataFrame | None:
    """With `key`, the identifier's hash."""
    if not wanted.fetches:
        return None
    rows = pl.concat((fetch.frame() for fetch in wanted.fetches), how="diagonal")
    return rows.with_columns(key=pieces.by_id(rows)).filter(pl.col("key").is_between(wanted.first, wanted.last))


def _place_bucket(unplaced: Range, index: Range, for_gwas: bool, stem: UPath) -> Rows:
    found = Rows()
    if (rows := _bucket(unplaced)) is None:
        return found
    places = _bucket(index)
    places = rows.select("id", "chrom", "pos", "key").clear() if places is None else places
    if places["key"].n_unique() < len(places):
        places = places.unique()
        if for_gwas:
            places = places.unique("id", keep="none")  # an identifier with two places gives none
    # Hashes join several times as fast as text.
    placed = rows.drop("chrom", "pos").join(places, on="key").filter(pl.col("id") == pl.col("id_right"))
    if for_gwas and len(placed) < len(rows):
        lost = rows.join(places, on="id", how="anti").with_columns(reason=pl.lit(str(Skip.NOT_IN_PANEL)), row="id")
        found.skip(lost.sort("file", "line"), stem)
    found.keep(placed.select(rows.columns).drop("key"), stem)
    return found


def _place(runner: Runner, unplaced: Sequence[Piece], index: Sequence[Piece], for_gwas: bool, folder: UPath) -> Rows:
    n_buckets = sum(piece.size for piece in (*unplaced, *index)) // BUCKET_ROWS + 1
    edges = [2**63 * number // n_buckets for number in range(n_buckets + 1)]
    bounds = np.array([[first, stop - 1] for first, stop in pairwise(edges)])
    pairs = zip(pieces.plan(unplaced, bounds), pieces.plan(index, bounds), strict=True)
    tasks = [
        runner.task("place_ids", n, _place_bucket, *pair, for_gwas, folder / f"bucket{n}")
        for n, pair in enumerate(pairs)
    ]
    placed = Rows()
    for part in runner.compute(tasks):
        placed.add(part)
    return placed


def place_by_store(runner: Runner, store: Store, unplaced: Sequence[Piece], folder: UPath) -> list[Piece]:
    """Each row at every place where the store has its identifier."""
    if not unplaced:
        return []
    tasks = [
        runner.task("hash_ids", store.axis.label(span), _index_partition, store, span, folder / f"index{span.start}")
        for span in store.axis.partitions()
    ]
    return _place(runner, unplaced, list(chain(*runner.compute(tasks))), False, folder).placed


def place_by_panel(runner: Runner, gwas: Ingested, panel: Sequence[Piece], folder: UPath) -> Rows:
    """The GWAS's rows, with those that had no place put where the panel has their identifiers."""
    tasks = [runner.task("hash_ids", n, _index_piece, own.whole(), folder / f"index{n}") for n, own in enumerate(panel)]
    rows = gwas.rows.without_rows()
    rows.add(Rows(gwas.rows.placed, columns=gwas.rows.columns, sizes=gwas.rows.sizes, furthest=gwas.rows.furthest))
    del rows.sizes[0]
    rows.add(_place(runner, gwas.rows.unplaced, list(chain(*runner.compute(tasks))), True, folder))
    return rows
