"""Marginals on many attributes: accuracy against the usual method, and time and memory."""

import json
import math
import subprocess
import sys

import numpy as np
import pytest

import ldpsim
from ldpsim import Population, workloads
from ldpsim.estimate.projection import project
from ldpsim.simulation import simulate
from tests.benchmarks.timing import cpu_seconds

# The 15 columns of the Adult census table, with numbers in 16 bins and `?` as a category.
ADULT = [16, 9, 16, 16, 16, 7, 15, 6, 5, 2, 16, 16, 16, 42, 2]


def usual_variance(workload, epsilon):
    """The total variance when each client picks a table uniformly, and uses GRR or OUE on it."""

    def total(k, p, q):
        return (p * (1 - p) + (k - 1) * q * (1 - q)) / (p - q) ** 2

    e, sizes = math.exp(epsilon), list(map(len, workload.blocks))
    each = (
        min(total(k, e / (e + k - 1), 1 / (e + k - 1)), total(k, 0.5, 1 / (e + 1))) for k in sizes
    )
    sampling = (len(sizes) - 1) * sum(1 - 1 / k for k in sizes)
    return len(sizes) * sum(each) + sampling


def people(domain, clients):
    """Clients drawn from 32,561 made-up rows with skewed, dependent attributes."""
    rng = np.random.default_rng(0)
    shares = rng.random((32_561, 1)) * rng.random((32_561, len(domain))) ** 0.5
    return Population.of_codes(domain, (shares * domain.sizes).astype(int)).draw(clients, rng)


def design_and_simulate(workload):
    clients = people(workload.domain, 1e6)
    designing, protocol = cpu_seconds(lambda: ldpsim.design(workload, 1.0, objective="total"))
    simulating, estimate = cpu_seconds(lambda: simulate(protocol, clients, 1, "clients"))
    errors = estimate.values - workload.answer(clients)
    return {
        "risk": protocol.risk,
        "bound": protocol.lower_bound,
        "measured": 1e6 * float(errors @ errors),
        "design seconds": designing,
        "simulation seconds": simulating,
    }


def show(title, figures):
    print(f"\n{title}: " + ", ".join(f"{name} {value:,.6g}" for name, value in figures.items()))


@pytest.mark.parametrize(("epsilon", "target"), [(1.0, 38_800), (4.0, math.inf)])
def test_pairs_of_16_bits(epsilon, target):
    workload = workloads.marginals([2] * 16, 2)
    protocol, usual = (
        ldpsim.design(workload, epsilon, objective="total"),
        usual_variance(workload, epsilon),
    )
    show(
        f"16 bits, ε = {epsilon:g}",
        {"risk": protocol.risk, "bound": protocol.lower_bound, "usual": usual},
    )
    assert protocol.risk <= target
    assert protocol.risk < usual


@pytest.mark.parametrize(
    "make", [lambda: workloads.marginals([2] * 40, 3), lambda: workloads.parities(200, 2)]
)
def test_very_many_bits(make):
    figures = design_and_simulate(workload := make())
    show(f"{len(workload.blocks):,} blocks on {len(workload.domain)} bits", figures)
    assert figures["risk"] < 1.1 * figures["bound"]
    assert figures["measured"] == pytest.approx(figures["risk"], rel=0.1)


def test_adult():
    # A process of its own, so that its peak memory is this job's alone. getrusage would not do:
    # it carries the parent's peak over.
    code = (
        "import json, re, time; from tests.benchmarks.test_many_attributes import *;"
        "figures = design_and_simulate(workloads.marginals(ADULT, 2));"
        "memory = int(re.search('VmHWM:(.*)kB', open('/proc/self/status').read())[1]) / 1024;"
        "print(json.dumps({**figures, 'all seconds': time.process_time(), 'MB': memory}))"
    )
    figures = json.loads(subprocess.check_output([sys.executable, "-c", code]))
    usual = usual_variance(workloads.marginals(ADULT, 2), 1.0)
    ratios = {"risk/usual": figures["risk"] / usual, "bound/usual": figures["bound"] / usual}
    show("Adult", {**figures, "usual": usual, **ratios})
    assert figures["risk"] <= 0.68 * usual
    assert figures["measured"] == pytest.approx(figures["risk"], rel=0.1)
    assert figures["all seconds"] < 60
    assert figures["MB"] < 1000


def test_projection_against_cvxpy():
    import cvxpy as cp

    workload = workloads.parities(12, [2, 3])
    matrix, answers = workload.matrix, np.random.default_rng(0).normal(0, 0.3, len(workload))
    shares = cp.Variable(matrix.shape[1], nonneg=True)
    problem = cp.Problem(
        cp.Minimize(cp.sum_squares(matrix @ shares - answers)), [cp.sum(shares) == 1]
    )
    theirs, _ = cpu_seconds(lambda: problem.solve(cp.CLARABEL))
    ours, found = cpu_seconds(lambda: project(workload, answers), repeats=2)
    show(
        "Projection, parities of 12 bits",
        {"seconds": ours, "cvxpy": theirs, "ratio": theirs / ours},
    )
    np.testing.assert_allclose(found, matrix @ shares.value, atol=1e-4)
    assert theirs / ours > 10
