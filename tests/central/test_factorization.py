import itertools

import numpy as np
import pytest

from ldpsim import Population, central, norms, workloads
from ldpsim.central import factorization
from ldpsim.central.marginals.fourier import fourier
from ldpsim.central.mechanism import Request
from ldpsim.central.noise import gaussian_multiplier
from ldpsim.central.ranges.optimised import descend, starting_rows

Z = gaussian_multiplier(1, 1e-6)


def reached(curator, objective):
    variances = curator.gains * curator.noise(1).variance * curator.workload.weights**2 / Z**2
    return (variances.max() if objective == "max" else variances.mean()) ** 0.5


def optimum(workload, objective):
    """The same problem as an SDP in the strategy's Gram matrix."""
    import cvxpy as cp

    matrix = workload.matrix * workload.weights[:, None]
    rows = matrix[:, 1:] - matrix[:, :1]
    m, n = rows.shape
    both = cp.Variable((m + n, m + n), PSD=True)
    gram, errors = both[m:, m:], cp.diag(both)[:m]
    apart = [
        gram[i, i] + gram[j, j] - 2 * gram[i, j] <= 1
        for i, j in itertools.combinations(range(n), 2)
    ]
    goal = cp.max(errors) if objective == "max" else cp.sum(errors) / m
    rules = [both[:m, m:] == rows, cp.diag(gram) <= 1, *apart]
    return cp.Problem(cp.Minimize(goal), rules).solve(solver="CLARABEL") ** 0.5


@pytest.mark.parametrize("objective", ["max", "total"])
@pytest.mark.parametrize(
    "workload",
    [
        workloads.prefix(9),
        workloads.from_matrix(np.random.default_rng(0).random((4, 8))),
        workloads.stack([workloads.histogram(6), workloads.prefix(6)], [3, 1]),
    ],
    ids=repr,
)
def test_the_gaussian_factorization_is_optimal(workload, objective):
    mechanism = central.design(workload, 1, "factorization", delta=1e-6, objective=objective)
    assert 1 - 1e-6 < reached(mechanism.curator, objective) / optimum(workload, objective) < 1.0011


@pytest.mark.parametrize(("size", "published"), [(64, 2.09986), (256, 2.52441)])
def test_the_optimum_for_adding_a_record(size, published):
    found = norms.weighted_factorization(workloads.prefix(size).matrix)
    assert found.upper == pytest.approx(published, rel=1e-3)


@pytest.mark.parametrize(("size", "published"), [(64, 5.32), (256, 7.41)])
def test_the_pure_strategy_matches_hdmm(size, published):
    matrix = workloads.prefix(size).matrix
    found = [
        descend(matrix.T @ matrix / size, s, 200, known_total=False) for s in starting_rows(size)
    ]
    assert (2 * min(value for _, value in found)) ** 0.5 < 1.02 * published
    # A replacement is a removal and an addition, but the public total wins much of that back.
    mechanism = central.design(workloads.prefix(size), 1, "factorization", objective="total")
    assert mechanism.delta == 0
    assert mechanism.rmse(1) < 1.6 * published


def test_the_pure_strategy_follows_its_objective():
    workload = workloads.stack([workloads.histogram(40), workloads.ranges(40, [(3, 20), (9, 33)])])
    largest, total = (
        central.design(workload, 1, "optimised", objective=each).curator
        for each in ("max", "total")
    )
    assert reached(largest, "max") < 0.98 * reached(total, "max")
    assert reached(total, "total") < reached(largest, "total")


@pytest.mark.parametrize("objective", ["max", "total"])
@pytest.mark.parametrize(
    "workload",
    [
        workloads.marginals([2, 3, 4], [["x2", "x0"], ["x1"], ["x1", "x2"]]),
        workloads.marginals([2, 2, 1, 2], 2),
    ],
    ids=repr,
)
def test_the_fourier_factorization_is_private_unbiased_and_near_the_best(workload, objective):
    curator, domain = fourier(Request(workload, 1, 1e-6, objective)), workload.domain
    people = [Population.of_codes(domain, domain.unflatten([at])) for at in range(domain.size)]
    columns = np.array([curator.statistic(person) for person in people])
    assert pytest.approx(workload.matrix) == np.array([curator.decode(each) for each in columns]).T
    farthest = np.linalg.norm(columns - columns[:, None], axis=2).max()
    assert 1 <= curator.noise(1).scale / (Z * farthest) < 1 + 1e-5
    best = central.design(workload, 1, "factorization", delta=1e-6, objective=objective).curator
    assert reached(best, objective) <= reached(curator, objective) < 1.1 * reached(best, objective)


def test_marginals_of_a_domain_that_cannot_be_listed():
    workload = workloads.marginals([3] * 30, 2)
    best, plain = (
        central.design(workload, 1, m, delta=1e-6) for m in ("factorization", "gaussian")
    )
    assert best.rmse(1) < 0.8 * plain.rmse(1)


@pytest.mark.parametrize("workload", [workloads.prefix(40), workloads.prefix(3000)], ids=repr)
def test_past_the_limit_on_pairs_other_strategies_take_over(workload, monkeypatch):
    monkeypatch.setattr(factorization, "MAX_PAIRED_BINS", 10)
    best, plain = (
        central.design(workload, 1, m, delta=1e-6) for m in ("factorization", "gaussian")
    )
    data = Population.of(workload.domain, [0, 7, 7, 39])
    exact = best.curator.estimate(best.curator.statistic(data), 4)
    assert exact.values == pytest.approx(workload.answer(data))
    assert best.rmse(1) < 0.45 * plain.rmse(1)
