"""A run's annotations as the genome-wide test takes them: those of cell types, and those that it is conditional on."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from annofdr.io.annotations import names, state_classes
from annofdr.stages.neighbourhoods import is_of_ld
from annofdr.stats.reduce import pca
from annofdr.stats.tagging import cells
from annofdr.store.matrix import Matrix
from annofdr.store.run import Run


@dataclass(frozen=True)
class Annotation:
    cell_type: str
    mark: str
    kind: str
    """Annotations of one kind are alike but for their cell type. A general one has none."""
    row: int
    """Among the segmentations, or among the tracks."""
    states: tuple[int, ...] = ()
    """Of that segmentation."""
    shares: tuple[int, ...] = ()
    """The rows of `cell_share` that hold those states."""
    mean: float = 0.0
    """Of a track, for where it is unknown."""
    is_column: bool = False
    """Whether it is a column that only its table has, and so stands for a cell type of its own."""

    @property
    def name(self) -> str:
        return self.cell_type if self.mark in ("peak", "signal") else f"{self.cell_type}:{self.mark}"

    @property
    def is_tested(self) -> bool:
        """A trait whose SNPs lie where a cell type is silent does not act through that cell type."""
        return bool(self.kind) and not (self.states and self.mark in state_classes.INACTIVE)


def _of_segmentations(matrix: Matrix) -> list[Annotation]:
    found, first_share = [], 0
    firsts, labels = matrix.features.first_features, matrix.labels
    for row in range(len(firsts) - 1):
        classes, of_state = state_classes.classify(labels[firsts[row] : firsts[row + 1]])
        pooled = defaultdict(list)
        for number, name in enumerate(classes):
            pooled[state_classes.ENHANCER if name in state_classes.ENHANCERS else name].append(number)
        for mark, numbers in pooled.items():
            states = tuple(np.flatnonzero(np.isin(of_state, numbers)).tolist())
            shares = tuple(first_share + number for number in numbers)
            found.append(Annotation(matrix.cell_types[firsts[row]], mark, f"state {mark}", row, states, shares))
        first_share += len(classes)
    return found


def _of_tracks(run: Run, matrix: Matrix) -> list[Annotation]:
    first = int(matrix.features.first_features[-1])
    kinds = [own.kind for own in run.annotations.sources if own.kind != "segments" for _ in range(own.n_marks)]
    marks = [label.casefold() for label in matrix.labels[first:]]
    found = []
    for row, (source, mark) in enumerate(zip(kinds, marks, strict=True)):
        cell_type = matrix.cell_types[first + row]
        is_table = source == "annot"
        is_column = is_table and marks.count(mark) == 1
        kind = f"table {cell_type}" if is_column else f"{source} {mark}"
        if is_of_ld(mark) or names.is_general(cell_type) or (is_table and names.is_general(mark)):
            kind = ""
        mean = float(matrix.features.means[first + row])
        found.append(Annotation(cell_type, matrix.marks[first + row], kind, row, mean=mean, is_column=is_column))
    return found


@dataclass(frozen=True)
class Annotations:
    all: Sequence[Annotation]

    @classmethod
    def of(cls, run: Run) -> "Annotations":
        matrix = Matrix.of(run)
        return cls((*_of_segmentations(matrix), *_of_tracks(run, matrix)))

    @cached_property
    def tested(self) -> list[int]:
        return [index for index, own in enumerate(self.all) if own.is_tested]

    @cached_property
    def kinds(self) -> dict[str, list[int]]:
        found = defaultdict(list)
        for index, own in enumerate(self.all):
            found[own.kind].append(index)
        return dict(found)

    @cached_property
    def shared(self) -> list[list[int]]:
        """The kinds that several cell types have, or several columns of a table."""
        units = [own.name if own.is_column else own.cell_type for own in self.all]
        return [members for kind, members in self.kinds.items() if kind and len({units[n] for n in members}) > 1]

    @cached_property
    def compared(self) -> set[int]:
        return {index for members in self.shared for index in members}

    @cached_property
    def _is_in_class(self) -> np.ndarray:
        """(annotations, 256), by a state's byte."""
        table = np.zeros((len(self.all), 256), np.float32)
        for own, row in zip(self.all, table, strict=True):
            row[list(own.states)] = 1
        return table

    def at_snps(self, block: pca.Block) -> np.ndarray:
        """(annotations, SNPs)"""
        values = np.empty((len(self.all), block.states.shape[1]), np.float32)
        for own, is_in, target in zip(self.all, self._is_in_class, values, strict=True):
            if own.states:
                is_in.take(block.states[own.row].view(np.uint8), out=target)
            else:
                target[:] = np.nan_to_num(block.tracks[own.row], nan=own.mean)
        return values

    def in_cells(self, shares: np.ndarray, means: np.ndarray) -> np.ndarray:
        """(annotations, cells), from some cells of `cell_share` and of `cell_mean`."""
        known = np.where(shares == cells.UNKNOWN_SHARE, 0, shares)
        values = np.zeros((len(self.all), shares.shape[1]), np.float32)
        for own, target in zip(self.all, values, strict=True):
            for row in own.shares:
                target += known[row] * np.float32(1 / cells.FULL_SHARE)
            if not own.states:
                target[:] = np.nan_to_num(means[own.row], nan=own.mean)
        return values

    def conditions(self, values: np.ndarray) -> list[np.ndarray]:
        """From (annotations, SNPs) values: the general ones, and each shared kind's mean and its union."""
        found = list(values[self.kinds.get("", [])])
        for members in self.shared:
            own = values[members]
            found += [own.mean(axis=0), own.max(axis=0)]
        return found
