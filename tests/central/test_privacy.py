"""Every method's noise against its sensitivity: by brute force, and by seeded audits."""

import itertools
import re
from dataclasses import replace

import numpy as np
import pytest

from ldpsim import Population, central, workloads
from ldpsim.central.marginals import mwem
from ldpsim.central.noise import Gaussian, GridNoise, gaussian_multiplier
from ldpsim.central.ranges.deviation import absolute_deviations
from tests.auditing import audited_epsilon

DELTA = 1e-3
RANGES, BITS = workloads.all_ranges(6), workloads.disjunctions(3, [1, 2, 3])
ON_BITS = ("central-sdp", "central-completion", "central-polynomial")
ADAPTIVE = [name for name in central.METHODS if re.search("mwem|smooth|subtree|dawa", name)]
CASES = [
    *((name, BITS if name in ON_BITS else RANGES, DELTA) for name in central.METHODS),
    ("central-factorization", RANGES, None),
    ("central-factorization", workloads.marginals([2, 3], [1, 2]), DELTA),
    ("central-polynomial", BITS, None),
    ("central-sdp", workloads.parities(3), DELTA),
]


def holding(workload, counts):
    domain = workload.domain
    return Population(domain, domain.unflatten(np.arange(domain.size)), np.asarray(counts))


def neighbours(workload):
    """For each value, the same crowd and one more client who holds that value."""
    size = workload.domain.size
    crowd = 300 * (np.arange(size) // 2 % 2) + 10
    return [holding(workload, crowd + (np.arange(size) == value)) for value in range(size)]


def noised_statistics(mechanism, populations, monkeypatch):
    """Each population's inputs to each private step, in units of that step's noise.

    All of them are led through the outputs that the first one got.
    """
    add, select, outputs, inputs = GridNoise.add, mwem.exponential_mechanism, [], []

    def replayed(output, scaled, kind):
        inputs[-1].append((kind, scaled))
        outputs.extend([output] * (len(inputs) == 1))
        return outputs[len(inputs[-1]) - 1]

    def adding(noise, statistic, rng):
        scaled = noise.steps(statistic).ravel() / noise.width
        return replayed(add(noise, statistic, rng), scaled, 2 if isinstance(noise, Gaussian) else 1)

    def selecting(scores, sensitivity, epsilon, rng):
        chosen = select(scores, sensitivity, epsilon, rng)
        return replayed(chosen, scores * epsilon / sensitivity, np.inf)

    monkeypatch.setattr(GridNoise, "add", adding)
    monkeypatch.setattr(mwem, "exponential_mechanism", selecting)
    released = []
    for population in populations:
        inputs.append([])
        released.append(mechanism.release(population, rng=0).values)
    # Nothing reaches the answers except through those steps.
    assert np.ptp(released, axis=0).max() == 0
    return inputs


def spent(first, second):
    """The share of ε = 1 that telling two populations apart uses up."""
    return sum(
        np.linalg.norm(one - other, norm) * (gaussian_multiplier(1, DELTA) if norm == 2 else 1)
        for (norm, one), (_, other) in zip(first, second, strict=True)
    )


@pytest.mark.parametrize(
    ("method", "workload", "delta"), [case for case in CASES if case[0] != "central-dawa"], ids=str
)
def test_no_two_neighbours_cost_more_than_the_budget(method, workload, delta, monkeypatch):
    mechanism = central.design(workload, 1.0, method, delta=delta)
    inputs = noised_statistics(mechanism, neighbours(workload), monkeypatch)
    worst = max(spent(*pair) for pair in itertools.combinations(inputs, 2))
    # Completion pays for the worst sample, and MWEM for the worst sequence of queries.
    assert (0.6 if method in ("central-completion", "central-mwem") else 0.9999) < worst <= 1


def test_dawa_has_the_noise_that_its_argument_needs(monkeypatch):
    """Its noisy costs are never released, so it pays only for the winning partition."""
    rng, (starts, stops) = np.random.default_rng(0), np.triu_indices(7, 1)
    for counts, place in itertools.product(rng.integers(0, 9, (10, 6)), np.eye(6)):
        before, after = (absolute_deviations(x)(starts, stops) for x in (counts, counts + place))
        assert abs(after - before).max() <= 2
    scored = []
    add = GridNoise.add
    monkeypatch.setattr(
        GridNoise, "add", lambda noise, *given: scored.append(noise) or add(noise, *given)
    )
    mechanism = central.compose(RANGES, 1.0, central.Smoothing(error="absolute"))
    mechanism.release(neighbours(RANGES)[0], rng=0)
    assert 0.9999 < 8 / scored[0].scale + 2 / scored[-1].scale <= 1


@pytest.mark.parametrize(
    ("method", "workload", "delta"), [case for case in CASES if case[0] not in ADAPTIVE], ids=str
)
def test_an_audit_passes_each_method_and_catches_too_little_noise(
    method, workload, delta, monkeypatch
):
    mechanism, calls = central.design(workload, 1.0, method, delta=delta), []
    with monkeypatch.context() as patch:
        patch.setattr(GridNoise, "add", lambda noise, sums, _: calls.append((noise, sums)) or sums)
        for population in neighbours(workload):
            mechanism.release(population, rng=0)
    (noise, *_), statistics = zip(*calls, strict=True)
    norm = 2 if mechanism.delta else 1
    pair = max(
        itertools.combinations(statistics, 2), key=lambda p: np.linalg.norm(p[0] - p[1], norm)
    )

    def audit(noise):
        def run(statistic, runs, rng):
            return noise.add(np.tile(statistic, (runs, 1)), rng)

        def likelihood_ratio(outputs):
            return (abs(outputs - pair[0]) ** norm - abs(outputs - pair[1]) ** norm).sum(axis=1)

        return audited_epsilon(run, *pair, runs=6000, delta=mechanism.delta, score=likelihood_ratio)

    assert audit(noise) <= 1 < audit(replace(noise, width=noise.width // 5))


@pytest.mark.parametrize("method", ADAPTIVE)
def test_an_audit_of_a_whole_adaptive_method(method):
    """The runs are few, so the fault has to be gross."""
    workload = workloads.histogram(2)
    pair = holding(workload, [40, 10]), holding(workload, [39, 11])

    def audit(epsilon):
        options = {"rounds": 1, "replays": 0} if method == "central-mwem" else {}
        mechanism = central.design(workload, epsilon, method, **options)

        def run(data, runs, rng):
            return [mechanism.release(data, rng).values[0] for _ in range(runs)]

        return audited_epsilon(run, *pair, runs=200)

    assert audit(1) <= 1 < audit(25)


@pytest.mark.parametrize("error", ["squared", "absolute"])
def test_an_audit_catches_a_partition_that_spends_more_than_its_share(error):
    smoothing = central.Smoothing("any", error)

    def audit(spends):
        def run(counts, runs, rng):
            return [len(smoothing.edges(np.array(counts), spends, 50, rng)) for _ in range(runs)]

        return audited_epsilon(run, [5.0, 5.0], [4.0, 6.0], runs=600)

    assert audit(0.25) <= 0.25 < audit(25)


def test_a_large_constant_in_a_query_does_not_reach_the_sums():
    workload = workloads.from_matrix([[1e15, 1e15 + 1], [0.1, 0.1]])
    curator = central.design(workload, 1.0, "laplace").curator
    assert curator.statistic(holding(workload, [1000, 3])).tolist() == [3, 0]
