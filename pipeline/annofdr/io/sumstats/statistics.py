"""Each row's p-value, effect and sample size."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import polars as pl

from annofdr import pvalues
from annofdr.io.sumstats import measures
from annofdr.io.sumstats.columns import EFFECT_ROLES, ERROR_ROLES
from annofdr.io.sumstats.reading import Reading, require_still_agreeing
from annofdr.io.sumstats.skips import Skip
from annofdr.io.sumstats.tables import Batch

UNDERFLOW = "p was written as 0, with no effect size to recover it from, and was read as 5e-324"
RECOVERED = "p was written as 0 or as a bound, and was recovered from other columns"
OVERFLOWED = "p was written as 1 beside a very large z, and was recovered from that"
CONTRADICTED = "p is below 5e-8 although |z| is below 2; the file's p was kept"
NOT_A_NUMBER = "the column {} holds text that is no number, which was read as missing"
SMALLEST_FLOAT = -float(np.log10(np.finfo(float).smallest_subnormal))
OVERFLOW_Z = 8.0
"""From here on, 1 - cdf(z) is lost in a float's rounding, so a tool may print nonsense."""
FLOOR = 300.0
"""Tools stop their p-values at 1e-300 or at a float's own floor, a little below."""
MISSING_WORDS = ("", ".", "-", "---", "NA", "N/A", "#N/A", "#NA", "NAN", "-NAN", "NULL", "NONE", "<NA>")
_BESIDE_P = (*EFFECT_ROLES, *ERROR_ROLES, "z", "frequency", "maf", "n", "n_cases", "n_controls")
_SCIENTIFIC = r"^<?\s*([\d.,]+)\s*(?:(?:[ed]|[x×*]\s*10\^?)([-+]?\d+))?$"
_ADDITIVE = r"^(?i)ADD(-(WGR|LR|FIRTH|SPA|LOG|POISSON|COX|CONDTL))*$"


@dataclass(frozen=True)
class Statistics:
    columns: dict[str, np.ndarray]
    """`neg_log10_p`, and those of `sign`, `beta`, `se`, `frequency`, `maf`, `n` and `n_cases` that the file gives."""
    faults: dict[Skip, np.ndarray]
    repairs: Counter[str]


def _written_level(text: pl.Series) -> np.ndarray:
    """-log10 of p-values that are beyond a float, or are spelled as 1.0D-09 or <1e-16."""
    mantissa, exponent = text.str.extract_groups(_SCIENTIFIC).struct.unnest()
    mantissa = mantissa.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    return (-mantissa.log10() - exponent.cast(pl.Float64, strict=False).fill_null(0)).to_numpy()


class _Levels:
    """-log10 p of a batch's rows, mended where the file's own is lost."""

    def __init__(self, reading: Reading, batch: Batch, columns: measures.Columns, z: np.ndarray) -> None:
        self.faults: dict[Skip, np.ndarray] = {}
        self.repairs = Counter[str]()
        self._z = z
        stated = [measures.level(role, columns[role]) for role in reading.p_roles if role in columns]
        self.level = stated[0] if stated else np.full(len(z), np.nan)
        self._second = stated[1] if len(stated) > 1 else None
        self._is_bound = np.zeros(len(z), bool)
        self._is_rounded = np.zeros(len(z), bool)
        # A tool that leaves a p-value out distrusts the test, but GWAS-VCF need not have one.
        if not reading.p_roles or "sample" in reading.table.roles:
            absent = np.flatnonzero(np.isnan(self.level))
            self.level[absent] = pvalues.from_z(z[absent])
        elif reading.p_roles[0] == "p":
            self._read_text(batch)
        if self._second is not None:
            self.level = np.where(np.isnan(self.level), self._second, self.level)

    def _read_text(self, batch: Batch) -> None:
        odd = np.flatnonzero(~(self.level < FLOOR))
        if not len(odd):
            return
        text = batch.spelling("p").gather(odd).fill_null("").str.to_lowercase()
        written = _written_level(text)
        p = 10 ** -self.level[np.isfinite(self.level)][:1000]
        has_few_decimals = len(p) >= 50 and np.allclose(p.round(8), p, rtol=1e-9, atol=0)
        is_word = ~text.str.to_uppercase().is_in(MISSING_WORDS).to_numpy() & ~text.str.starts_with("-").to_numpy()
        self.level[odd] = written
        at_floor = (written == FLOOR) | ((written > 306) & (written < 324))
        self._is_bound[odd] = at_floor | text.str.starts_with("<").to_numpy()
        # Where p is rounded to a few decimals, 0 means only "small", and must not become a discovery.
        self._is_rounded[odd] = has_few_decimals | text.str.contains(r"^0?[.,]00+$").to_numpy()
        self.faults[Skip.P_IS_TEXT] = self._mask(odd[np.isnan(written) & is_word])

    def _mask(self, rows: np.ndarray) -> np.ndarray:
        mask = np.zeros(len(self.level), bool)
        mask[rows] = True
        return mask

    def _implied(self, rows: np.ndarray) -> np.ndarray:
        from_z = pvalues.from_z(self._z[rows])
        return from_z if self._second is None else np.where(np.isfinite(self._second[rows]), self._second[rows], from_z)

    def mend_zeros(self, has_failed: np.ndarray) -> None:
        rows = np.flatnonzero(np.isposinf(self.level) | self._is_bound)
        implied, is_zero = self._implied(rows), np.isposinf(self.level[rows])
        recovered = np.where(is_zero, np.isfinite(implied), implied > self.level[rows] + 1)
        lost = is_zero & ~recovered
        failed = lost & has_failed[rows]
        rounded = lost & ~failed & self._is_rounded[rows]
        underflown = lost & ~failed & ~rounded
        self.level[rows] = np.select([recovered, underflown, lost], [implied, SMALLEST_FLOAT, np.nan], self.level[rows])
        self.faults |= {Skip.FAILED_TEST: self._mask(rows[failed]), Skip.P_ROUNDED: self._mask(rows[rounded])}
        self.repairs.update({RECOVERED: int(recovered.sum()), UNDERFLOW: int(underflown.sum())})

    def mend_ones(self) -> None:
        rows = np.flatnonzero(self.level == 0)
        rows = rows[np.abs(self._z[rows]) >= OVERFLOW_Z]
        self.level[rows] = pvalues.from_z(self._z[rows])
        self.repairs[OVERFLOWED] += len(rows)

    def count_contradictions(self) -> None:
        self.repairs[CONTRADICTED] += int((np.abs(self._z[self.level > -np.log10(5e-8)]) < 2).sum())


