"""A species' contigs, and the conventions that hold for human data alone."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from annofdr.builds import LENGTHS
from annofdr.errors import InputError

MOST_CONTIGS = 1000
"""Each contig is a fold, with a fit of its own."""
X, Y, MT = 23, 24, 25
MT_LENGTH = 16_571
MHC_CHROMOSOME = 6
MHC_START, MHC_END = 25_000_000, 34_000_000
"""The extended MHC, wide enough for any build."""

_HUMAN_SPELLINGS = {
    "23": X, "24": Y, "25": MT, "26": MT, "XY": X, "PAR1": X, "PAR2": X, "NC_012920": MT, "NC_001807": MT,
    **{f"NC_{number:06}": number for number in range(1, Y + 1)},
}  # fmt: skip
_OVERRUN = 1.05
"""Human builds differ in a chromosome's length by a few percent; other species differ by more."""
_KEYS_PER_CONTIG = 2**32


def place_keys(chrom: ArrayLike, positions: ArrayLike) -> np.ndarray:
    """One integer for each place, ascending in genome order. Positions may be negative."""
    return np.asarray(chrom, np.int64) * _KEYS_PER_CONTIG + np.asarray(positions, np.int64)


def places_of(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The contig and position behind each key."""
    return np.divmod(keys, _KEYS_PER_CONTIG)


def natural_order(text: object) -> list[int | str]:
    """A sort key that puts chr2 before chr10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", str(text)))]


def is_human(species: str) -> bool:
    return re.sub(r"[\s_.]", "", species.lower()) in ("human", "humans", "homosapiens", "hsapiens")


def plain_name(written: str) -> str:
    """One spelling for "chr1", "01" and "1.0", and one for "chrx" and "X"."""
    name = re.sub(r"(?i)^(chr(omosome|om)?)?[_ ]?0*(?=.)|\.0+$", "", written.strip())
    return {"M": "MT"}.get(name.upper(), name.upper()) if len(name) <= len("PAR1") else name


@dataclass(frozen=True)
class Genome:
    """The contigs that SNPs may lie on. A contig's code is its place among them, from 1; 0 stands for none."""

    contigs: tuple[str, ...]
    is_human: bool = False

    @classmethod
    def of(cls, names: Iterable[str]) -> "Genome":
        """Another species' genome, from its contigs' plain names."""
        contigs = sorted(set(names), key=natural_order)
        if len(contigs) > MOST_CONTIGS:
            raise InputError(
                f"The GWAS names over {MOST_CONTIGS:,} contigs, such as {contigs[0]} and {contigs[-1]}. Check its "
                "chromosome column, or leave out the smallest scaffolds."
            )
        return cls(tuple(contigs))

    @cached_property
    def _codes(self) -> dict[str, int]:
        codes = {name.upper(): code for code, name in enumerate(self.contigs, 1)}
        return codes | _HUMAN_SPELLINGS if self.is_human else codes

    def code(self, written: str) -> int:
        name = plain_name(written).upper()
        if self.is_human and name.startswith("NC_"):
            name = name.partition(".")[0]  # a RefSeq accession's version tells the build
        return self._codes.get(name, 0)

    def name(self, code: int) -> str:
        return self.contigs[code - 1]

    def label(self, code: int) -> str:
        return f"chr{self.name(code)}"

    def in_mhc(self, chrom: int | np.ndarray, positions: np.ndarray) -> np.ndarray:
        return self.is_human & (chrom == MHC_CHROMOSOME) & (positions >= MHC_START) & (positions <= MHC_END)


HUMAN = Genome((*map(str, range(1, X)), "X", "Y", "MT"), is_human=True)


def not_human_because(sizes: Mapping[str, int], furthest: Mapping[str, int]) -> str:
    """What shows that SNPs are another species', from their number and last position by plain contig name."""
    if {"26", "27"} <= sizes.keys() and furthest["26"] > MT_LENGTH:
        return "it has chromosomes numbered above 26"
    if {"23", "24", "25"} <= sizes.keys():
        # As PLINK's human codes, 26 is the mitochondrion, and 23 is X, which is far longer than 22.
        if furthest.get("26", 0) > MT_LENGTH:
            return "its chromosome 26 is too long for the mitochondrion"
        if 3_000_000 < furthest["25"] < 80_000_000 and furthest["23"] < 80_000_000:
            return "its chromosomes 23 to 25 are not shaped like X and Y"
    if foreign := sorted(sizes.keys() & {"2A", "2B", "W", "Z"}):
        return f"it has a chromosome {foreign[0]}"
    if 2 * sum(size for name, size in sizes.items() if not HUMAN.code(name)) > sum(sizes.values()):
        return "most of its SNPs lie on contigs without a human name"
    longest = np.max(list(LENGTHS.values()), axis=0)
    too_long = [
        name for name, end in zip(HUMAN.contigs, longest, strict=False) if furthest.get(name, 0) > _OVERRUN * end
    ]
    if len(too_long) >= 3:  # fewer may be a few bad rows
        return f"its chromosomes {', '.join(too_long[:3])} are longer than the human ones"
    return ""
