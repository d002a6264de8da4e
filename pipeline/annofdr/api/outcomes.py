"""What the commands that follow a run give back, and how they reach the run."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import polars as pl
from distributed import Client
from upath import UPath

from annofdr.config import Cluster
from annofdr.engine import session as sessions
from annofdr.engine.cluster import Where
from annofdr.engine.session import Outcome, Session
from annofdr.errors import InputError
from annofdr.io.files import locate
from annofdr.store import paths
from annofdr.store.catalogue import CONTROL, STORE

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Result:
    """What a command found. Printing it gives the command line's summary.

    Attributes
    ----------
    lines
        The findings, in words.
    files
        The files that hold them.
    notes
        What you should know: about the inputs, and about earlier results that were replaced.
    """

    lines: tuple[str, ...] = ()
    files: tuple[UPath, ...] = ()
    notes: tuple[str, ...] = ()
    _tables: Mapping[str, pl.DataFrame] = field(default_factory=dict, repr=False)

    @property
    def tables(self) -> "dict[str, pd.DataFrame]":
        """Its tables by name, with p-values as -log10 where they can be smaller than a float."""
        return {name: table.to_pandas() for name, table in self._tables.items()}

    def __str__(self) -> str:
        return "\n".join([*self.lines, *(f"Wrote {file}" for file in self.files), *(f"Note: {n}" for n in self.notes)])


def where(client: Client | None, scheduler: str | None, workers: int | None) -> Where:
    if workers is not None and workers < 1:
        raise InputError(f"workers must be 1 or more, not {workers}.")
    return Where(client, scheduler, Cluster(workers=workers))


def require_probability(name: str, value: float) -> None:
    if not 0 < value < 1:
        raise InputError(f"{name} must lie between 0 and 1, but is {value}. Write 5% as 0.05.")


def run_folder(folder: object) -> UPath:
    """Stops, before anything is written there, if it cannot hold a run."""
    out = locate(folder)
    out = out.parent if out.name == STORE else out
    if not (paths.exists(out / STORE) or paths.exists(out / CONTROL)):
        raise InputError(f"{out} holds no finished run. Give the --out folder of 'annofdr run'.")
    return out


@contextlib.contextmanager
def following(folder: object, command: str, tasks: Where | None = None, overwrite: bool = False) -> Iterator[Session]:
    """Hold the folder of a finished run."""
    with sessions.opened(run_folder(folder), command, tasks or Where(), overwrite=overwrite) as session:
        session.current.finished()
        yield session


def reuse_notes(outcome: Outcome, stages: Iterable[str]) -> list[str]:
    reused = [name for name in stages if name in outcome.reused]
    return [f"Reused, since nothing that they depend on has changed: {', '.join(reused)}."] if reused else []


def published(
    session: Session,
    stages: Iterable[str],
    lines: Iterable[str] = (),
    notes: Iterable[str] = (),
    tables: Mapping[str, pl.DataFrame] | None = None,
) -> Result:
    """Publish a session, and describe what some of its stages wrote."""
    names, entries = list(stages), session.current.entries
    files = tuple(session.out / file for name in names for file in entries[name].files)
    outcome = session.publish()
    return Result(tuple(lines), files, (*notes, *reuse_notes(outcome, names), *outcome.notes), tables or {})
