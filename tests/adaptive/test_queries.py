"""What a query may do with private records, and what its errors may say."""

import traceback

import numpy as np
import pandas as pd
import pytest

from ldpsim import InputError, adaptive

# The two halves are alike, so that a part of the table has the mean and maximum of the whole.
VALUES = np.tile([3.0, 1.0, 4.0, 2.0], 1024)


@pytest.mark.parametrize(
    "query",
    [
        lambda x: x > x.mean(),
        lambda x: x > np.median(x),
        lambda x: x / x.max(),
        lambda x: (x - x.mean()) / x.std(),
        lambda x: x > x[0],
        lambda x: x.cumsum() / 1e4,
        lambda x: np.diff(x, prepend=0) > 0,
        lambda x: np.full(len(x), x[0] / 4),
        lambda x: np.full(len(x), x.mean() / 4),
    ],
)
def test_a_query_that_looks_at_other_records_is_refused(query):
    with pytest.raises(InputError, match="depends on other records"):
        adaptive.NoiseAddition(VALUES, 1, 1).ask(query)


def test_a_lone_record_may_give_a_bare_number():
    assert adaptive.Empirical(VALUES[:, None]).ask(lambda x: x.squeeze() > 2) == 0.5


def test_an_error_quotes_no_private_record():
    names, ranks = pd.Series(["a", "b" * 9, "a"]), {"a": 1}

    def query(column):
        return [ranks[name] for name in column]

    with pytest.raises(InputError, match="raised KeyError") as caught:
        adaptive.NoiseAddition(names, 1, 1).ask(query)
    assert names[1] not in "".join(traceback.format_exception(caught.value))
    with pytest.raises(KeyError, match=names[1]):
        adaptive.Empirical(names).ask(query)


def test_a_misspelt_column_keeps_its_own_error():
    with pytest.raises(KeyError, match="agee"):
        adaptive.NoiseAddition({"age": VALUES}, 1, 1).ask(lambda d: d["agee"] > 2)


@pytest.mark.filterwarnings("error")
def test_no_warning_tells_of_a_negative_record():
    assert adaptive.NoiseAddition([1, -1], 50, 1, rng=0).ask(np.log) == pytest.approx(0.25, abs=0.1)


def test_a_query_cannot_change_the_records():
    def halved(x):
        x /= 2
        return x

    values, frame = VALUES.copy(), pd.DataFrame({"x": VALUES})
    with pytest.raises(ValueError, match="read-only"):
        adaptive.Empirical(values).ask(halved)
    adaptive.Empirical(frame).ask(lambda d: d.pop("x"))
    assert values.tolist() == frame["x"].tolist() == VALUES.tolist()


def test_validation_tries_a_query_on_the_training_set_first():
    seen, oracle = [], adaptive.ThresholdValidation(VALUES, 1, 1, training=np.zeros(4096))
    with pytest.raises(InputError, match="one value for each record"):
        oracle.ask(lambda x: seen.append(x.max()) or x.mean())
    assert seen == [0]
