"""Laplace noise that is quick to draw one number at a time, and can be made too small."""

import pytest

from ldpsim.central import exact


def weakened(audit, factor):
    """The result of `audit()` with every Laplace scale divided by `factor`."""

    def geometric(rng, width, size):
        return (rng.standard_exponential(size) * (width / factor)).astype(int)

    def laplace(rng, width, size):
        return geometric(rng, width, size) - geometric(rng, width, size)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(exact, "geometric", geometric)
        patch.setattr(exact, "discrete_laplace", laplace)
        return audit()
