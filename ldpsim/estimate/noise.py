"""The error of unbiased answers, and the intervals that follow from it."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist

from ldpsim.arrays import Floats, Ints


def normal_multiplier(failure: float) -> float:
    """How many standard errors a Gaussian error exceeds, either way, with this probability.

    >>> round(normal_multiplier(0.05), 2)
    1.96
    """
    return -NormalDist().inv_cdf(failure / 2)


@dataclass(frozen=True, eq=False)
class Noise:
    """What is known of the error of `unbiased`, the answers before any projection.

    `covariance(first, second)` takes two arrays of query numbers that broadcast against each
    other. `multiplier(failure)` is as `normal_multiplier`, for errors with other tails.
    """

    unbiased: Floats
    stderr: Floats
    covariance: Callable[[Ints, Ints], Floats]
    multiplier: Callable[[float], float | Floats] = normal_multiplier
