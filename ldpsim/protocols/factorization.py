"""The γ₂ factorization mechanism: factor W = RA − θ1ᵀ, and send a noisy column of A."""

import numpy as np

from ldpsim import norms
from ldpsim.arrays import Floats
from ldpsim.cache import cached
from ldpsim.channels.cap import GaussianCap, best_threshold
from ldpsim.errors import NotApplicableError
from ldpsim.protocols.request import Request
from ldpsim.server import CapDecoder

# Solving takes the cube of the smaller side. A matrix with a long one must also be small in all.
MOST_SIDE = 2048
_MOST_WIDE_ENTRIES = 1 << 23


def gamma2(request: Request) -> CapDecoder:
    """The best factorization with a free shift, sent through PrivUnitG."""
    return _mechanism(request, best_threshold(request.epsilon), shift=True)


def textbook(request: Request) -> CapDecoder:
    """The mechanism as first published: no shift, and a hemisphere in place of the cap."""
    return _mechanism(request, threshold=0.0, shift=False)


def _mechanism(request: Request, threshold: float, *, shift: bool) -> CapDecoder:
    matrix = request.matrix(max(MOST_SIDE, _MOST_WIDE_ENTRIES // len(request.workload)))
    if min(matrix.shape) > MOST_SIDE:
        raise NotApplicableError(f"it needs at most {MOST_SIDE:,} queries or that many values")
    (directions,) = cached(_directions, matrix, request.objective, shift)
    channel = GaussianCap.at(directions, threshold, request.epsilon)
    decoder = CapDecoder(channel, request.workload.queries, shift)
    decoder.check_unbiased()
    return decoder


def _directions(matrix: Floats, objective: str, shift: bool) -> tuple[Floats]:
    """The columns of A, scaled so that the longest has length 1, and padded to that length."""
    factorize = norms.gamma2 if objective == "max" else norms.weighted_factorization
    columns = factorize(matrix, shift=shift).right.T
    lengths = np.linalg.norm(columns, axis=1)
    longest = lengths.max() or 1.0
    padding = np.sqrt(1 - (lengths / longest) ** 2)
    return (np.column_stack([columns / longest, padding]),)
