"""Points and labels, in every form, reach the right column of the loss matrix."""

import numpy as np
import pandas as pd
import pytest

from ldpsim import Categories, Domain, InputError, Integers, Population, concepts

PEOPLE = pd.DataFrame({"age": [30, 31, 32, 32], "job": list("abba"), "rich": list("NNYN")})
AGE, JOB = Integers("age", 30, 32), Categories("job", ["a", "b"])


@pytest.mark.parametrize(
    ("labels", "positive"),
    [
        ([1, -1, 1], None),
        ([1, 0, 1], None),
        ([True, False, True], None),
        (np.array([1.0, -1.0, 1.0]), None),
        (["spam", "ham", "spam"], "spam"),
        (pd.Series(["b", "a", "b"], dtype="category"), "b"),
        ([0, 1, 0], 0),
        (["a", "A", "a"], "a"),
    ],
)
def test_labels_in_every_form(labels, positive):
    assert concepts.thresholds(4).encode([3, 3, 0], labels, positive).tolist() == [3, 7, 0]


@pytest.mark.parametrize(
    ("labels", "positive", "message"),
    [
        ([1, 0, -1], None, "±1, 0/1 or booleans"),
        (["a", "b", "a"], None, "name the `positive` one"),
        (["a", "b", "a"], "A", "'A' or one other"),
        (["a", None, "a"], "a", "row 1 .* missing"),
        ([1, np.nan, 0], None, "row 1 .* missing"),
        ([1, 0], None, "3 points but 2 labels"),
    ],
)
def test_unclear_labels_are_refused(labels, positive, message):
    with pytest.raises(InputError, match=message):
        concepts.thresholds(4).encode([0, 1, 2], labels, positive)


def test_a_point_outside_the_class_never_becomes_another_label():
    with pytest.raises(InputError, match="outside"):
        concepts.thresholds(4).encode([4], [1])


def test_a_grid_point_is_a_row_or_its_index():
    bits = concepts.conjunctions(3)
    assert bits.encode([[1, 1, 0]], [-1]) == bits.encode([6], [-1]) == [14]


@pytest.mark.parametrize("values", ["NY", "YN"])
@pytest.mark.parametrize("make", [concepts.stumps, concepts.rectangles, concepts.rules])
def test_losses_on_a_table_are_the_shares_of_wrong_predictions(make, values):
    found = make(Domain(AGE, Categories("rich", list(values)), JOB), label="rich", positive="Y")
    truth = np.where(PEOPLE["rich"] == "Y", 1, -1)
    expected = [np.mean(found.predict(index, PEOPLE) != truth) for index in range(len(found))]
    for table in PEOPLE, found.encode(PEOPLE, PEOPLE["rich"]):
        assert found.losses(Population.of(found.domain, table)) == pytest.approx(expected)


@pytest.mark.parametrize("over", [Domain(AGE, JOB), [3, 2]])
def test_a_class_with_no_declared_label(over):
    found, points = (
        concepts.stumps(over),
        PEOPLE if isinstance(over, Domain) else np.eye(2, dtype=int),
    )
    clients = Population.of(found.domain, found.encode(points, found.predict(2, points)))
    assert found.losses(clients)[[2, 4]].tolist() == [0, 1]


def test_populations_from_weights_and_from_a_planted_concept():
    found, weights = concepts.stumps([3, 2]), np.random.default_rng(0).dirichlet(np.ones(12))
    assert found.losses(found.population(weights)) == pytest.approx(found.loss_matrix @ weights)
    assert found.losses(found.planted("x1 > 0", noise=0.2))[-2:] == pytest.approx([0.2, 0.8])


@pytest.mark.parametrize(
    ("label", "message"),
    [
        (Categories("y", list("abc")), "exactly two values"),
        (Categories("y", ["yes"], missing="unknown"), "exactly two values"),
        (Categories("y", list("ab")), "counts as yes"),
    ],
)
def test_a_declared_label_has_two_values_and_a_known_positive(label, message):
    with pytest.raises(InputError, match=message):
        concepts.stumps(Domain(AGE, label), label="y")


@pytest.mark.parametrize(("label", "positive"), [("yes", "Yes"), ("1", 1)])
def test_one_client_s_misspelt_label_is_not_taken_as_negative(label, positive):
    with pytest.raises(InputError, match="nearly the positive one"):
        concepts.thresholds(4).encode([3], [label], positive)
    assert concepts.thresholds(4).encode([3], ["no"], positive).tolist() == [7]


def test_none_is_a_missing_label():
    with pytest.raises(InputError, match=r"row 1 .*the label is missing"):
        concepts.thresholds(4).encode([0, 1], [1, None])
