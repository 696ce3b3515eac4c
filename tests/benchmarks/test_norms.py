"""The norm solvers beside cvxpy with SCS, and on large matrices beside `eigh`.

SCS is asked for residuals of a tenth of the gap: at the gap itself its value is often several
times too far off. Its value is not certified, and its steps are capped, so ratios are understated.
"""

import warnings
from statistics import geometric_mean

import cvxpy as cp
import numpy as np
import pytest

from ldpsim import norms
from tests.benchmarks.timing import cpu_seconds

ALPHA = 0.1


def thresholds(size):
    return 2 * np.tri(size) - 1


def intervals(size):
    first, last = np.triu_indices(size)
    points = np.arange(size)
    return np.where((first[:, None] <= points) & (points <= last[:, None]), 1.0, -1.0)


def conjunctions(bits):
    points = np.arange(2**bits)
    return np.where(points[:, None] & points == points[:, None], 1.0, -1.0)


def decision_lists(count, bits):
    rng = np.random.default_rng(1)
    points = np.arange(2**bits)[:, None] >> np.arange(bits) & 1
    matrix = np.ones((count, 2**bits))
    for row in matrix:
        for bit in rng.permutation(bits):
            row[points[:, bit] == rng.integers(2)] = rng.choice([-1, 1])
    return matrix


def gaussian(rows, columns):
    return np.random.default_rng([rows, columns]).standard_normal((rows, columns))


def low_rank(rows, columns, rank):
    return gaussian(rows, rank) @ gaussian(rank, columns)


def halfspaces(count, points, dimension):
    return np.sign(low_rank(count, points, dimension))


def iterations_in(seconds, matrix, norm):
    """About how many SCS takes in this much CPU time. Its own time limit goes by the wall clock."""
    sides = len(matrix) + matrix.shape[1] * (2 if norm == "η" else 1)
    square = gaussian(sides, sides)
    return int(seconds / 1.5 / cpu_seconds(lambda: np.linalg.eigh(square), repeats=3)[0])


def scs(matrix, norm, tol, iterations):
    """The textbook SDP's value, and whether SCS reached its accuracy in time."""
    agrees = np.hstack([matrix > 0, matrix < 0])
    m, n = agrees.shape if norm == "η" else matrix.shape
    gram, t = cp.Variable((m + n, m + n), PSD=True), cp.Variable()
    point = gram[:m, m:]
    if norm == "η":
        point = point - cp.Variable((m, 1)) @ np.ones((1, n))
        box = [point >= np.where(agrees, -ALPHA, 1), point[agrees] <= ALPHA]
    elif norm == "γ₂(·, α)":
        box = [point >= matrix - ALPHA, point <= matrix + ALPHA]
    else:
        box = [point == matrix]
    problem = cp.Problem(cp.Minimize(t), [*box, cp.diag(gram) <= t])
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Solution may be inaccurate")
        problem.solve(solver="SCS", eps_abs=tol / 10, eps_rel=tol / 10, max_iters=iterations)
    return problem.value, problem.status == "optimal"


def ours(matrix, norm, tol):
    if norm == "η":
        return norms.eta(matrix, ALPHA, tol=tol)
    return norms.gamma2(matrix, 0 if norm == "γ₂" else ALPHA, tol=tol)


def speedup(name, matrix, norm, tol, seconds):
    time, result = cpu_seconds(lambda: ours(matrix, norm, tol), repeats=5)
    iterations = iterations_in(seconds, matrix, norm)
    peer_time, (value, finished) = cpu_seconds(lambda: scs(matrix, norm, tol, iterations))
    assert result.converged
    print(
        f"{norm:9}{name:16}{matrix.shape!s:12}{time * 1e3:6.1f} ms   SCS {peer_time:5.2f} s"
        f"{' ' if finished else '+'} off by {value / result.upper - 1:+7.2%}"
        f"{peer_time / time:7.0f}×"
    )
    return peer_time / time


def test_gamma2_is_200_times_faster_than_scs():
    cases = {
        "thresholds": thresholds(64),
        "Gaussian": gaussian(96, 96),
        "decision lists": decision_lists(100, 7),
        "low rank": low_rank(120, 120, 8),
        "prefix": np.tri(128),
        "conjunctions": conjunctions(7),
        "halfspaces": halfspaces(150, 100, 4),
        "random 0/1": (gaussian(200, 100) > 0.8) * 1.0,
        "random signs": np.sign(gaussian(300, 300)),
    }
    print()
    mean = geometric_mean(speedup(*case, "γ₂", 1e-3, seconds=8) for case in cases.items())
    print(f"γ₂ to 0.1%: {mean:.0f}× in the geometric mean (+ marks a capped time)")
    assert mean >= 200


def test_box_problems_are_200_times_faster_than_scs():
    cases = [
        ("Gaussian", gaussian(64, 96), "γ₂(·, α)"),
        ("low rank", low_rank(100, 100, 5), "γ₂(·, α)"),
        ("prefix", np.tri(128), "γ₂(·, α)"),
        ("halfspaces", halfspaces(200, 150, 4), "γ₂(·, α)"),
        ("random 0/1", (gaussian(300, 200) > 0.8) * 1.0, "γ₂(·, α)"),
        ("conjunctions", conjunctions(6), "η"),
        ("decision lists", decision_lists(100, 6), "η"),
        ("thresholds", thresholds(128), "η"),
        ("halfspaces", halfspaces(128, 96, 5), "η"),
        ("random signs", np.sign(gaussian(150, 150)), "η"),
    ]
    print()
    mean = geometric_mean(speedup(*case, 1e-2, seconds=15) for case in cases)
    print(f"γ₂(·, α) and η to 1%: {mean:.0f}× in the geometric mean (+ marks a capped time)")
    assert mean >= 200


@pytest.fixture(scope="module")
def eigh_seconds():
    matrix = gaussian(1024, 1024)
    symmetric = matrix + matrix.T
    return cpu_seconds(lambda: np.linalg.eigh(symmetric), repeats=3)[0]


LARGE = {
    "γ₂ of prefix": lambda: np.tri(1024),
    "γ₂ of conjunctions": lambda: conjunctions(10),
    "γ₂ of halfspaces": lambda: halfspaces(1024, 1024, 4),
    "γ₂ of low rank": lambda: low_rank(1024, 1024, 30),
    "η of thresholds": lambda: thresholds(512),
    "η of intervals": lambda: intervals(512)[::256][:512],
    "η of conjunctions": lambda: conjunctions(9),
    "η of decision lists": lambda: decision_lists(512, 9),
    "η of halfspaces": lambda: halfspaces(512, 512, 5),
    "η of random signs": lambda: np.sign(gaussian(512, 512)),
}


@pytest.mark.parametrize("name", LARGE)
def test_large_problems_take_at_most_100_eigh_calls(name, eigh_seconds):
    matrix = LARGE[name]()
    time, result = cpu_seconds(lambda: ours(matrix, name.split()[0], 1e-3))
    print(f"\n{name} {matrix.shape} to 0.1%: {time:.2f} s, {time / eigh_seconds:.0f} eigh calls")
    assert result.converged
    assert time <= 100 * eigh_seconds
