"""The first-order solver for a box with room in it.

For fixed weights, ADMM minimises the trace norm of diag(√p) M diag(√q) over the box. The weights
move in the same steps, toward the longer vectors, until the certificates meet.
"""

from operator import attrgetter

import numpy as np

from ldpsim.norms.box import Box, Factors, Witness
from ldpsim.norms.linalg import factor_under
from ldpsim.norms.splitting import Splitting
from ldpsim.norms.weights import Momentum, Weights

_MAX_STEPS = 5000
# Progress is judged once in this many steps, and given up after this many poor verdicts in a row.
_WINDOW = 16
_PATIENCE = 30
_BOUND = attrgetter("bound")


def solve(box: Box, tol: float) -> tuple[Factors, Witness]:
    """Factors and a witness for a box that does not hold the zero matrix."""
    m, n = box.low.shape
    weights = Weights((m, n), tol)
    momentum = Momentum(weights, barrier=0.5 * tol)
    state = Splitting(box, weights, tol)
    best = state.candidate()
    witness = Witness(np.zeros((m, n)), *weights.sides, 0.0)
    gap, stalls, excess, deficit = np.inf, 0, 0.0, 0.0
    for step in range(1, _MAX_STEPS + 1):
        # A certificate costs half a step, so between verdicts it waits until it is likely to do.
        # The last ones missed the estimates by `excess` and `deficit`, which fade.
        judged = step % _WINDOW == 0
        upper = (state.value + state.longest) / 2
        goal = max(witness.bound, state.value - deficit) * (1 + tol)
        if judged or (step > 1 and upper + excess < goal):
            candidate = state.candidate()
            best, excess = min(best, candidate, key=_BOUND), candidate.bound - upper
        if judged or witness.bound * (1 + tol) < best.bound < goal:
            proof = state.witness()
            witness, deficit = max(witness, proof, key=_BOUND), state.value - proof.bound
        if best.bound <= witness.bound * (1 + tol) or stalls > _PATIENCE:
            break
        if judged and 1 - witness.bound / best.bound < 0.9 * gap:
            gap, stalls = 1 - witness.bound / best.bound, 0
        elif judged:
            stalls += 1
            momentum.calm()
            state.precision = np.float64
        excess, deficit = excess / 2, deficit / 2
        momentum.advance(state.row_squares, state.column_squares)
        state.advance()
    pair = factor_under(best.tall, best.gram)
    rows, columns = pair if m >= n else pair[::-1]
    return Factors(rows, columns, best.shift), witness
