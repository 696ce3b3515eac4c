"""Schemes: modules composed under one budget, after Kellaris, Papadopoulos and Papadias."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ldpsim import workloads
from ldpsim.accounting.budget import split
from ldpsim.central.measured import Measured
from ldpsim.central.mechanism import Curator, Request
from ldpsim.central.ranges.modules import (
    EachBin,
    FixedQueries,
    Hierarchical,
    Measurement,
    TunedTree,
)
from ldpsim.central.ranges.smoothing import Smoothing
from ldpsim.central.target import Target
from ldpsim.errors import InputError
from ldpsim.estimate import Estimate
from ldpsim.populations import Population

Module = Smoothing | Measurement

# The groups' strategy is designed on this many of the queries.
_DESIGNED_ON = 2048


@dataclass(frozen=True, eq=False)
class Smoothed(Curator):
    """Group the bins with one part of ε, and measure the groups' sums with the rest.

    Spreading a sum evenly is biased by an amount that is not known, so there is no interval.
    """

    request: Request
    smoothing: Smoothing
    measurement: Measurement
    target: Target

    def release(self, population: Population, rng: np.random.Generator) -> Estimate:
        counts, clients = population.histogram().astype(float), population.clients
        own, later = split(self.request.epsilon, [self.smoothing.share, 1 - self.smoothing.share])
        edges = self.smoothing.edges(counts, own, later, rng)
        sums = np.add.reduceat(counts, edges[:-1])
        strategy = self.measurement.strategy(self.target.grouped(edges), quick=True)
        noise = strategy.noise(replace(self.request, epsilon=later))(clients)
        fitted = strategy.infer(noise.add(strategy.measure(sums), rng), clients)
        shares = np.repeat(fitted / np.diff(edges) / clients, np.diff(edges))
        workload, histogram = self.request.workload, partial(np.copy, shares)
        values = workload.queries.apply(shares)
        return Estimate(workload, values, clients, trust="central", histogram=histogram)


def scheme(request: Request, *modules: Module) -> Curator:
    """The curator for a `Smoothing` or none, followed by the modules that measure."""
    smoothing = modules[0] if modules and isinstance(modules[0], Smoothing) else None
    measuring = modules[1:] if smoothing else modules
    measurement: Measurement
    match measuring:
        case () if smoothing:
            measurement = EachBin()
        case (Measurement() as measurement,):
            pass
        case (Hierarchical(branching), FixedQueries()) | (FixedQueries(), Hierarchical(branching)):
            measurement = TunedTree(branching)
        case _:
            raise InputError(
                "a scheme is an optional Smoothing(), and then one of EachBin(), Wavelet(), "
                "Hierarchical() and FixedQueries(), or the last two together"
            )
    target = Target.of(request)
    for module in measuring:
        if isinstance(module, FixedQueries) and module.workload is not None:
            fixed = workloads.as_workload(module.workload)
            if fixed.domain.size != target.size:
                raise InputError(
                    f"the fixed queries have {fixed.domain.size:,} bins, not {target.size:,}"
                )
            target = Target.of(replace(request, workload=fixed))
    if not smoothing:
        return Measured.of(request, measurement.strategy(target), request.workload.queries)
    smoothing.check_size(target.size)
    return Smoothed(request, smoothing, measurement, target.sample(_DESIGNED_ON))


def smoothed_prefix(request: Request) -> Curator:
    """Smoothing, and then the strategy for prefixes, of which any range is a difference of two."""
    prefixes = workloads.prefix(Target.of(request).size)
    return scheme(request, Smoothing(), FixedQueries(prefixes))
