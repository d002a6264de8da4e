"""Zarr's vlen-utf8 chunks to and from Arrow, without making a Python string for each SNP.

A chunk is a little-endian uint32 count, then each string's uint32 length and its bytes.
"""

import numpy as np
import pyarrow as pa

from annofdr.kernels import kernel

_ONE, _FOUR = np.uint64(1), np.uint64(4)
"""Numba checks a signed index for being negative, which doubles the time of these loops."""


@kernel
def _pack(ends: np.ndarray, text: np.ndarray, out: np.ndarray) -> None:
    at, source = _FOUR, np.uint64(ends[0])
    for i in range(len(ends) - 1):
        length = ends[i + 1] - ends[i]
        for byte in range(4):
            out[at + np.uint64(byte)] = (length >> (8 * byte)) & 255
        at += _FOUR
        while source < np.uint64(ends[i + 1]):
            out[at] = text[source]
            at, source = at + _ONE, source + _ONE


@kernel
def _unpack(chunk: np.ndarray, ends: np.ndarray, text: np.ndarray) -> None:
    at = end = np.uint64(0)
    for i in range(len(ends) - 1):
        length = np.uint64(0)
        for byte in range(4):
            length |= np.uint64(chunk[at + np.uint64(byte)]) << np.uint64(8 * byte)
        at += _FOUR
        stop = at + length
        while at < stop:
            text[end] = chunk[at]
            at, end = at + _ONE, end + _ONE
        ends[i + 1] = end


def encode(strings: pa.LargeStringArray, chunk_size: int) -> np.ndarray:
    """A whole chunk; what `strings` do not fill is empty strings."""
    _, offsets, data = strings.buffers()
    ends = np.frombuffer(offsets, np.int64)[strings.offset :][: len(strings) + 1]
    out = np.zeros(4 + 4 * chunk_size + ends[-1] - ends[0], np.uint8)
    out[:4].view("<u4")[0] = chunk_size
    _pack(ends, np.frombuffer(data or b"", np.uint8), out)
    return out


def decode(chunk: bytes) -> pa.LargeStringArray:
    count = int.from_bytes(chunk[:4], "little")
    ends = np.zeros(count + 1, np.int64)
    text = np.empty(len(chunk) - 4 - 4 * count, np.uint8)
    _unpack(np.frombuffer(chunk, np.uint8, offset=4), ends, text)
    return pa.LargeStringArray.from_buffers(count, pa.py_buffer(ends), pa.py_buffer(text))
