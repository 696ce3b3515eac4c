"""The Laplace and Gaussian mechanisms: the same noise on every answer."""

from dataclasses import replace

import numpy as np

from ldpsim.central.linear import Decoded
from ldpsim.central.mechanism import Request
from ldpsim.central.sensitivity import sensitivity
from ldpsim.workloads import Dense
from ldpsim.workloads.numbers import Moments


def direct(request: Request) -> Decoded:
    """Noise on each query, scaled to the largest distance between two columns."""
    from scipy.sparse import eye_array

    workload = request.workload
    noise = request.noise(sensitivity(workload, request.norm), len(workload))
    # Summing a large constant would bring rounding errors that the sensitivity does not cover.
    offset, blocks = np.clip(0.0, *workload.limits), []
    for block, place in workload.sections():
        queries, shift = block.queries, offset[place]
        if isinstance(queries, Dense) and shift.any():
            queries = Dense(queries.matrix - shift[:, None])
        elif isinstance(queries, Moments):
            queries = replace(queries, low=queries.low - shift[0], high=queries.high - shift[0])
            shift[1:] = 0
        else:
            shift[:] = 0
        blocks.append(replace(block, queries=queries) if shift.any() else block)
    summed = replace(workload, blocks=tuple(blocks)) if offset.any() else workload
    return Decoded(workload, noise, summed.totals, eye_array(len(workload), format="csr"), offset)
