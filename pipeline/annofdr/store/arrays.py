"""One Zarr array of the store.

A chunk that annofdr laid out goes straight through its codec, which is several times cheaper than Zarr's event
loop, and makes a missing chunk an error where Zarr would make up fill values. An array whose metadata say
anything else, as after a rechunk, is read through Zarr.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import zarr
from numcodecs import blosc
from upath import UPath
from zarr.codecs import BloscCodec

from annofdr.errors import InputError
from annofdr.store import paths, vlen
from annofdr.store.schema import TEXT

type Values = np.ndarray | pa.LargeStringArray
_TEXT_LEVEL, _NUMBER_LEVEL = 9, 1
"""Of LZ4. Text is then smallest and quickest to read; statistics hardly shrink at any level."""
_KEY_ENCODING = {"name": "default", "configuration": {"separator": "/"}}
_BYTES = ({"name": "bytes"}, {"name": "bytes", "configuration": {"endian": "little"}})
_STRINGS = ({"name": "vlen-utf8"}, {"name": "vlen-utf8", "configuration": {}})


def _level(dtype: str) -> int:
    return _TEXT_LEVEL if dtype == TEXT else _NUMBER_LEVEL


@dataclass(frozen=True)
class Array:
    path: UPath

    @classmethod
    def create(
        cls,
        path: UPath,
        dtype: str,
        shape: tuple[int, ...],
        chunks: tuple[int, ...],
        dimensions: tuple[str, ...],
        attributes: dict[str, str],
    ) -> "Array":
        zarr.create_array(
            str(path),
            shape=shape,
            chunks=tuple(max(size, 1) for size in chunks),
            dtype=str if dtype == TEXT else np.dtype(dtype),
            compressors=BloscCodec(cname="lz4", clevel=_level(dtype), shuffle="shuffle"),
            fill_value=np.nan if dtype != TEXT and np.dtype(dtype).kind == "f" else None,
            dimension_names=dimensions,
            attributes=dict(attributes),
            overwrite=True,
        )
        return cls(path)

    @cached_property
    def metadata(self) -> dict[str, Any]:
        try:
            return dict(json.loads(self.path.fs.cat_file(f"{self.path.path}/zarr.json")))
        except (FileNotFoundError, ValueError):
            raise self._damaged() from None

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.metadata["shape"])

    @property
    def dtype(self) -> str:
        return TEXT if self.metadata["data_type"] == "string" else str(self.metadata["data_type"])

    @property
    def _chunks(self) -> tuple[int, ...]:
        return tuple(self.metadata["chunk_grid"]["configuration"]["chunk_shape"])

    @cached_property
    def _is_as_written(self) -> bool:
        metadata = self.metadata
        return (
            isinstance(metadata["data_type"], str)
            and metadata["codecs"][0] in (_STRINGS if self.dtype == TEXT else _BYTES)
            and [codec["name"] for codec in metadata["codecs"][1:]] == ["blosc"]
            and metadata["chunk_key_encoding"] == _KEY_ENCODING
            and metadata["chunk_grid"]["name"] == "regular"
            and not metadata.get("storage_transformers")
            # xarray adds others when it writes an array again, and leaves out chunks that hold only the fill value.
            and metadata["attributes"].keys() <= {"description", "column_type"}
        )

    def _damaged(self) -> InputError:
        return InputError(f"A part of {self.path} is missing or damaged. Run again into a new folder.")

    def _through_zarr(self, selection: Any) -> np.ndarray:
        return np.asarray(zarr.open_array(str(self.path), mode="r", zarr_format=3)[selection])

    def _unpack(self, key: str, into: np.ndarray | None = None) -> Any:
        try:
            return blosc.decompress(self.path.fs.cat_file(f"{self.path.path}/c/{key}"), into)
        except (FileNotFoundError, RuntimeError, ValueError):
            raise self._damaged() from None

    def _pieces(self, span: slice) -> Iterator[tuple[int, slice, slice]]:
        """Each chunk that a span touches: its number, and their common rows in the chunk and in the span."""
        size = self._chunks[-1]
        for number in range(span.start // size, -(-span.stop // size)):
            start, stop = max(span.start, number * size), min(span.stop, (number + 1) * size)
            yield (
                number,
                slice(start - number * size, stop - number * size),
                slice(start - span.start, stop - span.start),
            )

    def _has_own_rows(self) -> bool:
        return self._is_as_written and self._chunks[:-1] in ((), (1,))

    def _is_banded(self) -> bool:
        """Whether each chunk holds all the rows."""
        return self._is_as_written and len(self.shape) == 2 and self._chunks[0] == self.shape[0] > 1

    def _read_band(self, span: slice) -> np.ndarray:
        chunks = ((self._unpack(f"0/{number}"), in_chunk) for number, in_chunk, _ in self._pieces(span))
        return np.hstack([np.frombuffer(own, self.dtype).reshape(self._chunks)[:, rows] for own, rows in chunks])

    def read(self, span: slice, row: int | None = None) -> np.ndarray:
        """Numbers over a span of the last dimension: of every row, or of one."""
        if row is None and self._is_banded():
            return self._read_band(span)
        if not self._has_own_rows():
            return self._through_zarr((..., span) if row is None else (row, span))
        rows = range(self.shape[0]) if len(self.shape) > 1 and row is None else [row]
        values = np.empty((len(rows), span.stop - span.start), self.dtype)
        for own, target in zip(rows, values, strict=True):
            for number, in_chunk, in_span in self._pieces(span):
                key = str(number) if own is None else f"{own}/{number}"
                if in_chunk.stop - in_chunk.start == self._chunks[-1]:
                    self._unpack(key, target[in_span])
                else:
                    target[in_span] = np.frombuffer(self._unpack(key), self.dtype)[in_chunk]
        return values if len(self.shape) > 1 and row is None else values[0]

    def read_text(self, span: slice) -> pa.ChunkedArray:
        if not self._has_own_rows():
            return pa.chunked_array([self._through_zarr(span).tolist()], pa.large_string())
        parts = [vlen.decode(self._unpack(str(number)))[in_chunk] for number, in_chunk, _ in self._pieces(span)]
        return pa.chunked_array(parts, pa.large_string())

    def load(self) -> np.ndarray:
        """A small array, whole."""
        if self.dtype == TEXT:
            return np.array(self.read_text(slice(0, self.shape[0])).to_pylist(), object)
        if not (self._is_as_written and self._chunks == self.shape):
            return self._through_zarr(...)
        return np.frombuffer(self._unpack("/".join("0" * len(self.shape))), self.dtype).reshape(self.shape).copy()

    def _pack(self, values: Values) -> bytes:
        size = int(np.prod(self._chunks))
        if not isinstance(values, np.ndarray):
            padded = vlen.encode(values, size)
        elif values.size < size:
            padded = np.pad(values.astype(self.dtype, copy=False).ravel(), (0, size - values.size))
        else:
            padded = np.ascontiguousarray(values, self.dtype)
        return bytes(blosc.compress(padded, b"lz4", _level(self.dtype), blosc.SHUFFLE))

    def _put(self, chunks: dict[str, bytes]) -> None:
        if chunks:
            paths.make_folder((self.path / "c" / next(iter(chunks))).parent)
            self.path.fs.pipe({f"{self.path.path}/c/{key}": content for key, content in chunks.items()})

    def write(self, span: slice, values: Values, row: int | None = None) -> None:
        """Whole chunks of an array that `create` made, or of one of its rows."""
        prefix = "" if row is None else f"{row}/"
        self._put({f"{prefix}{number}": self._pack(values[in_span]) for number, _, in_span in self._pieces(span)})

    def write_band(self, span: slice, values: np.ndarray) -> None:
        """Whole chunks that hold all the rows."""
        for number, _, in_span in self._pieces(span):
            chunk = np.zeros(self._chunks, self.dtype)
            chunk[:, : in_span.stop - in_span.start] = values[:, in_span]
            self._put({f"0/{number}": self._pack(chunk)})

    def save(self, values: Values) -> None:
        """An array that `create` made as one chunk."""
        if all(self.shape):
            self._put({"/".join("0" * len(self.shape)): self._pack(values)})
