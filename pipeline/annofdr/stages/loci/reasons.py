"""Why a SNP moved, in a sentence."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from annofdr.io.annotations import gene_tracks
from annofdr.prose import listed

MOST_REASONS = 3
MOST_CELL_TYPES = 2
SMALLEST_MOVE = 0.04
"""In -log10 v: 1.1-fold."""
LEAST_SHARE = 0.2
"""Of the largest reason's move. Beside that, smaller ones are mostly the model's noise."""
TELLING_REST = 0.3
"""If the reasons multiply to twice the whole move, a reader would take that for an error."""
CLOSENESS = "closeness to genes"
_OF_GENES = {"coding": "coding sequence", "closeness": CLOSENESS}


@dataclass(frozen=True)
class Track:
    """An annotation that can be drawn under a locus."""

    label: str
    row: int
    is_nearby: bool
    """Whether that is a row of `cell_value`, and not one of the features."""


@dataclass(frozen=True)
class Reason:
    phrase: str
    """It follows "the lead SNP"."""
    move: float
    """In -log10 v, and above 0 if it is the way that the SNP went."""
    cell_type: str = ""
    """In which the phrase holds. Reasons with one phrase add up."""
    track: Track | None = None


def label_of(cell_type: str, mark: str) -> str:
    if cell_type == gene_tracks.CELL_TYPE or (not cell_type and mark in _OF_GENES):
        return _OF_GENES.get(mark, mark)
    if mark == "peak":
        return f"{cell_type} regions"
    return f"{cell_type} {mark}".strip()


def _times(move: float) -> str:
    return f"{10**move:.1f}" if move < 1 else f"{float(f'{10 ** min(move, 9):.2g}'):,.0f}"


def explained(reasons: Sequence[Reason], shift: float) -> tuple[str, list[Track]]:
    """The sentence for a SNP whose -log10 v is `shift` above its -log10 p, and the annotations that it names."""
    if abs(shift) < SMALLEST_MOVE:
        return "v is about the same as p.", []
    by_phrase = defaultdict(list)
    for reason in sorted(reasons, key=lambda own: -own.move):
        by_phrase[reason.phrase].append(reason)
    totals = {phrase: sum(own.move for own in alike) for phrase, alike in by_phrase.items()}
    least = max(SMALLEST_MOVE, LEAST_SHARE * max(totals.values(), default=0))
    best = sorted((phrase for phrase in totals if totals[phrase] >= least), key=lambda own: -totals[own])
    parts, tracks = list[str](), list[Track]()
    for phrase in best[:MOST_REASONS]:
        telling = (own for own in by_phrase[phrase] if own.move >= LEAST_SHARE * by_phrase[phrase][0].move)
        cell_types = listed([own.cell_type for own in telling if own.cell_type], MOST_CELL_TYPES)
        parts.append(f"{phrase}{cell_types and ' in '}{cell_types} ({_times(totals[phrase])}-fold)")
        tracks += filter(None, [by_phrase[phrase][0].track])
    change = f"v is {_times(abs(shift))} times {'smaller' if shift > 0 else 'larger'} than p"
    if parts:
        against = sum(totals[phrase] for phrase in best[:MOST_REASONS]) - abs(shift)
        rest = f" The rest of the model takes back {_times(against)}-fold." if against >= TELLING_REST else ""
        return f"{change}, mostly because the lead SNP {listed(parts)}.{rest}", tracks
    cause = "for many small reasons" if shift > 0 else "since little marks the lead SNP out, and others took the weight"
    return f"{change}, {cause}.", []
