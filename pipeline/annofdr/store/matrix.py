"""The annotation matrix, read from the store in blocks."""

import re
from dataclasses import dataclass

import numpy as np

from annofdr.errors import InputError
from annofdr.io.annotations.names import places_of
from annofdr.stats.reduce import pca
from annofdr.store.run import Run
from annofdr.store.store import Store

BLOCK_BYTES = 2**25
"""A block is copied a few times while it is worked on, and should still be small beside a worker's memory."""
MOST_CHUNKS = 16
_BYTES_PER_TRACK = 12
"""Four as it is stored, and eight while it is centred."""


@dataclass(frozen=True)
class Matrix:
    store: Store
    features: pca.Features
    cell_types: tuple[str, ...]
    marks: tuple[str, ...]
    """Of each feature."""

    @classmethod
    def of(cls, run: Run) -> "Matrix":
        if not run.annotations.sources:
            return cls(run.store, pca.Features(np.empty(0, int), np.empty(0)), (), ())
        n_marks = np.array([source.n_marks for source in run.annotations.segmentations], int)
        cell_types, marks = (tuple(run.store.load(f"feature_{name}")) for name in ("cell_type", "mark"))
        return cls(run.store, pca.Features(n_marks, run.store.load("feature_mean")), cell_types, marks)

    @property
    def n_tracks(self) -> int:
        return len(self.marks) - int(self.features.n_marks.sum())

    @property
    def names(self) -> list[str]:
        return [f"{cell}:{mark}" for cell, mark in zip(self.cell_types, self.marks, strict=True)]

    @property
    def labels(self) -> list[str]:
        """The marks as their files have them, without the number that tells a replicate's apart."""
        return [re.sub(r"#\d+$", "", mark) for mark in self.marks]

    def pieces(self, span: slice | None = None) -> list[slice]:
        """Whole chunks, as many at a time as fit a modest block."""
        per_chunk = (len(self.features.n_marks) + _BYTES_PER_TRACK * self.n_tracks + 1) * self.store.axis.chunk_size
        return list(self.store.axis.chunks(span, min(max(BLOCK_BYTES // per_chunk, 1), MOST_CHUNKS)))

    def block(self, span: slice) -> pca.Block:
        n_snps = span.stop - span.start
        return pca.Block(
            self.store.read("state", span) if len(self.features.n_marks) else np.empty((0, n_snps), np.int8),
            self.store.read("track", span) if self.n_tracks else np.empty((0, n_snps), np.float32),
        )

    def at(self, rows: np.ndarray) -> pca.Block:
        """The annotations of some ascending rows."""
        return pca.Block.join([self.block(span).take(places) for span, places in self.store.axis.groups(rows)])

    def feature(self, index: int, span: slice) -> np.ndarray:
        """One column as it was read, with NaN for what is missing. Only its own source is touched."""
        firsts = self.features.first_features
        if index >= firsts[-1]:
            return self.store.read("track", span, int(index - firsts[-1]))
        row = int(np.searchsorted(firsts, index, "right")) - 1
        states = self.store.read("state", span, row)
        return np.where(states == pca.UNCOVERED, np.float32("nan"), states == index - firsts[row])

    def find(self, spec: str) -> list[int]:
        """The features that CELL:MARK[,MARK] names. The mark 13_EnhA1 may be given as 13 or as EnhA1."""
        cell, _, wanted = (part.strip() for part in spec.partition(":"))
        own = places_of(cell, self.cell_types)
        if not own:
            known = ", ".join(dict.fromkeys(self.cell_types)) or "none, as no annotations were given"
            raise InputError(
                f"The covariate {spec} is not a column, and {cell} is not a cell type. The cell types are: {known}."
            )
        found = []
        for mark in (part.strip().casefold() for part in wanted.split(",")):
            exact = [index for index in own if self.marks[index].casefold() == mark]
            partial = [index for index in own if mark in re.split("_", self.marks[index].casefold(), maxsplit=1)]
            if not (exact or partial):
                marks = ", ".join(self.marks[index] for index in own)
                raise InputError(f"{cell} has no mark {mark}. Its marks are: {marks}.")
            found += exact or partial
        return found
