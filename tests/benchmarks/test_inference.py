"""The accuracy of the estimators and the holdout, and the speed of an estimate."""

import numpy as np
import pytest

from ldpsim import inference, run_scenario
from tests.benchmarks.timing import cpu_seconds
from tests.scenarios import SHIPPED

FAMILIES = {
    "Bernoulli": (inference.bernoulli(), 0.1, None),
    "Poisson": (inference.poisson(), 4, (0, 20)),
    "Gaussian": (inference.gaussian(1), 1.3, (-5, 5)),
    "exponential": (inference.exponential(), 2, (0.5, 10)),
}
SIZES = [10**power for power in range(2, 7)]


def rmse(estimates, theta):
    return np.sqrt(np.mean((estimates - theta) ** 2))


@pytest.mark.parametrize(
    ("scale", "within"), [(1, (-10, 10)), (1, (-1e6, 1e6)), (1, None), (None, None)]
)
def test_a_gaussian_mean_against_no_privacy(scale, within):
    rng = np.random.default_rng(0)
    private = inference.estimator(inference.gaussian(scale), 0.5, within=within)
    samples = rng.normal(3, 1, (600, 10_000))
    estimates = np.array([private.estimate(row, rng) for row in samples])
    ratio = rmse(estimates, 3) / rmse(samples.mean(axis=1), 3)
    print(f"\nn = 10,000, ε = 0.5, scale {scale}, range {within}: {ratio:.3f} × the plain RMSE")
    assert ratio < 1.1


@pytest.mark.parametrize("name", FAMILIES)
def test_error_over_the_local_rate(name):
    family, theta, within = FAMILIES[name]
    settings = {
        "high privacy, ε = 1/√n": ("central", lambda n: n**-0.5),
        "low privacy, ε = 1": ("central", lambda n: 1),
        "local, ε = 1": ("local", lambda n: 1),
    }
    print(f"\n{name}, for n from 1e2 to 1e6")
    for label, (trust, epsilon) in settings.items():
        ratios = []
        for n in SIZES:
            found = inference.estimator(family, epsilon(n), trust, within=within)
            rate = inference.local_rate(family, theta, n, epsilon(n), trust, within)
            ratios.append(rmse(found.simulate(theta, n, 400, n), theta) / rate)
        print(f"  {label:24}", *(f"{ratio:5.2f}" for ratio in ratios))
        assert 0.5 < min(ratios) <= max(ratios) < 8
        assert ratios[-1] < 2


def test_the_reusable_holdout():
    results = run_scenario(SHIPPED / "reusable-holdout.yaml").results
    table = results[results["features"] == 500].groupby(["method", "metric"])["value"]
    print("\n", table.agg(["mean", "std"]).round(4))
    assert table.mean()["naive", "reported_accuracy"] == pytest.approx(0.63, abs=0.005)
    assert table.mean()["thresholdout", "reported_accuracy"] == pytest.approx(0.51, abs=0.005)


@pytest.mark.parametrize("size", [10**5, 10**7])
def test_an_estimate_costs_a_few_sorts(size):
    records = np.random.default_rng(0).normal(3, 2, size)
    private = inference.estimator(inference.gaussian(), 1)
    spent = cpu_seconds(lambda: private.estimate(records), 2)[0]
    ratio = spent / cpu_seconds(lambda: np.sort(records), 2)[0]
    print(f"\n{size:,} records, nothing declared: {spent:.3f} s, or {ratio:.1f} sorts")
    assert ratio < 100
