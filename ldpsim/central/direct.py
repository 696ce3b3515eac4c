"""The Laplace and Gaussian mechanisms: the same noise on every answer."""

from dataclasses import replace

import numpy as np

from ldpsim.central.linear import Decoded
from ldpsim.central.mechanism import Request
from ldpsim.central.sensitivity import sensitivity
from ldpsim.workloads import Dense


def direct(request: Request) -> Decoded:
    """Noise on each query, scaled to the largest distance between two columns."""
    from scipy.sparse import eye_array

    workload = request.workload
    noise = request.noise(sensitivity(workload, request.norm), len(workload))
    # Summing a large constant would bring rounding errors that the sensitivity does not cover.
    offset, blocks = np.zeros(len(workload)), []
    nearest_zero = np.clip(0, *workload.limits)
    for block, place in workload.sections():
        if isinstance(block.queries, Dense) and nearest_zero[place].any():
            offset[place] = nearest_zero[place]
            block = replace(block, queries=Dense(block.queries.matrix - offset[place, None]))
        blocks.append(block)
    summed = replace(workload, blocks=tuple(blocks)) if offset.any() else workload
    return Decoded(workload, noise, summed.totals, eye_array(len(workload), format="csr"), offset)
