"""A one-parameter family of your own, worked out numerically."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from ldpsim.arrays import Floats
from ldpsim.errors import InputError
from ldpsim.inference.families import Family, Numbers, Range
from ldpsim.inference.grids import LARGEST
from ldpsim.inference.laws import CELLS, Atoms, as_law

_CHECKED = 9


@dataclass(frozen=True, eq=False)
class OwnFamily(Family):
    distribution: Callable[[float], Any]
    function: Callable[[Floats], Any]
    limits: Range = Family.limits
    name, bounded = "given", True

    def at(self, theta: float) -> Any:
        return self.distribution(theta)

    def statistic(self, records: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return np.asarray(self.function(records), float)

    @cached_property
    def spacing(self) -> float:  # type: ignore[override]
        law = as_law("the family", self.at(sum(self.limits) / 2))
        if not isinstance(law, Atoms):
            return 0.0
        return float(min(np.diff(np.unique(self.statistic(law.values))), default=1.0))

    @cached_property
    def support(self) -> Range:  # type: ignore[override]
        """A discrete T has an end where both ends of the range agree on one."""
        first, last = (self.cells(theta, CELLS)[0] for theta in self.limits)
        low = first.min() if self.spacing and first.min() == last.min() else -LARGEST
        return float(low), LARGEST

    def mean(self, theta: Numbers) -> Numbers:
        return self._expected(lambda values: values, theta)

    def deviation(self, theta: Numbers) -> Numbers:
        return np.sqrt(self._expected(lambda t, mean: (t - mean) ** 2, theta, self.mean(theta)))

    def above(self, theta: Numbers, cut: Numbers) -> Numbers:
        return self._expected(np.greater, theta, cut)

    def excess(self, theta: Numbers, cut: Numbers) -> Numbers:
        return self._expected(lambda values, cut: np.maximum(values - cut, 0), theta, cut)

    def share(self, theta: Numbers, low: Numbers, high: Numbers) -> Numbers:
        return self._expected(lambda t, a, b: ((t - a) / (b - a)).clip(0, 1), theta, low, high)

    def with_share(self, share: Floats, low: Floats, high: Floats, within: Range) -> Floats:
        cases = zip(share, low, high, strict=True)
        return np.array([_solve(self.share, within, *case) for case in cases])

    def with_mean(self, mean: Floats, within: Range) -> Floats:
        return np.array([_solve(self.mean, within, each) for each in mean])

    def _fit(self, records: Floats) -> Any:
        return True

    def _expected(self, function: Callable[..., Any], theta: Numbers, *given: Numbers) -> Numbers:
        thetas, *columns = np.broadcast_arrays(theta, *given)
        found = np.empty(thetas.shape)
        for each in np.unique(thetas):
            (values, masses), chosen = _cells(self, float(each)), thetas == each
            found[chosen] = function(values, *(c[chosen][:, None] for c in columns)) @ masses
        return found[()]


def exponential_family(
    distribution: Callable[[float], Any],
    within: Any,
    statistic: Callable[[Floats], Any] = np.asarray,
) -> Family:
    """The family whose records follow `distribution(θ)`, for θ in a range.

    `distribution` gives a frozen scipy distribution or a probability vector. `statistic` is the
    sufficient statistic T of each record, with the sign that makes its mean rise with θ.

    >>> from scipy import stats
    >>> spread = exponential_family(lambda sigma: stats.norm(0, sigma), (0.1, 10), np.square)
    >>> round(float(spread.mean(3.0)), 6)
    9.0
    """
    if not (callable(distribution) and callable(statistic)):
        raise InputError("`distribution` and `statistic` must be functions: of θ, and of records")
    if within is None:
        raise InputError("a family of your own needs the range of θ")
    limits = OwnFamily(distribution, statistic).checked(within)
    family = OwnFamily(distribution, statistic, limits)
    means = family.mean(np.linspace(*limits, _CHECKED))
    if not (np.isfinite(means).all() and (np.diff(means) > 0).all()):
        raise InputError(
            "the statistic's mean must be finite, and rise with θ. If it falls, negate it"
        )
    return family


@lru_cache(maxsize=32)
def _cells(family: OwnFamily, theta: float) -> tuple[Floats, Floats]:
    """Freezing a scipy distribution is slow, and a search comes back to the same θ."""
    return family.cells(theta, CELLS)


def _solve(rising: Callable[..., float], within: Range, target: float, *given: float) -> float:
    from scipy.optimize import brentq

    def surplus(theta: float) -> float:
        return float(rising(theta, *given) - target)

    low, high = within
    if surplus(low) >= 0 or surplus(high) <= 0:
        return low if surplus(low) >= 0 else high
    return float(brentq(surplus, low, high, xtol=math.ulp(high - low), rtol=1e-9, maxiter=200))
