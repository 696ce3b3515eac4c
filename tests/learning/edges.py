"""Distributions at the edge of each promise, and how often a procedure succeeds on them."""

import numpy as np
from scipy.optimize import linprog

from ldpsim.learning import Refuter
from ldpsim.simulation import collect

JUST_OVER = 1.001


def one_best(concepts, best, alpha, *, realizable=False):
    """The other concepts are just over α worse than `best`, or as near to that as they can be."""
    losses = concepts.loss_matrix
    gaps = np.delete(losses, best, axis=0) - losses[best]
    exact = [(losses[best], 0)] if realizable else []
    return _solve(concepts, gaps.sum(axis=0), gaps, alpha * JUST_OVER, exact)


def barely_fits(concepts, best, theta):
    """One concept has the loss θ, and the others, which could only help, as much as they can."""
    losses = concepts.loss_matrix
    return _solve(concepts, -losses.sum(axis=0), losses, theta, [(losses[best], theta)])


def barely_refuted(concepts, loss):
    """Every concept has this loss, or as little more as it can."""
    losses = concepts.loss_matrix
    return _solve(concepts, losses.sum(axis=0), losses, loss, [])


def edges(procedure, bests):
    """The populations at the edge of a learner's or a refuter's promise."""
    concepts, alpha = procedure.concepts, procedure.alpha
    if isinstance(procedure, Refuter):
        fitting = [barely_fits(concepts, best, procedure.theta) for best in bests]
        return [barely_refuted(concepts, procedure.theta + alpha), *fitting]
    return [one_best(concepts, best, alpha, realizable=procedure.realizable) for best in bests]


def failures(procedure, population, clients, trials, rng):
    """In how many trials the answer breaks the promise."""
    losses, count = procedure.concepts.losses(population), 0
    for _ in range(trials):
        result = procedure.decide(collect(procedure.protocol, population.draw(clients, rng), rng))
        if not isinstance(procedure, Refuter):
            count += losses[result.index] > losses.min() + procedure.alpha
        elif result.fits:
            count += losses.min() >= procedure.theta + procedure.alpha - 1e-7
        else:
            count += losses.min() <= procedure.theta + 1e-7
    return count


def _solve(concepts, cost, rows, least, exact):
    equal = [(np.ones(len(cost)), 1), *exact]
    found = linprog(
        cost, -rows, np.full(len(rows), -least), *map(np.array, zip(*equal, strict=True))
    )
    assert found.success
    return concepts.population(found.x.clip(0))
