"""The best strategy for Gaussian noise when a record is replaced.

γ₂ bounds the length of the strategy's columns, but a replacement pays for the distance between
two. So the dual weights here lie on pairs of columns. For weights p on the queries and q on the
pairs, with L the Laplacian of q, the trace norm t of P^½ W L^½ is a lower bound on
(error) × (sensitivity). The same decomposition gives factors whose variances and squared distances
have mean t under p and q. Weight moves toward the larger ones until none is above the mean.
"""

from typing import Any

import numpy as np

from ldpsim.arrays import Floats
from ldpsim.central.mechanism import risk
from ldpsim.central.sensitivity import squared_distances
from ldpsim.central.strategy import Matrix
from ldpsim.central.target import Target
from ldpsim.workloads import Intervals

MAX_PAIRED_BINS = 2048
TOLERANCE = 1e-3
_MOMENTUM = 0.8
# No weight falls further below the largest than this, in logarithms.
_FLOOR = -25.0
# The search stops short after about this many multiplications, or this many steps.
_MOST_WORK = 1 << 37
_MOST_STEPS = 400


def optimal_factors(target: Target) -> tuple[Floats, Floats, Floats]:
    """A strategy, its decoder, and a lower bound on the root of any factorization's risk."""
    from scipy.linalg import solve_triangular

    basis, lift = _row_space(target)
    queries, pairs = _Weights(len(target.weights)), _Weights((target.size, target.size))
    gram, lower, upper, previous = None, 0.0, np.inf, 0.0
    for _ in range(min(_MOST_STEPS, max(_MOST_WORK // (target.size**2 * lift.shape[1]), 20))):
        if gram is None or target.objective == "max":
            gram = lift.T @ target.gram(queries.shares()) @ lift
        q = 2 * pairs.shares()
        root = np.linalg.cholesky(basis @ (np.diag(q.sum(axis=1)) - q) @ basis.T)
        squares, V = np.linalg.eigh(root.T @ gram @ root)
        half = np.maximum(squares, 1e-15 * squares[-1]) ** 0.25
        strategy = Matrix(
            (solve_triangular(root, V, lower=True, trans="T") * half).T @ basis,
            lift @ (root @ V / half),
        )
        variances, distances = (
            strategy.variances(target.queries),
            squared_distances(strategy.matrix),
        )
        reached = (risk(variances, target.weights, target.objective) * distances.max()) ** 0.5
        value = float(np.sqrt(np.maximum(squares, 0)).sum())
        if reached < upper:
            upper, best = reached, strategy
        lower = max(lower, value)
        if upper <= lower * (1 + 0.99 * TOLERANCE):
            break
        pairs.move(distances / value, 2.0, restart=value < previous)
        if target.objective == "max":
            queries.move(variances * target.weights**2 / value, 1.0, restart=value < previous)
        previous = value
    return best.matrix, best.decoder, np.array(lower)


class _Weights:
    """A probability vector that takes multiplicative steps, with momentum."""

    def __init__(self, shape: int | tuple[int, int]) -> None:
        self.logs, self.velocity = np.zeros(shape), np.zeros(shape)

    def shares(self) -> Floats:
        weights = np.exp(np.maximum(self.logs - self.logs.max(), _FLOOR))
        return np.asarray(weights / weights.sum())

    def move(self, ratios: Floats, power: float, *, restart: bool) -> None:
        self.velocity *= 0 if restart else _MOMENTUM
        self.velocity += power * np.log(np.maximum(ratios, 1e-9))
        self.logs += self.velocity


def _row_space(target: Target) -> tuple[Any, Any]:
    """Y and Z, such that the workload cannot tell zero-sum counts x from ZYx."""
    from scipy import sparse

    size = target.size
    if isinstance(target.queries, Intervals) and 2 * len(target.weights) > size:
        basis = sparse.eye_array(size - 1, size, format="csr")
        return basis, sparse.vstack([sparse.eye_array(size - 1), -np.ones((1, size - 1))], "csr")
    rows = target.queries.rows()
    rows = rows - rows[:, :1]
    rows -= rows.mean(axis=1, keepdims=True)
    # A query on a small scale must not be mistaken for rounding error.
    rows /= np.maximum(abs(rows).max(axis=1, keepdims=True), 1e-300)
    tall = np.linalg.qr(rows, mode="r") if len(rows) > size else rows
    _, singular, directions = np.linalg.svd(tall, full_matrices=False)
    kept = directions[singular > 1e-12 * singular[0]]
    kept -= kept.mean(axis=1, keepdims=True)
    return kept, kept.T
