import numpy as np
import pytest

import ldpsim
from ldpsim.central.demonstrations import Release, membership, reconstruct, reconstruction
from ldpsim.errors import InputError, LimitError
from ldpsim.scenario.runner import read_task, run_task
from tests.auditing import audited_epsilon

PRIVATE = [Release(1.0), Release(1.0, 1e-6)]


@pytest.mark.parametrize("solver", ["least-squares", "linear-program"])
def test_enough_sums_give_the_column_away_unless_they_are_private(solver):
    assert reconstruction(100, 100, Release(), solver, rng=0) == 1
    assert reconstruction(100, 400, Release(rounding=3), solver, rng=0) == 1
    assert reconstruction(100, 10, Release(), solver, rng=0) < 0.8
    for release in PRIVATE:
        assert reconstruction(100, 200, release, solver, rng=0) < release.recovery_ceiling < 0.74


def test_the_linear_program_survives_wild_sums():
    rng = np.random.default_rng(0)
    subsets, secret = rng.integers(2, size=(200, 50)), rng.integers(2, size=50)
    sums = subsets @ secret + 1000 * (np.arange(200) < 10)
    assert (reconstruct(subsets, sums, "linear-program") == secret).all()
    assert (reconstruct(subsets, sums) != secret).any()


def test_enough_means_give_members_away_unless_they_are_private():
    """Each mean is of 1,000 records, so 0.035 is 5 standard errors of a 5% rate."""

    def mean(attributes, release):
        return np.mean([membership(150, attributes, release, seed) for seed in range(10)], axis=0)

    detected, false_alarms, auc = mean(3000, Release())
    assert min(detected, auc) > 0.98
    assert false_alarms == pytest.approx(0.05, abs=0.035)
    assert mean(10, Release())[0] < 0.2
    for release in PRIVATE:
        assert mean(3000, release)[0] < release.detection_ceiling < 0.14


@pytest.mark.parametrize("delta", [0, 1e-3])
def test_the_private_releases_pass_an_audit_that_too_little_noise_fails(delta):
    def audit(changed):
        def run(counts, runs, rng):
            return Release(1.0, delta).publish(np.tile(counts, (runs, 1)), changed, rng)

        return audited_epsilon(run, np.zeros(25), np.ones(25), runs=4000, delta=delta)

    assert audit(25) <= 1 < audit(1)


def test_limits():
    with pytest.raises(LimitError):
        reconstruction(10**6, 10, Release())
    with pytest.raises(LimitError):
        membership(10, 10**7, Release())


def run(tmp_path, text):
    path = tmp_path / "scenario.yaml"
    path.write_text(f"clients: 40\ntrials: 2\n{text}")
    return ldpsim.run_scenario(path)


@pytest.mark.parametrize(
    ("task", "metric"),
    [
        ("{kind: reconstruction, queries: 80}", "recovered"),
        ("{kind: membership, attributes: 2e3}", "detected"),
    ],
)
def test_the_tasks_mark_each_method_with_its_trust(tmp_path, task, metric):
    means = run(tmp_path, f"task: {task}\nepsilon: [0.5, 1]").means()
    assert means["trust"].tolist() == ["none", "none", "central", "central"]
    assert means[metric][0] == 1 > means[metric][2]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("task: {kind: membership, attributes: 0}", "at least 1"),
        ("task: {kind: membership, attributes: 5}\nmethods: central-gaussian", "delta"),
        ("task: {kind: membership, attributes: 5}\nmethods: exakt", "exact"),
        ("task: {kind: reconstruction, queries: 1e7}", "limit"),
        ("task: {kind: reconstruction, queries: 5}\npopulation: {dataset: rand-hie}", "simulates"),
    ],
)
def test_mistakes_in_a_scenario_are_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        run(tmp_path, text)


def test_the_headline_says_what_the_attack_reached(tmp_path):
    means = run(
        tmp_path, "task: {kind: reconstruction, queries: 80}\nmethods: central-laplace"
    ).means()
    _, findings = run_task(read_task(tmp_path / "scenario.yaml"), None, 1, None)
    assert f"up to {means['recovered'][0]:.0%} of the secret bits" in findings.conclusion[0]
