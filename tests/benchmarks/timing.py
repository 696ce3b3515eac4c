"""Timing for the benchmarks. CPU time on one BLAS thread keeps ratios steady on a busy machine."""

import time

from threadpoolctl import threadpool_limits


def cpu_seconds(work, repeats=1):
    """The least CPU time of `repeats` calls of `work`, and its last result."""
    best = float("inf")
    with threadpool_limits(1):
        for _ in range(repeats):
            start = time.process_time()
            result = work()
            best = min(best, time.process_time() - start)
    return best, result
