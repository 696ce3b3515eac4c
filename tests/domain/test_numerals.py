import numpy as np
import pytest

from ldpsim.domain.numerals import Marks, parse_numbers

NAN = float("nan")


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1.234", "?"], [1.234, NAN]),
        (["1,234", "5"], [NAN, 5]),
        (["1,234", "1.5"], [NAN, 1.5]),
        (["1,234", "0,125"], [1.234, 0.125]),
        (["1,234", "1,234,567"], [1234, 1234567]),
        (["1,234", "1,234.5"], [1234, 1234.5]),
        (["1.234", "1,5"], [NAN, 1.5]),
        (["1.234", "1.234,5"], [1234, 1234.5]),
        (["1 234,5", "1'234", "−2", "1,5E-3"], [1234.5, 1234, -2, 0.0015]),
        (["1,2,3", "12 34", "5%"], [NAN, NAN, NAN]),
    ],
)
def test_a_mark_is_read_only_as_its_column_shows(cells, numbers):
    np.testing.assert_array_equal(parse_numbers(cells), numbers)


def test_what_one_part_of_a_column_shows_holds_for_the_next():
    marks = Marks(doubt_point=True)
    assert np.isnan(parse_numbers(["1.234", "1,234"], marks)).all()
    parse_numbers(["2,5"], marks)
    assert parse_numbers(["1,234"], marks).tolist() == [1.234]
