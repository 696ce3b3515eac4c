"""A workload's Gram matrix, in the form that multiplies fastest."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from ldpsim.arrays import Floats
from ldpsim.central.target import Target
from ldpsim.workloads import Intervals


class Gram(NamedTuple):
    """The diagonal of a symmetric matrix G, and the function from rows X to XG."""

    diagonal: Floats
    times: Callable[[Floats], Floats]

    @classmethod
    def of_matrix(cls, matrix: Floats) -> Self:
        """Through a thin factor, where the rank is low."""
        from scipy.linalg.lapack import dpstrf

        upper, pivots, rank, _ = dpstrf(matrix)
        if 2 * rank >= len(matrix):
            return cls(matrix.diagonal(), lambda rows: rows @ matrix)
        factor = np.triu(upper[:rank])[:, np.argsort(pivots)]
        return cls(matrix.diagonal(), lambda rows: rows @ factor.T @ factor)

    @classmethod
    def of(cls, target: Target, attention: Floats) -> Self:
        """`target.gram(attention)`. Few ranges go through running sums."""
        from scipy.sparse import csr_array

        queries, scale = target.queries, attention * target.weights**2
        if not isinstance(queries, Intervals) or 64 * len(scale) > target.size**2:
            return cls.of_matrix(target.gram(attention))
        numbers, root = np.tile(np.arange(len(scale)), 2), np.sqrt(scale)
        places = numbers, np.append(queries.stops, queries.starts)
        ends = csr_array((np.append(root, -root), places), (len(scale), target.size + 1))[:, 1:]
        between = ends.T @ ends

        def times(rows: Floats) -> Floats:
            return np.cumsum((rows.cumsum(axis=1) @ between)[:, ::-1], axis=1)[:, ::-1]

        return cls(queries.adjoint(scale), times)
