"""Known p-values as text, several times as fast as floats are written."""

import numpy as np
import pyarrow as pa

from annofdr.kernels import kernel

DECIMALS = 6
"""Of -log10 p, and of p's mantissa."""
_ZERO, _POINT, _E, _MINUS = b"0.e-"
_TRIPLES = np.frombuffer("".join(f"{number:03}" for number in range(1000)).encode(), np.uint8).reshape(-1, 3)


@kernel
def _put(number: np.uint64, least_width: int, text: np.ndarray, at: int) -> int:
    """Writes a number's digits, and gives the place after them."""
    ten, width = np.uint64(10), least_width
    limit = np.uint64(10**least_width)
    while number >= limit:
        width += 1
        limit *= ten
    for place in range(width - 1, -1, -1):
        text[np.uint64(at + place)] = _ZERO + np.uint8(number % ten)
        number //= ten
    return at + width


@kernel
def _spell(units: np.ndarray, exponents: np.ndarray, text: np.ndarray, ends: np.ndarray) -> None:
    """Nearly every number has one digit before its point and two in its exponent, and goes the short way."""
    at, one, thousand = 0, np.uint64(10**DECIMALS), np.uint64(1000)
    for i in range(len(units)):
        whole, decimals = units[i] // one, units[i] % one
        if whole < 10:
            text[np.uint64(at)] = _ZERO + whole
            at += 1
        else:
            at = _put(whole, 1, text, at)
        text[np.uint64(at)] = _POINT
        for place in range(3):
            text[np.uint64(at + 1 + place)] = _TRIPLES[decimals // thousand, place]
            text[np.uint64(at + 4 + place)] = _TRIPLES[decimals % thousand, place]
        at += 1 + DECIMALS
        if len(exponents) and exponents[i] > 0:
            exponent = np.uint64(exponents[i])
            text[np.uint64(at)], text[np.uint64(at + 1)] = _E, _MINUS
            if exponent < 100:
                text[np.uint64(at + 2)], text[np.uint64(at + 3)] = _TRIPLES[exponent, 1], _TRIPLES[exponent, 2]
                at += 4
            else:
                at = _put(exponent, 2, text, at + 2)
        ends[i + 1] = at


def _as_text(units: np.ndarray, exponents: np.ndarray) -> pa.LargeStringArray:
    text, ends = np.empty(26 * len(units), np.uint8), np.zeros(len(units) + 1, np.int64)
    _spell(units.astype(np.int64).clip(0).view(np.uint64), exponents, text, ends)
    return pa.LargeStringArray.from_buffers(len(units), pa.py_buffer(ends), pa.py_buffer(text))


def fixed(neg_log10: np.ndarray) -> pa.LargeStringArray:
    return _as_text(np.clip(neg_log10, 0, 1e12) * 10**DECIMALS + 0.5, np.empty(0))


def scientific(neg_log10: np.ndarray) -> pa.LargeStringArray:
    """10 ** -x with seven digits, such as 1.000000e-400, which no float could hold."""
    level = np.clip(neg_log10, 0, 1e15)
    exponents = np.ceil(level)
    mantissas = np.exp((exponents - level + DECIMALS) * np.log(10)) + 0.5
    rounded_up = np.flatnonzero(mantissas >= 10 ** (DECIMALS + 1))
    mantissas[rounded_up] = 10**DECIMALS
    exponents[rounded_up] -= 1
    return _as_text(mantissas, exponents)
