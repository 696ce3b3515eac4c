"""Figures that are not linear in the answers, with intervals that account for the ratio.

A share N/D within a group equals r exactly when N − r·D is 0, and that is linear. So an interval
holds every r for which the estimate of N − r·D is within its own noise of 0 (Fieller's method).
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import singledispatch
from typing import Any, NamedTuple

import numpy as np

from ldpsim.arrays import Floats, Ints
from ldpsim.domain import Domain
from ldpsim.estimate.noise import Noise
from ldpsim.workloads import Block, Summary
from ldpsim.workloads.telemetry import Quantiles, Rate

Section = tuple[Block, slice]

_TIE = 1e-12


class Figure(NamedTuple):
    """One row of `Estimate.summaries`. The ends are NaN where no interval exists."""

    query: str
    estimate: Any
    low: Any = np.nan
    high: Any = np.nan


@dataclass(frozen=True)
class Answers:
    """What a summary is worked out from. An interval may miss with probability `failure`."""

    domain: Domain
    values: Floats
    noise: Noise | None
    failure: float

    def reach(self, first: Ints, second: Ints) -> Floats:
        """The covariance of pairs of queries, scaled so that its root is an interval's reach."""
        assert self.noise
        multiplier = np.max(self.noise.multiplier(self.failure))
        return np.asarray(self.noise.covariance(first, second) * multiplier**2)


@singledispatch
def summarize(summary: Summary, block: Block, place: slice, answers: Answers) -> Iterator[Figure]:
    """The figures of one block. Each kind of summary registers its own."""
    raise NotImplementedError(type(summary))


@summarize.register
def _(summary: Quantiles, block: Block, place: slice, answers: Answers) -> Iterator[Figure]:
    attribute = answers.domain[block.attributes[-1]]
    last = attribute.levels - 1
    by_group = np.arange(place.start, place.stop).reshape(-1, attribute.levels)
    for group, queries in zip(_groups(answers.domain, block), by_group, strict=True):
        values, total = answers.values[queries], queries[-1:]
        if answers.noise:
            own, shared = answers.reach(queries, queries), answers.reach(queries, total)
        for at in summary.at:
            # Counting is right for a rising curve, and steady for a noisy one.
            codes = [np.count_nonzero(values - at * values[-1] < -_TIE)]
            if answers.noise:
                excess = answers.noise.unbiased[queries] - at * answers.noise.unbiased[total]
                reach = np.sqrt(np.maximum(own - 2 * at * shared + at**2 * own[-1], 0)) + _TIE
                codes.append(np.flatnonzero(excess + reach >= 0).min(initial=codes[0]))
                codes.append(np.flatnonzero(excess - reach < 0).max(initial=codes[0] - 1) + 1)
            figures = [attribute.value(min(int(code), last)) for code in codes]
            yield Figure(f"p{100 * at:g} of {attribute.name}{group}", *figures)


@summarize.register
def _(summary: Rate, block: Block, place: slice, answers: Answers) -> Iterator[Figure]:
    condition = answers.domain[block.attributes[-1]].equals(summary.code)
    part = np.arange(place.start, place.stop, 2)
    whole = part + 1
    sizes = answers.values[whole]
    rates = np.divide(answers.values[part], sizes, np.full(len(part), np.nan), where=sizes > 0)
    columns = [rates.clip(0, 1)]
    if answers.noise:
        n, d = answers.noise.unbiased[part], answers.noise.unbiased[whole]
        a = d * d - answers.reach(whole, whole)
        b = n * d - answers.reach(part, whole)
        c = n * n - answers.reach(part, part)
        # A group that cannot be told from an empty one could have any rate.
        known = (a > 0) & (d > 0)
        a, root = np.where(known, a, 1), np.sqrt(np.maximum(b * b - a * c, 0))
        columns.append(np.fmin(np.where(known, (b - root) / a - _TIE, 0).clip(0, 1), columns[0]))
        columns.append(np.fmax(np.where(known, (b + root) / a + _TIE, 1).clip(0, 1), columns[0]))
    for group, *figures in zip(_groups(answers.domain, block), *columns, strict=True):
        yield Figure(f"rate of {condition}{group}", *figures)


def _groups(domain: Domain, block: Block) -> list[str]:
    if len(block.attributes) == 1:
        return [""]
    by = domain.select(block.attributes[:-1])
    return [
        " where " + " and ".join(each.equals(code) for each, code in zip(by, codes, strict=True))
        for codes in by.unflatten(np.arange(by.size)).tolist()
    ]
