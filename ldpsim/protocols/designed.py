"""A finite channel that is optimised for the workload, with its best unbiased decoder."""

import math

import numpy as np

from ldpsim.accounting.epsilon import LARGEST_SAMPLED
from ldpsim.arrays import Floats
from ldpsim.cache import cached
from ldpsim.channels import Table
from ldpsim.protocols import staircase
from ldpsim.protocols.request import Request
from ldpsim.server import TableDecoder
from ldpsim.server.tall import TallDecoder
from ldpsim.workloads import Intervals
from ldpsim.workloads.queries import MAX_DENSE_ENTRIES

MOST_VALUES = 1024


def channel(request: Request) -> TableDecoder | TallDecoder:
    """The optimised staircase, rounded to whole weights."""
    queries = request.flat(MOST_VALUES)
    tall = math.prod(queries.shape) > MAX_DENSE_ENTRIES
    if tall and isinstance(queries, Intervals) and request.objective == "total":
        # Queries with the same Gram matrix have the same total variance.
        squares, vectors = np.linalg.eigh(queries.gram(request.workload.weights**2))
        table, prior = _table((vectors * np.sqrt(squares.clip(0))).T, request)
        ranges = TallDecoder(table, queries, prior)
        ranges.prefixes.check_unbiased()
        return ranges
    table, prior = _table(request.matrix(MOST_VALUES), request)
    decoder = TableDecoder(table, queries, prior)
    decoder.check_unbiased()
    return decoder


def _table(matrix: Floats, request: Request) -> tuple[Table, Floats]:
    epsilon = min(request.epsilon, LARGEST_SAMPLED)
    most = None if request.max_bits is None else 1 << min(request.max_bits, 30)
    probabilities, prior = cached(
        _optimise, matrix, epsilon, request.objective, request.prior, most, staircase.VERSION
    )
    return Table.rounded(probabilities, epsilon), prior


def _optimise(
    matrix: Floats,
    epsilon: float,
    objective: str,
    prior: Floats | None,
    most: int | None,
    _version: int,
) -> tuple[Floats, Floats]:
    found = staircase.design_staircase(matrix, epsilon, objective, prior=prior, max_messages=most)
    return np.asarray(found.probabilities), found.prior
