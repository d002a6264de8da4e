"""What a stage declares. Reuse, staleness, locking and publishing all follow from that."""

import dataclasses
import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from enum import Enum

import polars as pl
from pydantic import BaseModel
from upath import UPath

from annofdr import __version__
from annofdr.engine.runner import Runner
from annofdr.io.export import tsv
from annofdr.io.files import File
from annofdr.store import paths
from annofdr.store.records import Json
from annofdr.store.run import Run
from annofdr.store.schema import Variable
from annofdr.store.store import Store, Writer


@dataclass(frozen=True)
class Job:
    """What a stage works with."""

    run: Run
    """Only the stages that it declared."""
    writer: Writer
    folder: UPath
    """Its files go here, as they will lie in the output folder."""
    scratch: UPath
    """Every worker can reach it. It is removed when the stage ends."""
    connect: Callable[[], Runner]
    digest: Callable[[File], str]

    @property
    def store(self) -> Store:
        return self.run.store

    @property
    def runner(self) -> Runner:
        """The cluster starts when a stage first asks for it."""
        return self.connect()

    def save(self, name: str, content: bytes) -> None:
        paths.write_whole(self.folder / name, content)

    def save_table(self, name: str, table: pl.DataFrame) -> None:
        self.save(name, tsv.to_bytes(table, gzip=name.endswith(".gz")))


class Stage[Record](ABC):
    """A frozen dataclass whose fields are its parameters. A field with `compare=False` does not shape its results."""

    @property
    @abstractmethod
    def name(self) -> str:
        """Also that of its group in the store."""

    @property
    @abstractmethod
    def record(self) -> type[Record]:
        """The type that `compute` returns."""

    @property
    def reads(self) -> tuple[str, ...]:
        """The stages whose records and variables it uses."""
        return ()

    @property
    def writes(self) -> Mapping[str, Variable]:
        """The variables that it may write."""
        return {}

    @property
    def files(self) -> tuple[str, ...]:
        """The files that it may write, within the output folder."""
        return ()

    def sees(self, run: Run) -> object:
        """What its results depend on in the stages that it reads: by default, all of each."""
        return [entry.key for entry in run.entries.values()]

    @abstractmethod
    def compute(self, job: Job) -> Record:
        """Write the variables and the files."""


def _parts(value: object) -> Json:
    """A parameter as JSON's containers, or None if it holds no others."""
    if dataclasses.is_dataclass(value) and not isinstance(value, File):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.compare}
    if isinstance(value, BaseModel):
        return value.model_dump()
    if isinstance(value, Mapping):
        return {str(key): item for key, item in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(value)
    return list(value) if isinstance(value, list | tuple) else None


def input_files(value: object) -> Iterator[File]:
    """Every file among a stage's parameters."""
    if isinstance(value, File):
        yield value
    parts = _parts(value) or []
    for part in parts.values() if isinstance(parts, dict) else parts:
        yield from input_files(part)


def key_of(stage: Stage[object], run: Run, digest: Callable[[File], str]) -> str:
    """Identifies a stage's results. A file counts by its name and its content, not by where it lies."""

    def spell(value: object) -> Json:
        if isinstance(value, File):
            return [value.name, digest(value)]
        if isinstance(value, Enum):
            return value.value
        if (parts := _parts(value)) is None:
            raise TypeError(f"A {type(value).__name__} cannot be a stage's parameter.")
        return parts

    described = json.dumps([__version__, type(stage).__name__, stage, stage.sees(run)], default=spell)
    return hashlib.sha256(described.encode()).hexdigest()[:32]
