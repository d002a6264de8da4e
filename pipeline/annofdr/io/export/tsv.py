"""Writing tables as text: p-values of any size, and users' text that spreadsheets will not run."""

import io
from collections.abc import Sequence

import numpy as np
import polars as pl
import pyarrow as pa
from isal import igzip_lib

from annofdr.io.export import numerals
from annofdr.kernels import kernel

_FORMULA = r"^([=@]|[+-].*[(!|&*=+])"
_OUR_OWN = ("p", "v", "fdr", "neg_log10_p", "neg_log10_v")
_NEEDS_QUOTES = ["\t", "\n", "\r", '"']
_GZIP_HEADER = 10
"""Bytes, when it names no file."""
_HAS_COMMENT = 16
_WINDOW_BITS = 12
"""Looking no further back than some 50 lines is a tenth quicker, and makes files 5% smaller."""
_TAB, _NEWLINE = b"\t\n"
_IS_PLAIN = ~np.isin(np.arange(256), list(b'\t\n\r"=@+-'))
"""The bytes that never call for quotes or an apostrophe."""


def scientific(neg_log10: np.ndarray | pl.Series) -> pl.Series:
    """10 ** -x as text, however small; NaN becomes null."""
    level = np.asarray(neg_log10, float)
    absent = np.isnan(level)
    spelled = pl.Series(numerals.scientific(np.where(absent, 0, level)))
    return spelled.scatter(np.flatnonzero(absent), None) if absent.any() else spelled


def neg_log10(spelled: pl.Series) -> pl.Series:
    """The inverse of `scientific`."""
    mantissa, exponent = (part.cast(pl.Float64) for part in spelled.str.split_exact("e", 1).struct.unnest())
    return (mantissa.log10() + exponent.fill_null(0)).abs()


def spell_levels(table: pl.DataFrame) -> pl.DataFrame:
    """Each column neg_log10_x as x, in its place."""
    return table.select(
        scientific(column).alias(column.name.removeprefix("neg_log10_"))
        if column.name.startswith("neg_log10_")
        else column
        for column in table
    )


def undefuse(text: pl.Series) -> pl.Series:
    return text.str.replace(f"^'{_FORMULA[1:]}", "$1")


def defuse(text: pl.Series) -> pl.Series:
    """Put an apostrophe before what a spreadsheet would run as a formula."""
    suspect = text.is_between(pl.lit("+"), pl.lit(".")) | text.is_between(pl.lit("="), pl.lit("A"), closed="left")
    return text.str.replace(_FORMULA, "'$1") if suspect.any() else text


def _as_cells(text: pl.Series) -> pl.Series:
    text = defuse(text)
    if not (is_odd := text.str.contains_any(_NEEDS_QUOTES)).any():
        return text
    return ('"' + text.str.replace_all('"', '""', literal=True) + '"').zip_with(is_odd, text).alias(text.name)


def to_bytes(table: pl.DataFrame, *, header: bool = True, missing: str = "NA", gzip: bool = False) -> bytes:
    """With `gzip`, one gzip member. Members laid end to end are one gzip file."""
    # Only users' text can need quotes, and looking at every cell would take a third of the time.
    texts = [column for column in table if column.dtype == pl.String and column.name not in _OUR_OWN]
    table, buffer = table.with_columns(map(_as_cells, texts)), io.BytesIO()
    table.write_csv(buffer, separator="\t", include_header=header, null_value=missing, quote_style="never")
    return gzipped(buffer.getbuffer()) if gzip else buffer.getvalue()


def gzipped(content: bytes | memoryview) -> bytes:
    return igzip_lib.compress(content, 1, igzip_lib.COMP_GZIP, hist_bits=_WINDOW_BITS)


def _buffers(column: pa.LargeStringArray) -> tuple[np.ndarray, np.ndarray]:
    _, offsets, text = column.buffers()
    return np.frombuffer(offsets, np.int64)[column.offset :][: len(column) + 1], np.frombuffer(text or b"", np.uint8)


@kernel
def _is_plain(ends: np.ndarray, text: np.ndarray, is_plain: np.ndarray) -> bool:
    found = True
    for i in range(len(ends) - 1):
        found &= ends[i + 1] > ends[i]
    for byte in text[ends[0] : ends[-1]]:
        found &= is_plain[byte]
    return found


def as_cells(text: pa.LargeStringArray) -> pa.LargeStringArray:
    """Users' text as `to_bytes` would write it, where empty stands for missing."""
    if _is_plain(*_buffers(text), _IS_PLAIN):
        return text
    return _as_cells(pl.Series(text)).replace("", "NA").rechunk().to_arrow(compat_level=pl.CompatLevel.oldest())


def _words(text: np.ndarray) -> np.ndarray:
    """The eight bytes that begin at each byte."""
    return np.ndarray(max(len(text) - 7, 0), np.uint64, text, strides=(1,))


@kernel
def _lay_out(
    ends: np.ndarray, text: np.ndarray, words: np.ndarray, places: np.ndarray, out: np.ndarray, out_words: np.ndarray
) -> None:
    """Copies each cell to its place, and moves that on past the cell and its tab."""
    eight = np.uint64(8)
    for i in range(len(places)):
        at, source, length = np.uint64(places[i]), np.uint64(ends[i]), np.uint64(ends[i + 1] - ends[i])
        if 8 <= length <= 16:  # as most are: two words, which may overlap
            out_words[at] = words[source]
            out_words[at + length - eight] = words[source + length - eight]
        else:
            for byte in range(length):
                out[at + byte] = text[source + byte]
        out[at + length] = _TAB
        places[i] += np.int64(length) + 1


def lines(columns: Sequence[pa.LargeStringArray]) -> memoryview:
    """Columns of finished cells, without a header. For a genome of rows, this takes half the time of `to_bytes`."""
    buffers = list(map(_buffers, columns))
    starts = np.arange(len(columns[0]) + 1) * len(columns)
    for ends, _ in buffers:
        starts += ends - ends[0]
    out = np.empty(starts[-1], np.uint8)
    places = starts[:-1]
    for ends, text in buffers:
        _lay_out(ends, text, _words(text), places, out, _words(out))
    out[places - 1] = _NEWLINE
    return out.data


def padded(members: bytes, multiple: int) -> bytes:
    """Gzip members from `to_bytes`, made a multiple of some size by a comment in the first one's header."""
    if not (shortfall := -len(members) % multiple):
        return members
    flags = bytes([members[3] | _HAS_COMMENT])
    return b"".join(
        [members[:3], flags, members[4:_GZIP_HEADER], b" " * (shortfall - 1), b"\0", members[_GZIP_HEADER:]]
    )


def aligned(table: pl.DataFrame) -> list[str]:
    """A small table as lines for the terminal."""

    def spell(value: object) -> str:
        text = "NA" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)
        return "".join(filter(str.isprintable, text))

    columns = [[column.name, *map(spell, column)] for column in table]
    widths = [max(map(len, column)) for column in columns]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in zip(*columns, strict=True)]
