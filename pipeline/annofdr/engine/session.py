"""One command's work on an output folder: its stages are reused or computed, then published together."""

import contextlib
import json
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

from upath import UPath

from annofdr.engine.cluster import Where
from annofdr.engine.runner import Runner
from annofdr.engine.stage import Job, Stage, input_files, key_of
from annofdr.engine.status import StageStatus, Status, reporting
from annofdr.errors import InputError
from annofdr.io.files import File
from annofdr.store import catalogue, commit, format1, lock, paths, records
from annofdr.store.catalogue import CONTROL, REPORT, STORE, SUMMARY, Entry
from annofdr.store.run import Run
from annofdr.store.store import Writer

WORK = f"{CONTROL}/work"
_FINISHED = "entry.json"
"""Written last in a stage's work folder. Without it, the folder is the remains of an attempt."""
DIGEST_THREADS = 4


@dataclass(frozen=True)
class Outcome:
    """What a command did to its folder."""

    reused: tuple[str, ...]
    """The stages that were not computed again."""
    removed: tuple[str, ...]
    """The files that went because what they were made from has changed."""
    kept_in: UPath | None
    """Where the results that were replaced or removed now are."""

    @property
    def notes(self) -> list[str]:
        if self.kept_in is None:
            return []
        stale = f" These no longer fit, and went there too: {', '.join(self.removed)}." if self.removed else ""
        return [f"The results that were replaced are kept in {self.kept_in}.{stale}"]


class Digests:
    """Works out what each input file holds, once, while other things go on."""

    def __init__(self) -> None:
        self._known: dict[File, Future[str]] = {}

    def begin(self, files: Iterable[File]) -> None:
        pool = ThreadPoolExecutor(DIGEST_THREADS)
        self._known |= {file: pool.submit(file.digest) for file in dict.fromkeys(files) if file not in self._known}
        pool.shutdown(wait=False)

    def __call__(self, file: File) -> str:
        self.begin([file])
        return self._known[file].result()


def _is_whole(folder: UPath, name: str, entry: Entry) -> bool:
    """Whether a stage's files are still there as they were written."""
    folder.fs.invalidate_cache()
    arrays = (folder / STORE / name / variable / "zarr.json" for variable in entry.variables)
    unchanged = (paths.fingerprint(folder / file) == known for file, known in entry.files.items())
    return all(array.is_file() for array in arrays) and all(unchanged)


