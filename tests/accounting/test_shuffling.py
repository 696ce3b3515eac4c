import math

import numpy as np
import pytest
from scipy import stats

import ldpsim
from ldpsim import NotApplicableError, PrivacyError, workloads
from ldpsim.accounting import shuffling


def test_the_published_figures():
    assert shuffling.closed_form_epsilon(4, 1e5, 1e-6) == pytest.approx(0.53780, abs=1e-5)
    # The authors' own search stops at 0.1728, a little above the bound that it approaches.
    assert 0.168 < shuffling.shuffled_epsilon(4, 1e5, 1e-6) <= 0.1728


@pytest.mark.parametrize(("local", "clients", "epsilon"), [(1, 40, 0.3), (2, 150, 0.8), (3, 1, 1)])
def test_delta_is_the_divergence_of_the_clone_counts(local, clients, epsilon):
    truthful, delta = 1 / (1 + math.exp(-local)), 0
    for clones in range(clients):
        before, after = (
            stats.binom.pmf(np.arange(clones + 2) - one, clones, 0.5) for one in (1, 0)
        )
        p = truthful * before + (1 - truthful) * after
        excess = np.maximum(p - math.exp(epsilon) * p[::-1], 0).sum()
        delta += stats.binom.pmf(clones, clients - 1, math.exp(-local)) * excess
    assert shuffling.shuffled_delta(local, clients, epsilon) == pytest.approx(delta, rel=1e-9)


def test_the_bound_holds_for_shuffled_randomized_response():
    local, clients, epsilon = 2.0, 500, 0.3
    flip = 1 / (1 + math.exp(local))
    others = stats.binom.pmf(np.arange(clients), clients - 1, flip)
    zero, one = np.convolve(others, [1 - flip, flip]), np.convolve(others, [flip, 1 - flip])
    exact = max(
        np.maximum(a - math.exp(epsilon) * b, 0).sum() for a, b in [(zero, one), (one, zero)]
    )
    assert 0 < exact <= shuffling.shuffled_delta(local, clients, epsilon)


@pytest.mark.parametrize("clients", [1, 1000, 10**9])
def test_the_inverse_stays_on_the_safe_side(clients):
    local = shuffling.local_epsilon(0.5, clients, 1e-8)
    assert shuffling.shuffled_delta(local, clients, 0.5) <= 1e-8
    assert shuffling.shuffled_delta(local + 0.01, clients, 0.5) > 1e-8


def test_amplification_is_claimed_only_after_a_shuffle():
    protocol = ldpsim.design(workloads.histogram(4), 2.0, "grr")
    transcript = protocol.randomizer.randomize(np.arange(10_000) // 2500, rng=0)
    with pytest.raises(PrivacyError, match="not been shuffled"):
        protocol.shuffled_epsilon(transcript, 1e-6)
    shuffled = transcript.shuffle(rng=1)
    assert protocol.shuffled_epsilon(shuffled, 1e-6) < 0.2
    assert abs(stats.spearmanr(shuffled.messages, np.arange(10_000)).statistic) < 0.06
    assert sorted(shuffled.messages) == sorted(transcript.messages)
    with pytest.raises(NotApplicableError, match="public"):
        shuffling.check_anonymous(ldpsim.Domain(ldpsim.Integers("zone", 0, 3, public=True)))
