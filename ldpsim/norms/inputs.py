"""Checks of the arguments, and the limits on their size."""

import math
from numbers import Real
from typing import Any

import numpy as np

from ldpsim.arrays import Floats
from ldpsim.errors import InputError, LimitError

SOLVERS = ("auto", "sdp", "first-order")
MAX_ENTRIES = 2**26
MAX_SMALLER_SIDE = 4096
MAX_SDP_SIDES = 600


def check_size(shape: tuple[int, ...], solver: str) -> None:
    """Refuse an unknown solver, or a shape past the solver's limit."""
    if not isinstance(solver, str) or solver not in SOLVERS:
        raise InputError(f"solver must be one of {', '.join(SOLVERS)}, not {solver!r}")
    size = " × ".join(f"{side:,}" for side in shape)
    if math.prod(shape) > MAX_ENTRIES or min(shape) > MAX_SMALLER_SIDE:
        raise LimitError(
            f"a {size} problem is past the limit of {MAX_ENTRIES:,} entries and a smaller side of "
            f"{MAX_SMALLER_SIDE:,}; use fewer rows or columns, or split the matrix into blocks"
        )
    if solver == "sdp" and sum(shape) > MAX_SDP_SIDES:
        raise LimitError(
            f"a {size} problem is past the SDP's limit of {MAX_SDP_SIDES} rows and columns "
            "together; use the solver 'auto' or 'first-order'"
        )


def as_matrix(matrix: Any, solver: str) -> Floats:
    """A finite 2-D float array, from an array, a sparse matrix or an object with `.matrix`."""
    matrix = getattr(matrix, "matrix", matrix) if not hasattr(matrix, "__array__") else matrix
    sparse = hasattr(matrix, "toarray")
    if not sparse and not isinstance(matrix, np.ndarray):
        matrix = _numbers(matrix, "the matrix")
    if len(matrix.shape) != 2:
        raise InputError(f"the matrix must have 2 dimensions, but its shape is {matrix.shape}")
    if 0 in matrix.shape:
        raise InputError(f"the matrix is empty: its shape is {matrix.shape}")
    check_size(matrix.shape, solver)
    array = _numbers(matrix.toarray() if sparse else matrix, "the matrix")
    _require_entries(array, np.isfinite(array), "the matrix must be finite")
    return array


def as_sign_matrix(matrix: Any, solver: str) -> Floats:
    """As `as_matrix`, for a matrix of +1 and −1."""
    array = as_matrix(matrix, solver)
    rule = "a sign matrix holds only +1 and -1 (for a 0/1 matrix M, pass 2*M - 1)"
    _require_entries(array, np.abs(array) == 1, rule)
    return array


def as_row_weights(weights: Any, rows: int) -> Floats:
    """A probability vector in proportion to `weights`, or the uniform one for None."""
    array = np.ones(rows) if weights is None else _numbers(weights, "row_weights")
    if array.shape != (rows,):
        raise InputError(f"row_weights needs shape ({rows},), one for each row, not {array.shape}")
    if not (np.isfinite(array).all() and array.min() >= 0 and array.max() > 0):
        raise InputError("row_weights must be finite, at least 0, and not all 0")
    array = array / array.max()
    return array / float(array.sum())


def as_alpha(alpha: Any) -> float:
    """The error allowed in each entry."""
    if not (isinstance(alpha, Real) and 0 <= float(alpha) < math.inf):
        raise InputError(f"alpha must be a finite number, at least 0, not {alpha!r}")
    return float(alpha)


def as_tolerance(tol: Any) -> float:
    """The relative gap at which a solver stops."""
    if not (isinstance(tol, Real) and 0 < float(tol) < 1):
        raise InputError(f"tol must be a number above 0 and below 1, not {tol!r}")
    return float(tol)


def _numbers(values: Any, name: str) -> Floats:
    try:
        array = np.asarray(values)
        if array.dtype.kind != "c":
            return np.asarray(array, dtype=float)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must be a rectangular array of numbers: {error}") from error
    raise InputError(f"{name} must hold real numbers, not complex ones")


def _require_entries(array: Floats, good: Any, rule: str) -> None:
    if not good.all():
        row, column = np.argwhere(~good)[0]
        raise InputError(f"{rule}, but entry [{row}, {column}] is {array[row, column]:g}")
