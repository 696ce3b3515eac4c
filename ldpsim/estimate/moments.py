"""The variance of a number, from its mean and its mean square."""

from collections.abc import Iterator

import numpy as np

from ldpsim.estimate.summaries import Answers, Figure, summarize
from ldpsim.workloads import Block
from ldpsim.workloads.numbers import Moments, Variance

# The part of an interval's chance to miss that goes to bounding the mean.
_FOR_THE_MEAN = 0.05
_ROUNDING = 1e-9


@summarize.register
def _(summary: Variance, block: Block, place: slice, answers: Answers) -> Iterator[Figure]:
    """V = r·s − m², for the radius r, the mean m about the centre, and the second answer s.

    Errors d and e in m and s put r·e − 2m·d − d² into V. The linear part is Gaussian, and its
    variance is convex in m, so it is largest at an end of the mean's own interval.
    """
    moments, name = block.queries, f"variance of {block.attributes[0]}"
    assert isinstance(moments, Moments)
    radius, noise = moments.radius, answers.noise

    def plugged_in(mean: float, square: float) -> float:
        return radius * square - (mean - moments.centre) ** 2

    figures = [plugged_in(*answers.values[place])]
    if noise:
        both, unbiased = np.arange(place.start, place.stop), noise.unbiased[place]
        covariance = noise.covariance(both[:, None], both)
        covariance[[0, 1], [0, 1]] = np.maximum(covariance.diagonal(), noise.stderr[place] ** 2)
        wide, narrow = (
            np.max(noise.multiplier(answers.failure * part))
            for part in (_FOR_THE_MEAN, 1 - _FOR_THE_MEAN)
        )
        slack = wide * noise.stderr[place.start]
        means = (unbiased[0] - moments.centre + np.array([-slack, slack])).clip(-radius, radius)
        slopes = np.column_stack([-2 * means, [radius, radius]])
        spread = ((slopes @ covariance) * slopes).sum(axis=1).max()
        rare = (abs(slopes) @ np.sqrt(noise.allowance(answers.failure)[place])).max()
        reach = np.hypot(narrow * np.sqrt(max(spread, 0)), rare) + _ROUNDING * radius**2
        figures[0] += covariance[0, 0]
        centre = plugged_in(*unbiased)
        figures += [min(centre - reach, figures[0]), max(centre + reach + slack**2, figures[0])]
    yield Figure(name, *np.clip(figures, 0, radius**2).tolist())
