"""A seeded audit of any vectorised mechanism on two neighbouring inputs."""

import numpy as np

from ldpsim.audit.bound import empirical_epsilon

FALSE_ALARM = 1e-6


def audited_epsilon(mechanism, first, second, *, runs=40_000, delta=0.0, score=None, seed=0):
    """A lower bound on ε, which passes the true one with probability under `FALSE_ALARM`.

    `mechanism(data, runs, rng)` returns one output for each run, as (runs,) or (runs, ...).
    `score(outputs)` turns them into one number a run. Without it, a number is its own score, and
    an array is scored by a likelihood ratio that is fitted on runs of its own.
    """
    rng = np.random.default_rng(seed)

    def sample(data):
        return np.asarray(mechanism(data, runs, rng))

    outputs = sample(first), sample(second)
    if score is None and outputs[0].ndim > 1:
        score = _fitted_score(sample(first), sample(second))
    scores = outputs if score is None else map(score, outputs)
    return empirical_epsilon(*scores, 1 - FALSE_ALARM, delta)


def _fitted_score(first, second):
    """The log likelihood ratio of independent entries: Laplace if their tails are heavy."""
    first, second = (each.reshape(len(each), -1).astype(float) for each in (first, second))
    near, far = first.mean(axis=0), second.mean(axis=0)
    spread = np.maximum(first.std(axis=0) + second.std(axis=0), 1e-12) / 2
    power = np.where((((first - near) / spread) ** 4).mean(axis=0) > 4.5, 1, 2)

    def score(outputs):
        flat = outputs.reshape(len(outputs), -1)
        lengths = [(abs(flat - centre) / spread) ** power for centre in (near, far)]
        return (lengths[0] - lengths[1]) @ np.where(power == 1, 2**0.5, 0.5)

    return score
