"""Measurement."""

import contextlib
import subprocess
import sys
import time

import psutil

ANNOFDR = [sys.executable, "-m", "annofdr"]


def measure(*command):
    """Seconds, and peak GiB of the process and its children."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    while True:
        with contextlib.suppress(psutil.Error):
            peak = max(peak, sum(member.memory_info().rss for member in (process, *process.children(recursive=True))))
        with contextlib.suppress(subprocess.TimeoutExpired):
            errors = process.communicate(timeout=0.1)[1]
            break
    if process.returncode:
        sys.exit(errors)
    return time.perf_counter() - start, peak / 2**30


def best_of(times, function):
    seconds = []
    for _ in range(times):
        start = time.perf_counter()
        function()
        seconds.append(time.perf_counter() - start)
    return min(seconds)
