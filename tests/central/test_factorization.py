import itertools

import numpy as np
import pytest

from ldpsim import Domain, Integers, Population, central, norms, workloads
from ldpsim.central import factorization
from ldpsim.central.marginals.fourier import fourier
from ldpsim.central.mechanism import Request
from ldpsim.central.noise import gaussian_multiplier
from ldpsim.central.ranges.gram import Gram
from ldpsim.central.ranges.optimised import descend, starting_rows
from ldpsim.central.stacked import stacked
from ldpsim.central.target import Target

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
        descend(Gram.of_matrix(matrix.T @ matrix / size), s, 200, known_total=False)
        for s in starting_rows(size)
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


@pytest.mark.parametrize("objective", ["max", "total"])
@pytest.mark.parametrize("delta", [None, 1e-6])
def test_each_part_of_a_stack_gets_its_own_strategy(delta, objective):
    domain = Domain(Integers("a", 0, 4999), Integers("b", 0, 4999))
    both = workloads.stack([workloads.prefix(domain, name) for name in "ab"])
    alone, together = (
        central.design(each, 1, delta=delta, objective=objective).rmse(1)
        for each in (workloads.prefix(5000), both)
    )
    assert together == pytest.approx(alone * (2**0.5 if delta else 2), rel=1e-3)


def test_a_stack_is_unbiased_with_the_covariance_that_it_states():
    domain = Domain(Integers("a", 0, 4), Integers("b", 0, 2))
    blocks = [workloads.prefix(domain, "a"), workloads.mean(domain, "b")]
    workload = workloads.stack([*blocks, workloads.histogram(domain, "a")])
    curator = stacked(Request(workload, 1, 1e-6), factorization.factorization)
    data = Population.of(domain, {"a": [0, 3, 3], "b": [2, 2, 1]})
    exact = curator.statistic(data)
    centre = curator.estimate(exact, 3)
    assert centre.values == pytest.approx(workload.answer(data))
    response = [
        curator.estimate(exact + one, 3).values for one in np.eye(len(exact))
    ] - centre.values
    covariance = response.T @ response * curator.noise(3).variance
    assert centre.covariance() == pytest.approx(covariance, abs=1e-9)


@pytest.mark.parametrize("delta", [None, 1e-6])
def test_rectangles_too_many_to_write_out_still_get_a_strategy(delta):
    workload = workloads.rectangles([20, 110])
    plain = central.design(workload, 1, "gaussian" if delta else "laplace", delta=delta)
    assert central.design(workload, 1, delta=delta).rmse(1) < 0.2 * plain.rmse(1)


@pytest.mark.parametrize(
    "workload",
    [workloads.prefix(70), workloads.all_ranges(9), workloads.from_matrix(np.tri(2, 9, 3))],
    ids=repr,
)
def test_each_form_of_the_gram_matrix_multiplies_alike(workload):
    target, rng = Target.of(Request(workload, 1)), np.random.default_rng(0)
    attention, rows = rng.random(len(workload)), rng.random((3, target.size))
    gram, dense = Gram.of(target, attention), workload.matrix.T * attention @ workload.matrix
    assert gram.diagonal == pytest.approx(dense.diagonal())
    assert gram.times(rows) == pytest.approx(rows @ dense)
