"""Reading the store's variables, and writing a stage's own. Per-SNP arrays have `variants` as their last axis."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import zarr
from numpy.typing import ArrayLike
from upath import UPath

from annofdr.store.arrays import Array, Values
from annofdr.store.partitions import Axis
from annofdr.store.schema import TEXT, TableSchema, Variable

_COLUMN_TYPES = {"Boolean": pl.Boolean, "Int64": pl.Int64}
"""Columns of these types that have gaps are stored as floats, with NaN."""


def as_arrow(text: pl.Series) -> pa.LargeStringArray:
    """Text as the store holds it, where empty stands for unknown."""
    return text.fill_null("").rechunk().to_arrow(compat_level=pl.CompatLevel.oldest())


@dataclass(frozen=True)
class Store:
    """The variables that a stage may read. It is small enough to send with every task."""

    homes: Mapping[str, str]
    """The group that holds each variable."""
    known_axis: Axis | None = None
    _opened: dict[str, Array] = field(default_factory=dict, init=False, compare=False, repr=False)

    @property
    def axis(self) -> Axis:
        if self.known_axis is None:
            raise LookupError("Only a stage that reads the variants has an axis.")
        return self.known_axis

    def has(self, name: str) -> bool:
        return name in self.homes

    def with_written(self, writer: "Writer", name: str) -> "Store":
        """With a variable that the stage itself has finished writing."""
        return Store({**self.homes, name: str(writer.group)}, self.known_axis)

    def array(self, name: str) -> Array:
        if name not in self._opened:
            self._opened[name] = Array(UPath(f"{self.homes[name]}/{name}"))
        return self._opened[name]

    def read(self, name: str, span: slice, row: int | None = None) -> np.ndarray:
        """A numeric per-SNP variable over a span."""
        return self.array(name).read(span, row)

    def take(self, name: str, rows: np.ndarray, row: int | None = None) -> np.ndarray:
        """A numeric per-SNP variable at some ascending rows, read a chunk at a time."""
        array = self.array(name)
        return np.concatenate([array.read(span, row)[..., places] for span, places in self.axis.groups(rows)], axis=-1)

    def rows_between(self, chrom: int, first: int, last: int) -> slice:
        """The rows of a contig whose positions lie in a closed range. Few of its chunks are read."""
        array, chunks = self.array("pos"), list(self.axis.chunks(self.axis.spans[chrom]))
        positions = cache(lambda number: array.read(chunks[number]))

        def first_from(position: int) -> int:
            number = bisect_left(range(len(chunks) - 1), position, key=lambda number: positions(number)[-1])
            return int(chunks[number].start + np.searchsorted(positions(number), position))

        return slice(first_from(first), first_from(last + 1))

    def load(self, name: str) -> np.ndarray:
        """A small array, whole."""
        return self.array(name).load()

    def column(self, name: str, span: slice, places: np.ndarray | None = None) -> pl.Series:
        """A variable over a span, or at some places in it, with null for what is unknown."""
        array = self.array(name)
        if array.dtype != TEXT:
            values = array.read(span)[np.s_[:] if places is None else places]
            return pl.Series(name, values.astype(np.uint16) if name == "chrom" else values, nan_to_null=True)
        whole = array.read_text(span)
        text = pl.Series(name, whole if places is None else whole.take(pl.Series(places, dtype=pl.Int64).to_arrow()))
        empty = text.str.len_bytes() == 0
        return text.set(empty, None) if empty.any() else text

    def frame(self, span: slice, *names: str, places: np.ndarray | None = None) -> pl.DataFrame:
        """Those of these per-SNP variables that the store has."""
        return pl.DataFrame([self.column(name, span, places) for name in names if self.has(name)])

    def frame_at(self, rows: np.ndarray, *names: str) -> pl.DataFrame:
        """As `frame`, for some ascending rows."""
        return pl.concat(self.frame(span, *names, places=places) for span, places in self.axis.groups(rows))

    def table(self, schema: TableSchema, *wanted: str) -> pl.DataFrame:
        """With those of its columns, or of some, that the store has."""
        columns = []
        for column in (column for column in wanted or schema.columns if self.has(schema.variable(column))):
            array = self.array(schema.variable(column))
            values = self.column(schema.variable(column), slice(0, array.shape[0])).alias(column)
            kind = _COLUMN_TYPES.get(array.metadata["attributes"].get("column_type"))
            columns.append(values.cast(kind) if kind else values)
        return pl.DataFrame(columns)


@dataclass(frozen=True)
class Writer:
    """Writes the variables that a stage declares, into its own group."""

    group: UPath
    declared: Mapping[str, Variable] = field(repr=False)

    def _create(self, name: str, dtype: str, shape: tuple[int, ...], chunks: tuple[int, ...], **more: str) -> Array:
        variable = self.declared[name]
        attributes = {"description": variable.description, **more}
        return Array.create(self.group / name, dtype, shape, chunks, variable.dimensions, attributes)

    def create(self, name: str, axis: Axis, n_rows: int | None = None) -> None:
        """An empty per-SNP array. Each of its rows has chunks of its own, so tasks can write them apart."""
        lead = () if n_rows is None else (n_rows,)
        self._create(name, self.declared[name].dtype, (*lead, axis.n_variants), (*[1] * len(lead), axis.chunk_size))

    def create_band(self, name: str, axis: Axis, n_rows: int) -> None:
        """An empty array whose rows are always read together, so that they share their chunks."""
        self._create(name, self.declared[name].dtype, (n_rows, axis.n_variants), (n_rows, axis.chunk_size))

    def write_band(self, name: str, span: slice, values: np.ndarray) -> None:
        Array(self.group / name).write_band(span, values)

    def write(self, name: str, span: slice, values: Values, row: int | None = None) -> None:
        """Whole chunks of a per-SNP array."""
        Array(self.group / name).write(span, values, row)

    def save(self, name: str, values: ArrayLike) -> None:
        """A small array, whole."""
        dtype = self.declared[name].dtype
        array = np.asarray(values, object if dtype == TEXT else dtype)
        stored = as_arrow(pl.Series(array.tolist(), dtype=pl.String)) if dtype == TEXT else array
        self._create(name, dtype, array.shape, array.shape).save(stored)

    def save_table(self, schema: TableSchema, table: pl.DataFrame) -> None:
        for column in table:
            name, shape = schema.variable(column.name), (len(column),)
            if column.dtype in (pl.String, pl.Null):
                self._create(name, TEXT, shape, shape).save(as_arrow(column.cast(pl.String)))
            elif column.has_nulls() and not column.dtype.is_float():
                kind = "Boolean" if column.dtype == pl.Boolean else "Int64"
                self._create(name, "f8", shape, shape, column_type=kind).save(column.cast(pl.Float64).to_numpy())
            else:
                values = column.to_numpy()
                self._create(name, values.dtype.name, shape, shape).save(values)

    def written(self) -> list[str]:
        self.group.fs.invalidate_cache()
        present = {path.name for path in self.group.iterdir()} if self.group.exists() else set()
        return [name for name in self.declared if name in present]

    def finish(self, names: Sequence[str]) -> None:
        """Make these arrays a Zarr group, with its coordinates marked as xarray marks them."""
        if names:
            labels = [n for n in names if self.declared[n].is_coordinate and n not in self.declared[n].dimensions]
            attributes: dict[str, Any] = {"coordinates": " ".join(labels)} if labels else {}
            zarr.open_group(str(self.group), mode="a", zarr_format=3, attributes=attributes)
