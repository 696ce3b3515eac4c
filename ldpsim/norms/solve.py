"""Scale a box, choose its solver, and turn what that finds into certified bounds."""

from dataclasses import replace

import numpy as np

from ldpsim.norms import admm, exact, sdp
from ldpsim.norms.box import Box
from ldpsim.norms.result import NormResult


def solve(box: Box, solver: str, tol: float) -> NormResult:
    """Bounds on the least γ₂ in the box, to a relative gap of `tol` if the solver gets there."""
    m, n = box.low.shape
    name = "sdp" if solver == "sdp" else "first-order"
    # The solvers see rows that are centred where the shift is free, and entries of about 1.
    top, bottom = box.low.max(axis=1), box.high.min(axis=1)
    centre = top / 2 + bottom / 2 if box.free_shift else np.zeros(m)
    scale = float(np.maximum(top - centre, centre - bottom).max())
    if scale <= 0:
        p = np.full(m, 1 / m) if box.row_weights is None else box.row_weights
        zeros = np.zeros((m, 1)), np.zeros((1, n)), -centre, np.zeros((m, n))
        return NormResult(0.0, 0.0, name, tol, *zeros, p, np.full(n, 1 / n))
    low, high = ((side - centre[:, None]) / scale for side in (box.low, box.high))
    unit = replace(box, low=low, high=high)
    method = sdp if solver == "sdp" else exact if unit.is_point else admm
    factors, witness = method.solve(unit, tol)
    row, column = unit.lengths(factors)
    return NormResult(
        lower=scale * min(unit.lower_bound(witness), row * column),
        upper=scale * row * column,
        solver=name,
        tol=tol,
        left=factors.rows * np.sqrt(scale * column / row),
        right=factors.columns.T * np.sqrt(scale * row / column),
        shift=scale * factors.shift - centre,
        witness=witness.matrix,
        row_weights=witness.row_weights,
        column_weights=witness.column_weights,
    )
