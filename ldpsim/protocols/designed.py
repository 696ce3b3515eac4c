"""A finite channel that is optimised for the workload, with its best unbiased decoder."""

import numpy as np

from ldpsim.accounting.epsilon import LARGEST_SAMPLED
from ldpsim.arrays import Array, Floats
from ldpsim.cache import cached
from ldpsim.channels import Table
from ldpsim.protocols import staircase
from ldpsim.protocols.ranges.queries import is_tall, stand_ins
from ldpsim.protocols.request import Request
from ldpsim.server import TableDecoder
from ldpsim.server.tall import TallDecoder
from ldpsim.workloads import Intervals

MOST_VALUES = 1024
# For "max", very many ranges make each step slow, and then the search for the worst variance.
_MOST_TALL_VALUES = 512


def channel(request: Request) -> TableDecoder:
    """The optimised staircase, rounded to whole weights."""
    queries = request.flat(MOST_VALUES)
    decoder: TableDecoder
    if isinstance(queries, Intervals) and is_tall(queries):
        most = MOST_VALUES if request.objective == "total" else _MOST_TALL_VALUES
        table, prior = _table(stand_ins(request, most), request)
        decoder = TallDecoder(table, queries, prior)
    else:
        table, prior = _table(request.matrix(MOST_VALUES), request)
        decoder = TableDecoder(table, queries, prior)
    decoder.check_unbiased()
    return decoder


def _table(matrix: Floats, request: Request) -> tuple[Table, Floats]:
    epsilon = min(request.epsilon, LARGEST_SAMPLED)
    most = None if request.max_bits is None else 1 << min(request.max_bits, 30)
    packed, base, prior = cached(_optimise, matrix, epsilon, request.objective, request.prior, most)
    pattern = np.unpackbits(packed, axis=1, count=len(prior)).view(bool)
    return Table.rounded(staircase.probabilities(pattern, base, epsilon), epsilon), prior


def _optimise(
    matrix: Floats, epsilon: float, objective: str, prior: Floats | None, most: int | None
) -> tuple[Array, Floats, Floats]:
    found = staircase.design_staircase(matrix, epsilon, objective, prior=prior, max_messages=most)
    return np.packbits(found.pattern, axis=1), found.base, found.prior
