"""The nearest answers that some population could give: projection onto the columns' hull."""

import numpy as np

from ldpsim.arrays import Floats
from ldpsim.errors import LimitError
from ldpsim.workloads import Block, Intervals, Workload
from ldpsim.workloads.queries import check_dense

MAX_VALUES = 1 << 22


def onto_simplex(vector: Floats) -> Floats:
    """The nearest probability vector.

    >>> onto_simplex(np.array([0.9, 0.5, -0.2])).round(2)
    array([0.7, 0.3, 0. ])
    """
    falling = np.sort(vector)[::-1]
    level = ((np.cumsum(falling) - 1) / np.arange(1, len(vector) + 1)).max()
    return np.asarray(np.maximum(vector - level, 0))


def project(workload: Workload, answers: Floats) -> Floats:
    """The point nearest to `answers` in the convex hull of the workload's columns."""
    from scipy.optimize import isotonic_regression

    queries = workload.blocks[0].queries
    if len(workload.blocks) == 1 and isinstance(queries, Intervals):
        values = np.arange(queries.size)
        if np.array_equal(queries.stops, values + 1):
            if np.array_equal(queries.starts, values):
                return onto_simplex(answers)
            if not queries.starts.any():
                return np.append(isotonic_regression(answers[:-1]).x.clip(0, 1), 1.0)
    return _grow_support(workload, answers)


def _grow_support(workload: Workload, answers: Floats) -> Floats:
    """Fully corrective Frank–Wolfe: add the values that help most, and solve on those exactly."""
    domain = workload.domain
    if domain.size > MAX_VALUES:
        raise LimitError(
            f"projecting onto {domain.size:.3g} possible records is past the limit of "
            f"{MAX_VALUES:,}. Project a workload on fewer attributes"
        )
    least, most = workload.limits
    scale = float(np.linalg.norm(most - least))
    support, nearest, distance = np.zeros(0, int), (least + most) / 2, np.inf
    while True:
        scores = np.broadcast_to(column_scores(workload, answers - nearest), domain.sizes).ravel()
        if len(support) and scores.max() - nearest @ (answers - nearest) <= 1e-13 * scale**2:
            return nearest
        added = min(max(32, len(support)), domain.size)
        support = np.union1d(support, np.argpartition(scores, -added)[-added:])
        check_dense(len(workload), len(support))
        columns = workload.columns(domain.unflatten(support))
        shares = _least_norm_mixture(columns - answers[:, None])
        support, nearest = support[shares > 0], columns @ shares
        previous, distance = distance, float(np.linalg.norm(nearest - answers))
        if distance >= previous:
            return nearest


def _least_norm_mixture(points: Floats) -> Floats:
    # Minimising ‖Pu‖² + (Σu − 1)² over u ≥ 0 gives a multiple of the best mixture.
    from scipy.optimize import nnls

    if len(points) > points.shape[1]:
        points = np.asarray(np.linalg.qr(points, mode="r"))
    system = np.vstack(
        [points / (np.linalg.norm(points, axis=0).max() or 1), np.ones(len(points.T))]
    )
    weights, _ = nnls(system, np.eye(1, len(system), len(points))[0], maxiter=50 * len(system.T))
    return np.asarray(weights / weights.sum())


def column_scores(workload: Workload, residual: Floats) -> Floats:
    """Each value's column times the residual, as a tensor that broadcasts to the whole domain."""

    def term(block: Block, place: slice) -> tuple[list[int], Floats]:
        axes = [workload.domain.names.index(name) for name in block.attributes]
        table = block.queries.adjoint(residual[place]).reshape([sizes[axis] for axis in axes])
        shape = [size if axis in axes else 1 for axis, size in enumerate(sizes)]
        return sorted(axes), table.transpose(np.argsort(axes)).reshape(shape)

    # Neighbours in this order share attributes, so most partial sums stay small.
    sizes = workload.domain.sizes
    terms = sorted((term(*section) for section in workload.sections()), key=lambda pair: pair[0])
    tables = [table for _, table in terms]
    while len(tables) > 1:
        tables = [sum(tables[at + 1 : at + 2], tables[at]) for at in range(0, len(tables), 2)]
    return tables[0]
