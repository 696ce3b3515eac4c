"""Simulation at scale, and the time to start."""

import subprocess
import sys
import time
import tracemalloc

import pytest

import ldpsim
from ldpsim import populations, workloads
from tests.benchmarks.timing import cpu_seconds


def setting(method, size=128):
    protocol = ldpsim.design(workloads.prefix(size), 1.0, method)
    population = populations.zipf(protocol.workload.domain["x"])

    def trial(clients, mode="auto"):
        return ldpsim.simulate(protocol, population.draw(clients, rng=0), 1, mode)

    trial(10)
    return trial


def peak_bytes(work):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


@pytest.mark.parametrize("method", ["channel", "gamma2", "grr", "oue", "subset", "olh", "fourier"])
def test_a_billion_clients_take_the_time_of_a_million(method):
    trial = setting(method)
    # Without this, a million clients go one by one, which for a table is quicker still.
    mode = "tally" if method == "channel" else "auto"
    million, billion = (cpu_seconds(lambda n=n: trial(n, mode), 7)[0] for n in (1e6, 1e9))
    print(f"\n{method}: 1e6 in {1e3 * million:.2f} ms, 1e9 in {1e3 * billion:.2f} ms", end=" ")
    assert billion < 1.5 * million + 1e-3


@pytest.mark.parametrize(("method", "usual"), [("channel", 1e7), ("oue", 1e7), ("gamma2", 1e5)])
def test_one_by_one_grows_at_most_linearly_and_stays_small(method, usual):
    trial = setting(method)
    seconds = [cpu_seconds(lambda n=n: trial(n, "clients"))[0] for n in (usual, 10 * usual)]
    peak = peak_bytes(lambda: trial(10 * usual, "clients"))
    ratio = seconds[1] / seconds[0]
    print(f"\n{method}: {10 * usual:.0e} in {seconds[1]:.2f} s ({ratio:.1f}×), {peak / 1e6:.0f} MB")
    assert ratio < 12
    assert peak < 1e9 / 2


@pytest.mark.parametrize("arguments", ["-c|import ldpsim", "-m|ldpsim|--help"])
def test_starting_is_quick(arguments):
    def seconds(arguments):
        start = time.perf_counter()
        subprocess.run([sys.executable, *arguments.split("|")], check=True, capture_output=True)
        return time.perf_counter() - start

    ours, numpy = (min(seconds(each) for _ in range(7)) for each in (arguments, "-c|import numpy"))
    print(f"\n{arguments}: {1e3 * ours:.0f} ms, {ours / numpy:.2f}× the import of numpy", end=" ")
    assert ours <= 4 * numpy
