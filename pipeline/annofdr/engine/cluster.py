"""Starting a Dask cluster, or joining one."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from typing import Any, cast

import dask
from dask.system import CPU_COUNT
from distributed import Client, Nanny, Scheduler, Security, SpecCluster, Worker
from distributed.system import MEMORY_LIMIT
from threadpoolctl import threadpool_limits
from upath import UPath

from annofdr.config import LOOPBACK, Cluster
from annofdr.engine import dashboard, tls
from annofdr.engine.runner import Runner
from annofdr.engine.worker_jobs import queue_cluster
from annofdr.errors import ClusterError, without_secrets
from annofdr.io.files import locate
from annofdr.store.catalogue import CONTROL

MOST_THREADS = 16
"""Tasks hold the GIL now and then, so more threads would cost memory and gain little."""
_DASK_SETTINGS = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "200ms",
    "distributed.admin.large-graph-warning-threshold": "1GB",  # the empirical estimator's tables are in the graph
    "distributed.comm.timeouts.connect": "30s",
    # Dask's own value hands every freed array back to the system, which makes tasks a quarter slower.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
    "distributed.scheduler.work-stealing-interval": "100ms",
}
_LOCAL_SETTINGS = {"distributed.deploy.lost-worker-timeout": "365 days"}
"""A nanny restarts its own worker. Dask would close one that is slow to do so, and then wait for workers for ever."""


def local_cluster(settings: Cluster) -> SpecCluster:
    """Threads of this process or, if `workers` is given, processes. All of it listens on loopback."""
    # Others on this machine can reach loopback.
    security = Security.temporary() if settings.workers and settings.tls else Security()
    web: dict[str, Any] = {"dashboard": False, "dashboard_address": f"{LOOPBACK}:0"}
    options = dict(web)
    if settings.workers is None:
        # The heavy loops release the GIL, so threads lose little, and they start in no time.
        network: dict[str, Any] = {"protocol": "inproc://"}
        options |= {"nthreads": settings.cores or min(CPU_COUNT, MOST_THREADS), "memory_limit": 0}
    else:
        tls.keep_failures_apart()
        network = {"protocol": "tls://" if settings.tls else "tcp://", "host": LOOPBACK, "security": security}
        cores = settings.cores or max(CPU_COUNT // settings.workers, 1)
        options |= {
            "nthreads": cores,
            "env": {"POLARS_MAX_THREADS": cores},
            "memory_limit": settings.memory or MEMORY_LIMIT // settings.workers,
            "silence_logs": logging.CRITICAL,
            "preload": ["annofdr.engine.worker_start", tls.__name__],
        }
    worker = {"cls": Nanny if settings.workers else Worker, "options": network | options}
    cluster = SpecCluster(
        scheduler={"cls": Scheduler, "options": network | web | {"port": 0}},
        workers=dict.fromkeys(range(settings.workers or 1), worker),
        worker=worker,
        security=security,
    )
    dashboard.load_on_first_visit(cast("Scheduler", cluster.scheduler))
    return cluster


@contextmanager
def _quiet_dask() -> Iterator[None]:
    """Errors reach the caller as exceptions. Dask's own switch misses a program that has set up logging."""
    logger = logging.getLogger("distributed")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(level)


@dataclass(frozen=True)
class Where:
    """Where a command's tasks run: on the caller's client, on an existing scheduler, or on a new cluster."""

    client: Client | None = None
    scheduler: str | None = None
    cluster: Cluster = field(default_factory=Cluster)

    @contextmanager
    def connect(self, control: UPath | None = None) -> Iterator[Client]:
        """A new cluster ends with the block. A queue's logs go in `control`."""
        if self.client:
            yield self.client
            return
        with ExitStack() as stack:
            stack.enter_context(dask.config.set(_DASK_SETTINGS))
            stack.enter_context(threadpool_limits(1, "blas"))
            yield stack.enter_context(closing(self._new_client(stack, control or locate(CONTROL))))

    def _new_client(self, stack: ExitStack, control: UPath) -> Client:
        if self.scheduler:
            tls.keep_failures_apart()
            try:
                return Client(self.scheduler, set_as_default=False, timeout=20)
            except (OSError, ValueError) as error:
                raise ClusterError(without_secrets(f"No Dask scheduler answers at {self.scheduler}: {error}")) from None
        stack.enter_context(_quiet_dask())
        if is_local := self.cluster.kind == "local":
            stack.enter_context(dask.config.set(_LOCAL_SETTINGS))
        cluster = local_cluster(self.cluster) if is_local else queue_cluster(self.cluster, control)
        return Client(stack.enter_context(cluster), set_as_default=False)


@contextmanager
def temporary_runner(scheduler: str | None = None, workers: int | None = None) -> Iterator[Runner]:
    """For graphs that write to no folder, such as the calibration study in a notebook."""
    with Where(None, scheduler, Cluster(workers=workers)).connect() as client, closing(Runner(client)) as runner:
        yield runner
