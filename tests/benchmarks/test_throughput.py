"""Clients per CPU-second, from value to estimate, against pure-ldp and multi-freq-ldpy."""

from functools import cache, partial

import numpy as np
import pytest
from multi_freq_ldpy.pure_frequency_oracles import GRR, LH, SS, UE
from pure_ldp import frequency_oracles as pure

import ldpsim
from ldpsim import workloads
from tests.benchmarks.timing import cpu_seconds

METHODS = ["grr", "oue", "olh", "hadamard", "subset"]
SETTINGS = [(64, 1.0), (1024, 1.0), (10, 0.5), (300, 3.0)]
SECONDS = 0.2

# Recording a warning for each client would slow a peer down.
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


def ours(protocol, rng, values):
    return protocol.aggregator.estimate(protocol.randomizer.randomize(values, rng)).values


def pure_ldp(method, size, epsilon, values):
    settings = {"epsilon": epsilon, "d": size, "index_mapper": lambda value: value}
    if method == "hadamard":
        server = pure.HadamardResponseServer(**settings)
        client = pure.HadamardResponseClient(hash_funcs=server.get_hash_funcs(), **settings)
    else:
        halves, options = {
            "grr": ((pure.DEClient, pure.DEServer), {}),
            "oue": ((pure.UEClient, pure.UEServer), {"use_oue": True}),
            "olh": ((pure.LHClient, pure.LHServer), {"use_olh": True}),
        }[method]
        client, server = (half(**settings, **options) for half in halves)
    for value in values:
        server.aggregate(client.privatise(value))
    return server.estimate_all(range(size), suppress_warnings=True) / len(values)


def multi_freq_ldpy(method, size, epsilon, values):
    # Every argument is given, since numba is slow to fill in a default.
    if method == "grr":
        reports = [GRR.GRR_Client(value, size, epsilon) for value in values]
        return GRR.GRR_Aggregator_MI(reports, size, epsilon)
    if method == "oue":
        reports = [UE.UE_Client(value, size, epsilon, True) for value in values]
        return UE.UE_Aggregator_MI(reports, epsilon, True)
    if method == "olh":
        reports = [LH.LH_Client(value, size, epsilon, True) for value in values]
        return LH.LH_Aggregator_MI(reports, size, epsilon, True)
    reports = [SS.SS_Client(value, size, epsilon) for value in values]
    return SS.SS_Aggregator_MI(reports, size, epsilon)


PEERS = {
    "pure-ldp": (pure_ldp, {"grr", "oue", "olh", "hadamard"}),
    "multi-freq-ldpy": (multi_freq_ldpy, {"grr", "oue", "olh", "subset"}),
}


def rate(run, size, form=np.asarray):
    """Clients a second, on enough clients to outweigh the set-up, and after a warm-up."""
    clients, seconds = 25, 0.0
    run(form(np.arange(clients) % size))
    while seconds < SECONDS / 4:
        clients *= 4
        work = partial(run, form(np.random.default_rng(0).integers(size, size=clients)))
        seconds, _ = cpu_seconds(work)
    return clients / min(seconds, cpu_seconds(work, repeats=2)[0])


@cache
def faster_peer(method, size, epsilon):
    """The peers get Python integers, on which they are fastest."""
    return max(
        (rate(partial(run, method, size, epsilon), size, np.ndarray.tolist), name)
        for name, (run, methods) in PEERS.items()
        if method in methods
    )


def compare(protocol, peer, name):
    size = protocol.workload.domain.size
    seeded, secure = (rate(partial(ours, protocol, rng), size) for rng in (1, None))
    print(
        f"\n{protocol.method:>8} k={size:<5} ε={protocol.epsilon:<4g}{name:>16} {peer:>10,.0f}/s   "
        f"seeded {seeded:>12,.0f}/s {seeded / peer:>6,.0f}×   "
        f"secure {secure:>12,.0f}/s {secure / peer:>6,.0f}×",
        end="",
    )
    return seeded / peer


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("size", "epsilon"), SETTINGS)
def test_ten_times_the_faster_peer(method, size, epsilon):
    protocol = ldpsim.design(workloads.histogram(size), epsilon, method, "total")
    assert compare(protocol, *faster_peer(method, size, epsilon)) >= 10


def test_a_table_channel_is_25_times_the_fastest_mechanism_of_any_peer():
    fastest = max(faster_peer(method, size, 1.0) for method in METHODS for size in (64, 1024))
    assert compare(ldpsim.design(workloads.prefix(128), 1.0, "channel"), *fastest) >= 25
