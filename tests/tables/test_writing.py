import csv

import pandas as pd
import pytest

from ldpsim.errors import StorageError
from ldpsim.tables import write_csv


def written(frame, path):
    write_csv(frame, path)
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize("dtype", [object, "string", "category"])
@pytest.mark.parametrize("text", ["=1+1", "+a", "-1+2", "@SUM(A1)", "\t=1", "\rx", " =1"])
def test_a_formula_stays_text(tmp_path, text, dtype):
    frame = pd.DataFrame({text: pd.Series([text], dtype=dtype), "x": [-1.5]})
    header, row = written(frame, tmp_path / "out.csv")
    assert header[0] == row[0]
    assert row[0].startswith("'")
    assert (row[0].replace("'", ""), row[1]) == (text, "-1.5")
    assert frame[text][0] == text


def test_everything_else_is_left_alone(tmp_path):
    frame = pd.DataFrame({"a": ["é <= -3", "-1", -2, None, "a,\rb", [1]], "b": 0.1 + 0.2})
    rows = written(frame, tmp_path / "out.csv")
    assert [row[0] for row in rows] == ["a", "é <= -3", "-1", "-2", "", "a,\rb", "[1]"]
    assert float(rows[1][1]) == 0.1 + 0.2


def test_no_formula_starts_after_another_countrys_separator(tmp_path):
    assert written(pd.DataFrame({"a": ["x;=1+1"]}), tmp_path / "out.csv")[1] == ["x;'=1+1"]


def test_a_failure_is_a_clear_error(tmp_path):
    with pytest.raises(StorageError):
        write_csv(pd.DataFrame({"a": [1]}), tmp_path / "absent" / "out.csv")
