"""The accuracy of the estimators and the holdout, and the speed of an estimate."""

import numpy as np
import pytest
from scipy import stats

from ldpsim import adaptive, inference, run_scenario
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


@pytest.mark.parametrize(
    ("trust", "epsilon"),
    [("central", 0.001), ("central", 0.1), ("central", 8), ("local", 0.1), ("local", 8)],
)
@pytest.mark.parametrize("scale", [2, None])
def test_an_estimate_costs_about_as_much_as_drawing_its_records(trust, epsilon, scale):
    drawing, records = cpu_seconds(lambda: np.random.default_rng(0).normal(3, 2, 10**7), 2)
    private = inference.estimator(inference.gaussian(scale), epsilon, trust)
    spent = cpu_seconds(lambda: private.estimate(records), 3)[0]
    print(f"\n{trust}, ε = {epsilon}, scale {scale}: {spent:.2f} s, {spent / drawing:.1f} draws")
    # An unknown scale is a second median.
    assert spent < (3 if scale else 4) * drawing


@pytest.mark.parametrize("trust", ["central", "local"])
def test_a_family_of_your_own_beside_one_of_ours(trust):
    samples = np.random.default_rng(0).exponential(2, (50, 10_001))
    own = inference.exponential_family(lambda mean: stats.expon(scale=mean), (0.5, 10))

    def seconds(family):
        private = inference.estimator(family, 1, trust, within=(0.5, 10))
        return cpu_seconds(lambda: [private.estimate(row) for row in samples])[0] / len(samples)

    ours, yours = seconds(inference.exponential()), seconds(own)
    print(f"\n{trust}: {1e3 * yours:.1f} ms an estimate, and {1e3 * ours:.1f} ms for ours")
    assert yours < 3 * ours


@pytest.mark.parametrize("private", [False, True])
def test_an_oracle_costs_little_more_than_its_query(private):
    records = np.random.default_rng(0).random(10**7)
    oracle = adaptive.NoiseAddition(records, 1, 3) if private else adaptive.Empirical(records)
    plain = cpu_seconds(lambda: np.square(records).clip(0, 1).mean(), 3)[0]
    spent = cpu_seconds(lambda: oracle.ask(np.square), 3)[0]
    print(f"\n{type(oracle).__name__}: {spent / plain:.1f} times the clipped mean")
    assert spent < 3 * plain
