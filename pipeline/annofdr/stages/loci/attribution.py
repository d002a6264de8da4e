"""Which covariates, marks and cell types moved a SNP."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from annofdr.stages.loci import sources
from annofdr.stages.loci.reasons import Reason, explained
from annofdr.stats.cfdr import scoring
from annofdr.stats.cfdr.model import Model, Step
from annofdr.stats.reduce.ranks import Binning
from annofdr.store.covariates import Covariates

MOST_NAMED = 3
SMALLEST_MOVE = 0.02
"""In -log10 v: a change of 5% in v."""
NEGLIGIBLE = 0.001
"""A move that is not worth putting into words, even to add it to others."""
ASSOCIATED = 1.96
"""The |z| of p = 0.05."""
_TRACKS = pl.List(pl.Struct({"label": pl.String, "row": pl.Int64, "is_nearby": pl.Boolean}))


def _name_largest(names: Sequence[str], moves: np.ndarray, direction: float) -> str | None:
    """The names that moved -log10 v furthest in the SNP's own direction, each with its move."""
    totals = Counter[str]()
    for index in np.flatnonzero(moves).tolist():
        totals[names[index]] += moves[index] * direction if names[index] else 0
    largest = [(name, move) for name, move in totals.most_common(MOST_NAMED) if move >= SMALLEST_MOVE]
    return ", ".join(f"{name} ({move * direction:+.2f})" for name, move in largest) or None


def _by_trait(name: str, z: float, has_risen: bool) -> str:
    """A trait's steps also read the SNP's neighbours and its sign, so they can go against its own |z|."""
    if has_risen and z >= ASSOCIATED:
        return f"is associated with the trait {name}"
    if not has_risen and z < ASSOCIATED:
        return f"shows little association with the trait {name}"
    return f"is {'favoured' if has_risen else 'disfavoured'} by the signals of the trait {name} around it"


def _of_steps(steps: Sequence[Step], values: Sequence[float], moves: np.ndarray, has_risen: bool) -> Iterator[Reason]:
    """Of one SNP's steps that do not come from the annotations."""
    by_name = {step.name: value for step, value in zip(steps, values, strict=True)}
    for step, move in zip(steps, moves.tolist(), strict=True):
        if step.source == "trait":
            name = step.name.rpartition(" ")[0]
            yield Reason(_by_trait(name, by_name[f"{name} |z|"], has_risen), move)
        elif step.source in ("column", "mark"):
            yield Reason(f"has {'a favourable' if has_risen else 'an unfavourable'} value of {step.name}", move)


def _why(
    steps: Sequence[Step], values: np.ndarray, moves: np.ndarray, parts: Sequence[sources.Parts], shifts: np.ndarray
) -> list[pl.Series]:
    """A sentence for each SNP, and the tracks that it names."""
    found = []
    for snp, shift in enumerate(shifts.tolist()):
        sign = 1 if shift >= 0 else -1
        reasons = list(_of_steps(steps, values[:, snp].tolist(), sign * moves[:, snp], shift >= 0))
        for part in parts:
            own = sign * part.moves[snp]
            reasons += [part.reason(snp, at, own[at]) for at in np.flatnonzero(np.abs(own) > NEGLIGIBLE).tolist()]
        found.append(explained(reasons, shift))
    tracks = [[vars(track) for track in own] for _, own in found]
    return [pl.Series("why", [text for text, _ in found], pl.String), pl.Series("tracks", tracks, _TRACKS)]


def explain(
    covariates: Covariates,
    binnings: Sequence[Binning],
    model: Model,
    rows: np.ndarray,
    level: np.ndarray,
    shifts: np.ndarray,
) -> list[pl.Series]:
    """The columns that say why each of some SNPs, with this -log10 p, rose or fell by these shifts."""
    matrix = covariates.matrix
    block = matrix.at(rows)
    values = covariates.values_at(rows, block)
    bins = covariates.bins_at(rows, values, binnings, model)
    if model.table is None:
        moves = scoring.moves(model, bins)
    else:
        moves = scoring.empirical_moves(model.table, model, bins, values[0], level)
    directions = np.where(shifts >= 0, 1.0, -1.0)
    names = [step.name for step in covariates.steps]
    columns = {"moved_by": [_name_largest(names, *pair) for pair in zip(moves.T, directions, strict=True)]}
    parts = []
    if covariates.projection:
        parts.append(sources.by_source(covariates, covariates.projection, block, values, moves))
    if covariates.neighbourhoods and model.tagging and len(rows):
        parts.append(sources.of_neighbourhood(covariates.neighbourhoods, model.tagging, rows))
    for column in ("marks", "cell_types") if parts or covariates.neighbourhoods else ():
        labels, by_source = (
            np.hstack([getattr(part, name) for part in parts] or [moves.T[:, :0]]) for name in (column, "moves")
        )
        columns[column] = [_name_largest(*own) for own in zip(labels, by_source, directions, strict=True)]
    return [
        *(pl.Series(*pair, pl.String) for pair in columns.items()),
        *_why(covariates.steps, np.array(values), moves, parts, shifts),
    ]