class Session:
    """Use `opened`."""

    def __init__(
        self, out: UPath, status: Status, connect: Callable[[], Runner], digests: Digests, overwrite: bool
    ) -> None:
        self.out = out
        self.status = status
        self.digest = digests
        self._connect = connect
        self._overwrite = overwrite
        self._staged: dict[str, Entry] = {}
        self._folders: dict[str, UPath] = {}
        """Where the staged results wait, unless they are in place."""
        self._reused: list[str] = []
        self._sweeper = ThreadPoolExecutor(1)
        """Removes gigabytes of scratch files while the next stage runs."""
        self._is_format_1 = format1.is_in(out)
        self._published = self._migrate() if self._is_format_1 else catalogue.entries_of(catalogue.root_attributes(out))
        self._unpublished = dict(self._finished_work())

    def _new_folder(self) -> UPath:
        """Never that of an earlier attempt, whose tasks may still be writing."""
        paths.make_folder(folder := self.out / WORK / uuid.uuid4().hex[:12])
        return folder

    def _migrate(self) -> dict[str, Entry]:
        folder = self._new_folder()
        entries, homes = format1.convert(self.out, folder)
        for name, own in homes.items():
            self._folders[name] = folder
            for variable, home in own.items():
                if home == str(self.out / STORE):
                    paths.clone(self.out / STORE / variable, folder / STORE / name / variable)
        if "summary" in entries:
            content = json.dumps(entries["summary"].record, indent=1).encode()
            paths.write_whole(folder / SUMMARY, content)
            entries["summary"] = replace(entries["summary"], files={SUMMARY: paths.fingerprint(folder / SUMMARY)})
        return entries

    def _finished_work(self) -> Iterator[tuple[UPath, tuple[str, Entry]]]:
        """The stages that a command finished before it was cut short. What else it left is removed."""
        for folder in list((self.out / WORK).iterdir()) if paths.exists(self.out / WORK) else ():
            if content := paths.read_if_there(folder / _FINISHED):
                name, entry = json.loads(content)
                yield folder, (name, records.from_json(Entry, entry))
            elif folder not in self._folders.values():
                paths.remove(folder)

    @property
    def current(self) -> Run:
        """The folder as it would be if the stages run so far were published."""
        return Run.at(self.out, catalogue.without_stale(self._published | self._staged), self._folders)

    def has_changed(self, names: Iterable[str]) -> bool:
        """Whether any of these stages is new, different or gone."""
        before, now = self._published, self.current.entries
        return any((name in before and before[name].key) != (name in now and now[name].key) for name in names)

    def is_intact(self, name: str) -> bool:
        """Whether a stage is published, and its files are as they were written."""
        return name in self._published and _is_whole(self.out, name, self._published[name])

    def may_reuse(self, name: str) -> bool:
        return name in self._published or any(own == name for own, _ in self._unpublished.values())

    @property
    def runner(self) -> Runner:
        return self._connect()

    def key(self, stage: Stage[Any]) -> str:
        return key_of(stage, self.current.only(stage.reads), self.digest)

    def drop(self, name: str) -> None:
        """Let a stage's results go, and with them those that were made from them."""
        if name in self._published:
            self._staged[name] = self._published[name].dropped()

    def require_free(self, files: Iterable[str]) -> None:
        """Stop if a file that annofdr did not write is in the way."""
        own = {file for entry in self._published.values() for file in entry.files}
        for file in files:
            if file not in own and not self._overwrite and paths.exists(self.out / file):
                raise InputError(f"{self.out / file} is in the way, and annofdr did not write it. Move or rename it.")

    def run[Record](self, stage: Stage[Record], donors: Sequence[Run] = ()) -> Record:
        """Compute a stage, unless this folder or one of the `donors` has its results already."""
        self.require_free(stage.files)
        name, inputs = stage.name, self.current.only(stage.reads)
        self.digest.begin(input_files(stage))  # with nothing to reuse, the stage need not wait for them
        entry = self._reuse(name, self.key(stage), donors) if donors or self.may_reuse(name) else None
        with self.status.lock:
            self.status.stages[name] = StageStatus(reused=entry is not None)
        if entry is None:
            entry = self._compute(stage, inputs)
        else:
            self._reused.append(name)
        self._staged[name] = replace(entry, reads={read: own.key for read, own in inputs.entries.items()})
        return records.from_json(stage.record, entry.record)

    def _reuse(self, name: str, key: str, donors: Sequence[Run]) -> Entry | None:
        if (entry := self._published.get(name)) and entry.key == key and _is_whole(self.out, name, entry):
            return entry
        for folder, (own, entry) in self._unpublished.items():
            if own == name and entry.key == key and _is_whole(folder, name, entry):
                self._folders[name] = folder
                return entry
        for donor in donors:
            if (entry := donor.entries.get(name)) and entry.key == key and _is_whole(donor.out, name, entry):
                folder = self._new_folder()
                for path in entry.paths(name):
                    paths.clone(donor.out / path, folder / path, share=path not in entry.files)
                # Another command may have replaced it while it was copied.
                if (now := Run.look(donor.out).entries.get(name)) and now.key == key:
                    self._folders[name] = folder
                    return entry
        return None

    def _compute(self, stage: Stage[object], inputs: Run) -> Entry:
        folder, progress = self._new_folder(), self.status.stages[stage.name]
        writer = Writer(folder / STORE / stage.name, stage.writes)

        def connect() -> Runner:
            runner = self._connect()
            runner.progress = progress
            return runner

        paths.make_folder(scratch := folder / "scratch")
        began = time.monotonic()
        try:
            record = stage.compute(Job(inputs, writer, folder, scratch, connect, self.digest))
        except BaseException:
            with contextlib.suppress(OSError):  # free a full disk; tasks that still write cannot be waited for
                paths.remove(folder)
            raise
        self._sweeper.submit(paths.remove, scratch)
        writer.finish(variables := writer.written())
        files = {file: paths.fingerprint(folder / file) for file in stage.files if paths.exists(folder / file)}
        entry = Entry(self.key(stage), {}, tuple(variables), files, records.to_json(record))
        paths.write_whole(folder / _FINISHED, json.dumps([stage.name, records.to_json(entry)]).encode())
        progress.seconds = round(time.monotonic() - began, 2)
        self._folders[stage.name] = folder
        return entry

    def _to_keep(self, touched: set[str]) -> list[str]:
        """What is replaced; and the whole earlier run, so that it still opens, if its own results are."""
        earlier = self._published
        if self._is_format_1 or ("summary" in earlier and self.has_changed(["summary"])):
            touched = touched | {STORE, *(file for entry in earlier.values() for file in entry.files)}
            touched = {path for path in touched if not path.startswith(f"{STORE}/")}
        keep = [path for path in sorted(touched) if paths.exists(self.out / path)]
        # A report that only gains a section loses nothing.
        only_grows = keep == [REPORT] and self.is_intact("report")
        return [] if only_grows else keep

    def publish(self) -> Outcome:
        """Put every stage that was run in place, and take away what they make stale."""
        self._sweeper.shutdown()
        entries = dict(self.current.entries)
        moves = {
            path: str(folder / path).removeprefix(str(self.out)).lstrip("/")
            for name, folder in self._folders.items()
            if name in entries
            for path in entries[name].paths(name)
            if paths.exists(folder / path)
        }
        listed = {path for name, entry in entries.items() for path in entry.paths(name)}
        remove = [path for name, entry in self._published.items() for path in entry.paths(name) if path not in listed]
        stale = tuple(path for path in remove if not path.startswith(STORE) and paths.exists(self.out / path))
        if self._is_format_1:
            remove += [f"{STORE}/{name}" for name in format1.flat_arrays(self.out)]
        keep = self._to_keep({*moves, *remove})
        keep_in = f"{commit.SUPERSEDED}/{time.strftime('%Y-%m-%d_%H%M%S')}_{uuid.uuid4().hex[:4]}"
        if moves or remove or entries != self._published:
            commit.commit(self.out, commit.Journal(tuple(keep), keep_in, moves, tuple(remove), entries))
        outdone = (folder for folder, (name, _) in self._unpublished.items() if name in self._staged)
        for folder in {*self._folders.values(), *outdone}:
            paths.remove(folder)
        paths.remove_if_empty(self.out / WORK)
        return Outcome(tuple(self._reused), stale, self.out / keep_in if keep else None)


@contextlib.contextmanager
def opened(
    out: UPath,
    command: str,
    where: Where,
    *,
    overwrite: bool = False,
    status: Status | None = None,
    digests: Digests | None = None,
) -> Iterator[Session]:
    """Hold a folder, and a cluster once a stage needs one. With a `status`, other processes can follow the work."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(lock.held(out, command))
        runners: list[Runner] = []
        guard = threading.Lock()
        progress = stack.enter_context(reporting(out, status, runners)) if status else Status()

        def connect() -> Runner:
            with guard:
                if not runners:
                    client = stack.enter_context(where.connect(out / CONTROL))
                    runners.append(stack.enter_context(contextlib.closing(Runner(client, progress))))
                    stack.callback(runners.clear)
            return runners[0]

        commit.recover(out, is_held=True)
        yield Session(out, progress, connect, digests or Digests(), overwrite)
