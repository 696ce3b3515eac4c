"""The first-order solver for a box with room in it.

For fixed weights, ADMM minimises the trace norm of diag(√p) M diag(√q) over the box. A step
shrinks the singular values, which gives factors and a witness, and then clips to the box. The
weights move in the same step, toward the longer vectors.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from ldpsim.arrays import Floats
from ldpsim.norms.box import Box, Factors, Witness
from ldpsim.norms.linalg import factor_under, squared_norms
from ldpsim.norms.weights import Momentum, Weights

_MAX_STEPS = 5000
_RELAXATION = 1.8
# Progress is judged once in this many steps, and given up after this many poor verdicts in a row.
_WINDOW = 10
_PATIENCE = 40


class _Candidate(NamedTuple):
    """A matrix in the box, plus its shift, and a Gram matrix for its shorter side."""

    bound: float
    tall: Floats
    gram: Floats
    shift: Floats


def solve(box: Box, tol: float) -> tuple[Factors, Witness]:
    """Factors and a witness for a box that does not hold the zero matrix."""
    m, n = box.low.shape
    weights = Weights((m, n), tol)
    momentum = Momentum(weights, barrier=0.5 * tol)
    state = _Splitting(box, weights, tol)
    best, witness = state.candidate(tol), state.witness()
    gap, stalls = np.inf, 0
    for step in range(1, _MAX_STEPS + 1):
        if best.bound <= witness.bound * (1 + 0.99 * tol) or stalls > _PATIENCE:
            break
        momentum.advance(state.row_squares, state.column_squares)
        state.advance(weights)
        # Certificates cost about a step, so most wait until the estimates look good enough.
        judged = step % _WINDOW == 0
        if judged or state.longest < state.value * (1 + 2 * tol):
            best = min(best, state.candidate(tol), key=lambda found: found.bound)
        if judged or best.bound < state.value * (1 + tol):
            witness = max(witness, state.witness(), key=lambda found: found.bound)
        if judged:
            if 1 - witness.bound / best.bound < 0.9 * gap:
                gap, stalls = 1 - witness.bound / best.bound, 0
            else:
                stalls += 1
                momentum.calm()
                state.dtype = np.float64
    pair = factor_under(best.tall, best.gram)
    rows, columns = pair if m >= n else pair[::-1]
    return Factors(rows, columns, best.shift), witness


class _Splitting:
    """ADMM's iterates: X of low trace norm, Z in the box, and the scaled multiplier D."""

    def __init__(self, box: Box, weights: Weights, tol: float) -> None:
        """Start at the box's smallest matrix, with the multiplier that would prove it optimal."""
        self.box = box
        self.low, self.high = box.low, box.high
        self.X = self.Z = np.clip(0.0, box.low, box.high)
        self._weigh(weights, np.float64)
        U, s, V = self._decompose(self.Z, 0.0)
        # A high threshold makes the fastest start, and a low one the fastest finish.
        self.threshold = float(np.clip(3 * tol**0.25, 0.3, 1) * s.sum() / min(self.Z.shape))
        self.D = self.removed = self.threshold * U @ V.T
        self._factor(U, s, V)
        # Single precision is faster, and enough until progress stalls.
        self.dtype: type = np.float32

    def advance(self, weights: Weights) -> None:
        """One step of ADMM under new weights."""
        if self.Z.dtype != self.dtype:
            arrays = self.box.low, self.box.high, self.Z, self.D
            with np.errstate(over="ignore"):  # A side that far away may as well be open.
                self.low, self.high, self.Z, self.D = (a.astype(self.dtype) for a in arrays)
        before = self.root_p, self.root_q
        self._weigh(weights, self.dtype)
        # Keep diag(√p) D diag(√q), whose singular values belong at the threshold or below.
        D = self.D * (before[0] / self.root_p).astype(self.dtype)[:, None]
        D *= (before[1] / self.root_q).astype(self.dtype)
        target = self.Z + D
        U, s, V = self._decompose(target, self.threshold)
        self._factor(U, np.maximum(s - self.threshold, 0), V)
        self.X = self.rows @ self.columns.T
        if self.box.free_shift:
            self.X += self.mean[:, None]
        self.removed = np.subtract(target, self.X, out=target)
        moved = self.X - self.Z
        moved *= _RELAXATION
        moved += self.Z
        moved -= D
        self.Z = np.minimum(np.maximum(moved, self.low), self.high)
        self.D = np.subtract(self.Z, moved, out=moved)

    def candidate(self, tol: float) -> _Candidate:
        """Clip X to the box. Its vectors, made equally long, then have room for the change."""
        shift = -self.mean.astype(float)
        matrix = np.minimum(np.maximum(self.X, self.box.low), self.box.high) + shift[:, None]
        m, n = matrix.shape
        tall, short = (matrix, self.columns) if m >= n else (matrix.T, self.rows)
        short = short.astype(float)
        gram = short @ short.T
        square = (gram.diagonal().max() or 1) * (1 + 0.4 * tol)
        np.fill_diagonal(gram, square)
        root = np.linalg.cholesky(gram)
        vectors = linalg.solve_triangular(root, tall.T, lower=True, check_finite=False).T
        return _Candidate(float(np.sqrt(squared_norms(vectors).max() * square)), tall, gram, shift)

    def witness(self) -> Witness:
        """What the shrinkage removed is a subgradient of the trace norm."""
        return self.box.certify(self.removed * self.p[:, None] * self.q, self.p, self.q)

    def _weigh(self, weights: Weights, dtype: type) -> None:
        self.p, self.q = weights.sides
        self.root_p, self.root_q = np.sqrt(self.p).astype(dtype), np.sqrt(self.q).astype(dtype)

    def _decompose(self, matrix: Floats, threshold: float) -> tuple[Floats, Floats, Floats]:
        """The weighted SVD above a threshold, after the best shift has centred the rows."""
        self.mean = np.zeros(len(matrix))
        if self.box.free_shift:
            self.mean = matrix @ self.root_q**2
            matrix = matrix - self.mean[:, None]
        if len(self.p) >= len(self.q):
            return _weighted_svd(matrix, self.root_p, self.root_q, threshold)
        return _weighted_svd(matrix.T, self.root_q, self.root_p, threshold)[::-1]

    def _factor(self, U: Floats, s: Floats, V: Floats) -> None:
        self.rows, self.columns = U * np.sqrt(s), V * np.sqrt(s)
        self.row_squares = squared_norms(self.rows)
        self.column_squares = squared_norms(self.columns)
        self.value = float(s.sum())
        self.longest = float(np.sqrt(self.row_squares.max()) * np.sqrt(self.column_squares.max()))


def _weighted_svd(
    tall: Floats, root_p: Floats, root_q: Floats, threshold: float
) -> tuple[Floats, Floats, Floats]:
    """diag(p)^(−½) U, S and diag(q)^(−½) V, where USVᵀ = diag(√p) M diag(√q)."""
    half = tall * root_q
    weighted = half * root_p[:, None]
    gram = weighted.T @ weighted
    # numpy's eigh would work in double precision.
    squares, V = linalg.eigh(gram.T, driver="evd", overwrite_a=True, check_finite=False)
    noise = 10 * np.finfo(squares.dtype).eps * squares[-1]
    first = np.searchsorted(squares, max(threshold**2, noise), side="right")
    s, V = np.sqrt(squares[first:]), V[:, first:]
    return half @ (V / s), s, V / root_q[:, None]
