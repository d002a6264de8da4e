"""Builds Dask graphs with readable task names, runs them, and counts their progress."""

import operator
import re
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass
from typing import Any

from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import List, Task, TaskRef
from dask.typing import Key
from distributed import Client, Future, KilledWorker, as_completed

from annofdr.engine import dashboard
from annofdr.engine.status import Cancelled, StageStatus, Status
from annofdr.errors import ClusterError

FAN_IN = 16
"""How many results one task merges, so that none holds those of every partition."""


@dataclass(frozen=True)
class _Counted:
    stage: StageStatus
    on_done: Callable[[], None] | None


class Runner:
    def __init__(self, client: Client, status: Status | None = None) -> None:
        self.client = client
        self.status = status or Status()
        self.progress = StageStatus()
        """Counts the tasks that are added from now on."""
        self._token = uuid.uuid4().hex[:8]
        self._count = 0
        self._graphs: dict[int, dict[Key, Task]] = defaultdict(dict)
        self._counted: dict[str, _Counted] = {}
        self._running: dict[str, Future] = {}
        self._finishing = as_completed(loop=client.loop)
        self._kept: dict[str, Future | None] = {}
        self.status.dashboard = dashboard.address(client)
        self.status.on_stop.append(self._withdraw)

    @property
    def n_workers(self) -> int:
        """Processes, now or soon."""
        return max(len(self.client.nthreads()), len(getattr(self.client.cluster, "worker_spec", ())), 1)

    def task(
        self,
        name: str,
        label: object,
        function: Callable[..., Any],
        *args: Any,
        on_done: Callable[[], None] | None = None,
        priority: int = 0,
    ) -> TaskRef:
        """Add a task. An argument may be another task, or a list of them.

        A task with a priority, higher or lower than the usual 0, is for a later stage: `compute` waits for it
        only when it is wanted.
        """
        self._count += 1
        # The dashboard groups tasks by the word before the first hyphen.
        key = "-".join([re.sub(r"\W+", "_", name), re.sub(r"\W+", "_", str(label)), f"{self._count}.{self._token}"])
        args = tuple(List(*a) if isinstance(a, list) and a and isinstance(a[0], TaskRef) else a for a in args)
        self._graphs[priority][key] = Task(key, function, *args)
        self._counted[key] = counted = _Counted(StageStatus() if priority else self.progress, on_done)
        counted.stage.total += 1
        return TaskRef(key)

    def pick(self, task: TaskRef, item: object) -> TaskRef:
        """One item of a task's result, so that the rest need not travel with it."""
        return self.task("pick", str(task.key).partition("-")[0], operator.getitem, task, item)

    def merge(
        self, name: str, function: Callable[[list[Any]], Any], tasks: list[TaskRef], fan_in: int = FAN_IN
    ) -> TaskRef:
        """Combine many results, a few at a time. `function` must be able to take its own results."""
        while len(tasks) > 1:
            groups = [tasks[at : at + fan_in] for at in range(0, len(tasks), fan_in)]
            tasks = [self.task(name, number, function, own) if own[1:] else own[0] for number, own in enumerate(groups)]
        return tasks[0]

    def keep(self, *tasks: TaskRef) -> None:
        """Hold these results on the cluster, for graphs that follow."""
        for task in tasks:
            self._kept.setdefault(str(task.key), self._running.get(str(task.key)))

    def release(self, *tasks: TaskRef) -> None:
        for task in tasks:
            self._kept.pop(str(task.key), None)

    def start(self) -> None:
        """Submit the tasks added so far."""
        for priority in sorted(self._graphs, reverse=True):
            graph = self._graphs.pop(priority)
            # Dask would name a plain dict by a hash of every task's arguments, while the workers wait.
            layered = HighLevelGraph.from_collections(self._token, graph)
            futures = self.client.get(layered, list(graph), sync=False, priority=priority)
            self._running |= zip(map(str, graph), futures, strict=True)
            self._finishing.update(futures)
            self._kept |= {key: self._running[key] for key in map(str, graph) if key in self._kept}

    def compute(self, wanted: Sequence[TaskRef] = ()) -> list[Any]:
        """Run every task of this stage that has been added, and fetch the results of some."""
        borrowed = {str(task.key) for task in wanted} - self._kept.keys()
        began = time.monotonic() - self.progress.seconds
        self.keep(*wanted)
        self.start()
        self._stop_if_asked()
        later = [t for t in wanted if t.key in self._counted and self._counted[str(t.key)].stage is not self.progress]
        while self.progress.done < self.progress.total or any(task.key in self._running for task in later):
            self._finish(next(self._finishing))
            self.progress.seconds = round(time.monotonic() - began, 2)
        results: list[Any] = self.client.gather([self._kept[str(task.key)] for task in wanted], direct=False)
        self._kept = {key: future for key, future in self._kept.items() if key not in borrowed}
        return results

    def _stop_if_asked(self) -> None:
        if self.status.is_stopping:
            raise Cancelled("The run was cancelled. Start it again to resume.")

    def _finish(self, future: Future) -> None:
        self._stop_if_asked()
        self._running.pop(str(future.key), None)  # dropping it lets the cluster free the result
        if future.status != "finished":
            try:
                future.result()
            except KilledWorker as error:
                raise ClusterError(
                    f"Workers died again and again while running {error.task}, most likely for lack of memory. "
                    "Give them more, or lower --chunk-size, and start the run again to resume."
                ) from None
            except CancelledError:
                raise ClusterError("The Dask scheduler was lost. Start the run again to resume.") from None
        counted = self._counted.pop(str(future.key))
        with self.status.lock:
            counted.stage.done += 1
            if counted.on_done:
                counted.on_done()

    def _withdraw(self) -> None:
        if (running := list(self._running.values())) and self.client.status == "running":
            self.client.cancel(running)

    def close(self) -> None:
        """Withdraw whatever is still on the cluster."""
        self.status.on_stop.remove(self._withdraw)
        self._withdraw()
        self._finishing.clear()
        self._running.clear()
        self._kept.clear()
