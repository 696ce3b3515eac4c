"""Prefixes over 2²⁰ values."""

import numpy as np
import pytest

import ldpsim
from ldpsim import workloads
from tests.benchmarks.timing import cpu_seconds

VALUES, CLIENTS = 1 << 20, 10**7


@pytest.mark.parametrize("objective", ["max", "total"])
@pytest.mark.parametrize("epsilon", [0.5, 1.0, 2.0, 4.0])
def test_auto_is_at_least_as_accurate_as_the_trees(epsilon, objective):
    workload, each = workloads.prefix(VALUES), VALUES if objective == "total" else 1
    auto = ldpsim.design(workload, epsilon, objective=objective)
    risks = {
        method: ldpsim.design(workload, epsilon, method, objective).risk
        for method in ("hierarchical", "haar", "fourier")
    }
    figures = ", ".join(f"{method} {risk / each:.4g}" for method, risk in risks.items())
    print(
        f"\nε = {epsilon:g}, {objective}, for each prefix: {figures}; auto takes {auto.method}; "
        f"bound {auto.lower_bound / each:.4g}"
    )
    assert auto.risk <= min(risks.values())


@pytest.mark.parametrize("epsilon", [1.0, 4.0])
def test_ten_million_clients_take_under_ten_seconds(epsilon):
    values = np.random.default_rng(0).lognormal(11, 1, CLIENTS).clip(max=VALUES - 1).astype(int)

    def work():
        protocol = ldpsim.design(workloads.prefix(VALUES), epsilon)
        estimate = protocol.aggregator.estimate(protocol.randomizer.randomize(values, rng=1))
        return protocol, estimate, estimate.stderr

    seconds, (protocol, estimate, stderr) = cpu_seconds(work)
    errors = estimate.values - np.cumsum(np.bincount(values, minlength=VALUES)) / CLIENTS
    print(
        f"\nε = {epsilon:g}, {protocol.method}: {seconds:.1f} s from design to standard errors; "
        f"RMSE {np.sqrt(np.mean(errors**2)):.2g}, stated {np.sqrt(np.mean(stderr**2)):.2g}"
    )
    assert seconds < 10
    # A million errors pass 8 standard errors with probability 10⁻⁹.
    assert (abs(errors) <= 8 * stderr + 1e-9).all()
