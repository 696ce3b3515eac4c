"""A lower bound on ε from samples of a mechanism's output on two neighbouring inputs."""

import numpy as np
from numpy.typing import ArrayLike

from ldpsim import checks
from ldpsim.arrays import Floats, Ints
from ldpsim.errors import InputError

_THRESHOLDS = 200


def empirical_epsilon(
    first_scores: ArrayLike, second_scores: ArrayLike, confidence: float, delta: float = 0.0
) -> float:
    """An ε that the mechanism exceeds or meets, with this confidence. A low one proves nothing.

    Each score is a number worked out from one independent run, ideally its likelihood ratio. The
    first half of each sample chooses an event, a tail of the scores. The second half gives
    Clopper–Pearson bounds on its probabilities p and q, and so on ln((p − δ) / q).

    >>> rng = np.random.default_rng(0)
    >>> first, second = rng.laplace(0, 1, 100_000), rng.laplace(1, 1, 100_000)
    >>> 0.9 < empirical_epsilon(first, second, confidence=0.999) < 1
    True
    """
    failure = (1 - checks.fraction("the confidence", confidence)) / 2
    if not 0 <= checks.real("delta", delta) < 1:
        raise InputError(f"delta must be at least 0 and below 1, not {delta:g}")
    samples = [np.asarray(scores, float) for scores in (first_scores, second_scores)]
    if any(each.ndim != 1 or len(each) < 2 or np.isnan(each).any() for each in samples):
        raise InputError("an audit needs two lists of at least two scores each, with no NaN")
    choosing = [np.sort(each[: len(each) // 2]) for each in samples]
    testing = [np.sort(each[len(each) // 2 :]) for each in samples]
    pooled = np.sort(np.concatenate(choosing))
    # Rare events tell most, so the candidates crowd towards both ends.
    ranks = np.geomspace(1, len(pooled) / 2, _THRESHOLDS).astype(int)
    thresholds = np.unique(pooled[np.concatenate([ranks - 1, -ranks])])
    ratios = _ratios(choosing, thresholds, failure, delta)
    event, place = np.unravel_index(ratios.argmax(), ratios.shape)
    ratio = _ratios(testing, thresholds[[place]], failure, delta)[event, 0]
    return float(np.log(max(ratio, 1.0)))


def clopper_pearson(hits: Ints, runs: int, failure: float) -> tuple[Floats, Floats]:
    """A lower and an upper bound on a probability, each wrong with probability `failure`.

    >>> [round(float(bound), 3) for bound in clopper_pearson(np.array(5), 10, 0.025)]
    [0.187, 0.813]
    """
    from scipy.special import betaincinv

    def lower(count: Ints) -> Floats:
        return np.where(count > 0, betaincinv(np.maximum(count, 1), runs - count + 1, failure), 0)

    return lower(hits), 1 - lower(runs - hits)


def _ratios(samples: list[Floats], thresholds: Floats, failure: float, delta: float) -> Floats:
    """Lower bounds on (p − δ) / q: for each tail and each order of the inputs, by threshold."""
    bounds = []
    for ordered in samples:
        at_most = np.searchsorted(ordered, thresholds, side="right")
        at_least = len(ordered) - np.searchsorted(ordered, thresholds, side="left")
        bounds.append(clopper_pearson(np.stack([at_most, at_least]), len(ordered), failure))
    (first_low, first_high), (second_low, second_high) = bounds
    return np.vstack([(first_low - delta) / second_high, (second_low - delta) / first_high])
