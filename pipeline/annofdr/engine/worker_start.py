"""What Dask runs first in each worker process of a local cluster."""

import signal
import threading
import time

import psutil
from distributed import Worker

from annofdr.engine import process

TIGHT_SHARE = 0.55
"""Of a worker's memory limit. Dask counts freed memory that the process keeps: it spills at 0.7, and pauses at 0.8."""
WATCH_SECONDS = 0.1
"""As often as Dask looks."""


def _stay_under(n_bytes: float) -> None:
    own = psutil.Process()
    while True:
        time.sleep(WATCH_SECONDS)
        if own.memory_info().rss > n_bytes:
            process.hand_back_freed_memory()


def dask_setup(worker: Worker) -> None:
    # Ctrl-C reaches every process of the terminal. The driver stops the workers in good order.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    process.tune()
    if limit := worker.memory_manager.memory_limit:
        threading.Thread(target=_stay_under, args=(TIGHT_SHARE * limit,), daemon=True).start()
