"""A finite channel that is optimised for the workload, with its best unbiased decoder."""

import numpy as np

from ldpsim.accounting.epsilon import LARGEST_SAMPLED
from ldpsim.arrays import Floats
from ldpsim.cache import cached
from ldpsim.channels import Table
from ldpsim.protocols import staircase
from ldpsim.protocols.request import Request
from ldpsim.server import TableDecoder

MOST_VALUES = 1024


def channel(request: Request) -> TableDecoder:
    """The optimised staircase, rounded to whole weights."""
    epsilon = min(request.epsilon, LARGEST_SAMPLED)
    most = None if request.max_bits is None else 1 << min(request.max_bits, 30)
    matrix = request.matrix(MOST_VALUES)
    probabilities, prior = cached(
        _optimise, matrix, epsilon, request.objective, request.prior, most, staircase.VERSION
    )
    decoder = TableDecoder(Table.rounded(probabilities, epsilon), request.workload.queries, prior)
    decoder.check_unbiased()
    return decoder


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