def _sample_columns(rows: pl.DataFrame) -> dict[str, np.ndarray]:
    """Frequencies and counts of people. A value that none could be, such as -9, is missing."""
    found = {}
    for role in ("frequency", "maf"):
        if role in rows and (rows[role] > 1).sum() <= 0.2 * len(rows):  # else they are percentages
            values = rows[role].to_numpy()
            found[role] = np.where((values >= 0) & (values <= 1), values, np.nan)
    counts = {role: rows[role].to_numpy() for role in ("n", "n_cases", "n_controls") if role in rows}
    counts = {role: np.where(values > 0, values, np.nan) for role, values in counts.items()}
    both = counts["n_cases"] + counts["n_controls"] if {"n_cases", "n_controls"} <= counts.keys() else None
    if (n := measures.first_known(counts.get("n"), both)) is not None:
        found["n"] = n
        if "n_cases" in counts:
            found["n_cases"] = np.where(counts["n_cases"] < n, counts["n_cases"], np.nan)
    return found


def _other_tests(rows: pl.DataFrame) -> np.ndarray:
    tests = rows["test"].unique().drop_nulls()
    return rows["test"].is_in(tests.filter(~tests.str.contains(_ADDITIVE)).implode()).fill_null(False).to_numpy()


def _count_words(reading: Reading, batch: Batch, is_kept: np.ndarray) -> Counter[str]:
    """The cells of kept rows that give no number although they are not marked as missing."""
    table, counts = reading.table, Counter[str]()
    for stated in table.roles:
        role = table.recast.get(stated, stated)
        if role not in _BESIDE_P or role not in batch.rows or not batch.rows[role].has_nulls():
            continue
        if (is_unread := batch.rows[role].is_null() & pl.Series(is_kept)).any():
            text = batch.spelling(role).filter(is_unread).drop_nulls().str.strip_chars().str.to_uppercase()
            # A harmonised file's number may have been dropped for belonging to the other allele.
            is_word = ~text.is_in(MISSING_WORDS) & text.cast(pl.Float64, strict=False).is_null()
            counts[NOT_A_NUMBER.format(table.names[table.roles[stated]])] += int(is_word.sum())
    return counts


def read_statistics(reading: Reading, batch: Batch) -> Statistics:
    rows = batch.rows
    columns = measures.columns_of(rows)
    beta = measures.effect(columns)
    se = measures.first_known(measures.stated_error(columns, beta), measures.interval_error(columns, beta))
    z = measures.first_known(
        columns.get("z"), measures.wald_z(beta, se), measures.score_z(columns, beta), measures.chi2_z(columns)
    )
    # A file that has effects has them for every test that worked.
    evidence = z if z is not None else beta
    has_failed = np.full(len(rows), reading.is_confirmed) if evidence is None else ~np.isfinite(evidence)

    levels = _Levels(reading, batch, columns, np.full(len(rows), np.nan) if z is None else z)
    if reading.is_confirmed:
        require_still_agreeing(reading, levels.level, columns)
    levels.mend_zeros(has_failed)
    if not reading.ones_are_flags:
        levels.mend_ones()
    levels.count_contradictions()

    signed_z = columns.get("z") if reading.z_has_sign else None
    if signed_z is not None and "z_is_unsigned" in rows:
        signed_z = np.where(rows["z_is_unsigned"].to_numpy(), np.nan, signed_z)
    # An effect that was rounded to 0 has lost its sign.
    rounded_away = beta if beta is None or signed_z is None else np.where(beta == 0, np.nan, beta)
    direction = measures.first_known(rounded_away, signed_z, columns.get("score"))
    sign = None if direction is None else (direction > 0).astype(np.int8) - (direction < 0)
    optional = {"sign": sign, "beta": beta, "se": se}
    found = {name: values for name, values in optional.items() if values is not None}

    faults = {Skip.OTHER_TEST: _other_tests(rows)} if "test" in rows else {}
    faults[Skip.P_OUTSIDE] = levels.level < 0
    absent = ~np.isfinite(levels.level)
    faults |= {reason: mask & absent for reason, mask in levels.faults.items()} | {Skip.P_MISSING: absent}
    repairs = levels.repairs + _count_words(reading, batch, ~absent)
    return Statistics({"neg_log10_p": levels.level} | found | _sample_columns(rows), faults, repairs)
