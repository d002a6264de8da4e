"""A Dask cluster whose workers are jobs in a queue."""

import shlex
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from distributed import Security
from upath import UPath

from annofdr.config import LOOPBACK, Cluster
from annofdr.engine import queues, tls
from annofdr.errors import ClusterError, InputError
from annofdr.io.files import is_local

DEFAULT_JOBS = 4
ORPHAN_SECONDS = 120
"""A worker that finds no scheduler for this long ends its job."""
WATCH_SECONDS = 5
HOPELESS_SECONDS = 25
"""Dask replaces a job that it has lost within 15 seconds."""


def _options(settings: Cluster, control: UPath) -> dict[str, Any]:
    flags = ["--dashboard-address", f"{LOOPBACK}:0", *(["--host", shlex.quote(settings.host)] if settings.host else [])]
    flags += ["--preload", tls.__name__, "--preload-nanny", tls.__name__]
    own = {"worker_extra_args": flags, "death_timeout": ORPHAN_SECONDS}
    return queues.job_options(settings, control, "annofdr-worker") | own


def sample_script(settings: Cluster, control: UPath) -> str:
    job = queues.cluster_class(settings.kind).job_cls("tls://SCHEDULER", "NAME", **_options(settings, control))
    return str(job.job_script())


@contextmanager
def _watched(cluster: Any, kind: str, logs: str | None) -> Iterator[None]:
    """End the cluster if all its jobs leave the queue without a worker joining. Dask would wait for ever."""
    done, stranded = threading.Event(), threading.Event()

    def watch() -> None:
        suspects: list[str] = []
        since = time.monotonic()
        while not done.wait(WATCH_SECONDS):
            jobs = [] if cluster.scheduler.workers else [job.job_id for job in list(cluster.workers.values())]
            if not jobs or jobs != suspects:
                suspects, since = jobs, time.monotonic()
            elif time.monotonic() - since >= HOPELESS_SECONDS:
                if queues.have_ended(kind, jobs):
                    stranded.set()
                    cluster.close()
                    return
                since = time.monotonic()

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    except Exception:
        if stranded.is_set():
            raise ClusterError(
                f"The worker jobs ended without joining the run. Their logs, in {logs or 'the current folder'}, say "
                "why. Check cluster.prologue and cluster.interface, and start the run again to resume."
            ) from None
        raise
    finally:
        done.set()


@contextmanager
def queue_cluster(settings: Cluster, control: UPath) -> Iterator[Any]:
    """Worker jobs, which leave the queue when the block ends."""
    # Dask hides the queue's reason for rejecting a job, so try the directives on an empty one.
    queues.dequeue(settings.kind, queues.enqueue(settings.kind, queues.new_job(settings, control, "annofdr-probe"), []))
    parent = Path(control.path) if is_local(control) else Path.home()
    parent.mkdir(parents=True, exist_ok=True)
    if settings.tls and not queues.PLAIN_PATH.fullmatch(str(parent)):
        raise InputError(f"Job scripts cannot name {parent}. Choose an output folder without spaces or odd characters.")
    tls.keep_failures_apart()
    options = _options(settings, control)
    scheduler = {"dashboard_address": f"{LOOPBACK}:0"} | ({"host": settings.host} if settings.host else {})
    with (
        # The run's keys lie in a folder that its owner alone can read, on the file system that the jobs share.
        tempfile.TemporaryDirectory(prefix=".annofdr-keys-", dir=parent) as keys,
        queues.cluster_class(settings.kind)(
            **options,
            shared_temp_directory=keys,
            interface=settings.interface,
            security=Security.temporary() if settings.tls else None,
            scheduler_options=scheduler,
        ) as cluster,
        _watched(cluster, settings.kind, options["log_directory"]),
    ):
        # A fixed size adapts too, since that is what replaces lost jobs.
        fewest = settings.workers or (1 if settings.max_workers else DEFAULT_JOBS)
        cluster.adapt(minimum_jobs=fewest, maximum_jobs=settings.max_workers or fewest, wait_count=10)
        yield cluster
