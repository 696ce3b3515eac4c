"""Kearns's learner, at sizes where the concept matrix cannot be written out."""

import numpy as np
import pytest

import ldpsim
from ldpsim import Categories, Domain, Population, concepts, learning
from ldpsim.simulation import collect


@pytest.fixture(scope="module")
def learner():
    return learning.kearns_learner(30, epsilon=1.0, alpha=0.1)


@pytest.fixture(scope="module")
def edge(learner):
    """The first bit decides. Each other literal is harmful enough that 28 of them exceed α."""
    rows = np.vstack([1 - np.eye(30, dtype=int), np.ones(30, int)])
    points = Population(learner.examples.features, rows, np.r_[0.3, [0.0036] * 29, 0.5956])
    return learner.examples.labelled(points, rows[:, 0] == 1)


def results(learner, population, clients, trials=20):
    rng = np.random.default_rng(0)
    for _ in range(trials):
        yield learner.decide(collect(learner.protocol, population.draw(clients, rng), rng))


def test_30_bits_at_the_edge_of_the_promise(learner, edge):
    # At β = 10⁻⁴, 20 trials raise a false alarm with probability under 0.002.
    for result in results(learner, edge, learner.clients_needed(1e-4)):
        low, high = result.interval(1 - 1e-4)
        assert result.name == "x0 = 1"
        assert low <= result.loss_on(edge) <= high < 0.1
        assert result.predict([[1] + [0] * 29, [0] + [1] * 29]).tolist() == [1, -1]


def test_far_fewer_clients_fail_and_say_so(learner, edge):
    found = list(results(learner, edge, learner.clients_needed() // 100))
    assert sum(result.loss_on(edge) > 0.1 for result in found) > 10
    assert all(result.interval()[1] >= result.loss_on(edge) for result in found)
    assert found[0].accuracy() > 0.5
    assert f"takes {learner.clients_needed():,}" in str(found[0])


def test_negated_literals_on_a_declared_table(tmp_path):
    domain = Domain(Categories(name, ["no", "yes"]) for name in ("fever", "cough", "rash", "flu"))
    designed = learning.kearns_learner(domain, 4.0, 0.3, "blocks", monotone=False, label="flu")
    ldpsim.save(designed, tmp_path / "saved")
    learner = ldpsim.load(tmp_path / "saved")
    answers = np.random.default_rng(0).choice(["no", "yes"], (3, learner.clients_needed(1e-4)))
    table = dict(zip(domain.names[:3], answers, strict=True))
    table["flu"] = np.where((table["fever"] == "yes") & (table["rash"] == "no"), "yes", "no")
    result = learner.decide(learner.randomizer.randomize(table, rng=0))
    assert result.name == "fever = yes and rash = no"
    assert result.to_frame()["query"][0] == "positive and fever = no"


def test_the_forecast_agrees_with_real_designs(learner):
    table = learning.conjunction_forecast(36, 1.0, 0.1).set_index("bits")
    agnostic = learning.agnostic_learner(concepts.conjunctions(6), 1.0, 0.1, "gamma2")
    assert table["kearns"][30] == pytest.approx(learner.clients_needed(), rel=0.02)
    assert 1 < table["gamma2"][6] / agnostic.clients_needed() < 2
    assert 25 <= table.index[table["kearns"] > table["gamma2"]].max() <= 30
