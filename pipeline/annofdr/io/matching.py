"""Match two lists of variants, by place and then by alleles."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from annofdr.genome import place_keys
from annofdr.io.liftover import COMPLEMENT

SAME_STRAND = 0.01
"""If fewer of the unambiguous SNPs than this are flipped, A/T and C/G SNPs are taken as they stand."""
CLEAR_FREQUENCY = 0.1
"""How far from one half both frequencies must be to settle the strand of an A/T or C/G SNP."""
_DETAILS = {"effect_allele": pl.String, "other_allele": pl.String, "frequency": pl.Float32}
_CODES = ["I", "D", "R"]
"""For an insertion, a deletion, and the reference beside either."""
_OURS = pl.col("effect_allele"), pl.col("other_allele")
_THEIRS = pl.col("effect_allele_right"), pl.col("other_allele_right")


def _side(variants: pl.DataFrame, row: str, also: Sequence[str]) -> pl.DataFrame:
    details = [pl.col(name) if name in variants else pl.lit(None, kind).alias(name) for name, kind in _DETAILS.items()]
    place = place_keys(variants["chrom"], variants["pos"])  # one key joins three times as fast as two
    return variants.select(*also, *details, place=pl.Series(place)).with_row_index(row)


def _as_code(allele: pl.Expr, beside: pl.Expr) -> pl.Expr:
    """I for the longer of two alleles and D for the shorter, however they are spelled."""

    def length(own: pl.Expr) -> pl.Expr:
        return pl.when(own == "-").then(0).otherwise(own.str.len_bytes())

    is_longer = (allele == "I") | (beside == "D") | (length(allele) > length(beside))
    is_shorter = (allele == "D") | (beside == "I") | (length(allele) < length(beside))
    return pl.when(is_longer).then(pl.lit("I")).when(is_shorter).then(pl.lit("D")).otherwise(allele)


def _with_indel_codes(pairs: pl.DataFrame) -> pl.DataFrame:
    """Where either side writes an indel as I and D, both do."""
    coded = pl.any_horizontal(allele.is_in(_CODES) for allele in (*_OURS, *_THEIRS)).fill_null(False)
    if not pairs.select(coded.any()).item():
        return pairs
    both_ways = (_OURS, _OURS[::-1], _THEIRS, _THEIRS[::-1])
    return pairs.with_columns(
        pl.when(coded).then(_as_code(allele, beside)).otherwise(allele).alias(allele.meta.output_name())
        for allele, beside in both_ways
    )


def _complement(allele: pl.Expr) -> pl.Expr:
    return pl.when(allele.is_not_null()).then(allele.replace_strict(COMPLEMENT, default="?"))


def match_variants(ours: pl.DataFrame, theirs: pl.DataFrame, also: Sequence[str] = ()) -> pl.DataFrame:
    """For each of our rows that they have: `row`, `their_row`, and how its alleles relate.

    `orientation` is 1 if their effect allele is ours, -1 if it is our other allele, and 0 if that cannot be told.
    `flipped` says that it is on the other strand, and `is_palindrome` that this could not show. Where the strands
    are mixed, `cautious_orientation` holds. A missing allele matches any. Of equal matches, their first is taken.
    The columns `also` must agree, as the places must.
    """
    a, b = _OURS
    c, d = _THEIRS
    pairs = _side(ours, "row", also).join(_side(theirs, "their_row", also), on="place")
    for name in also:
        pairs = pairs.filter(pl.col(name) == pl.col(f"{name}_right")).drop(name, f"{name}_right")
    as_written = pairs.with_columns(same=(a == c) & (b == d), swapped=(a == d) & (b == c))
    plain = (pl.col("same") | pl.col("swapped")).fill_null(False)
    sign = pl.when("same").then(1).when("swapped").then(-1).otherwise(0).cast(pl.Int8).alias("orientation")
    direct = as_written.filter(plain).with_columns(sign, flipped=False, doubt=pl.col("same").not_().cast(pl.Int8))
    # AT/A and A/AT at one site are a deletion and an insertion, if we have both.
    is_indel = a.str.len_bytes() != b.str.len_bytes()
    if direct.select((pl.col("swapped") & is_indel).any()).item():
        direct = direct.filter(~(pl.col("swapped") & is_indel & pl.col("same").any().over("their_row")))

    complete = pl.all_horizontal(allele.is_not_null() for allele in (a, b, c, d))
    flipped = complete & ~a.is_in(_CODES)
    rest = _with_indel_codes(as_written.filter(~plain)).with_columns(
        same=pl.when(flipped).then((a == _complement(c)) & (b == _complement(d))).otherwise(a == c),
        swapped=pl.when(flipped).then((a == _complement(d)) & (b == _complement(c))).otherwise((a == d) | (b == c)),
        flipped=flipped,
    )
    # With one allele each, two different ones say nothing; one allele against two must be among them.
    uninformed = a.is_null() | c.is_null() | (b.is_null() & d.is_null())
    rest = rest.filter(plain | uninformed).with_columns(sign, doubt=pl.when(plain).then(2).otherwise(3).cast(pl.Int8))

    matches = pl.concat([direct, rest.select(direct.columns)])
    if np.bincount(matches["row"].to_numpy()).max(initial=0) > 1:
        matches = matches.sort("doubt", "their_row").unique("row", keep="first")
    lean, their_lean = (pl.col(name).fill_nan(None).fill_null(0.5) - 0.5 for name in ("frequency", "frequency_right"))
    is_clear = pl.min_horizontal(lean.abs(), their_lean.abs()) > CLEAR_FREQUENCY
    by_frequency = pl.when(is_clear).then((lean * their_lean).sign()).otherwise(0).cast(pl.Int8)
    is_palindrome = pl.any_horizontal((a == one) & (b == other) for one, other in COMPLEMENT.items()).fill_null(False)
    return matches.select(
        "row",
        "their_row",
        "flipped",
        "orientation",
        is_palindrome=is_palindrome,
        cautious_orientation=pl.when(is_palindrome).then(by_frequency).otherwise("orientation"),
    )


def has_mixed_strands(n_flipped: int, n_unambiguous: int) -> bool:
    return n_flipped > SAME_STRAND * n_unambiguous
