import numpy as np
import pytest

from ldpsim.errors import InputError, LimitError
from ldpsim.tables import matrix, read_matrix

VALUES = [[1, 0.5, -1], [0, 1, 1]]
PLAIN = "1,0.5,-1\n0,1,1\n"
NAMED = "p,1,0.5,-1\nq,0,1,1\n"


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (PLAIN, None),
        ("\ufeffA title\r\n\r\n1;0,5;−1;\r\n0;1;1;", None),
        (PLAIN.replace(",", "\t"), None),
        ("1.0e+00 5.0e-01 -1.0e+00\n0.0e+00 1.0e+00 1.0e+00\n", None),
        ("a,b,c\n" + PLAIN, None),
        (NAMED, ("p", "q")),
        ("question,a,b,c\n" + NAMED, ("p", "q")),
        ("a,b,c\n" + NAMED, ("p", "q")),
        (",10,20,30\n" + NAMED, ("p", "q")),
        (",0,1,2\n0,1,0.5,-1\n1,0,1,1\n", ("0", "1")),
        ("id,a,b,c\n7,1,0.5,-1\n9,0,1,1\n", ("7", "9")),
    ],
)
def test_forms(save, text, names):
    found = read_matrix(save(text))
    assert (found.values.tolist(), found.row_names) == (VALUES, names)


@pytest.mark.parametrize(
    "values", [[[3]], [[1, 2]], [[1], [2]], [[0, 1, 2], [3, 4, 5]], [[0, 1], [1, 0]]]
)
def test_small_matrices_lose_no_row(save, values):
    text = "\n".join(",".join(map(str, row)) for row in values)
    assert read_matrix(save(text)).values.tolist() == values


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,x,3\n" + PLAIN, ":1: column 2 is 'x'"),
        ("x,2,3\n" + PLAIN, ":1: column 1 is 'x'"),
        ("1/3,1/3,1/3\n" + PLAIN, ":1: column 1 is '1/3'"),
        ("NA,NA,NA\n" + PLAIN, ":1: column 1 is 'NA', which is missing"),
        (PLAIN + "1,2\n", ":3: this row has 2 cells"),
        (PLAIN + "1,inf,2\n", ":3: column 2 is 'inf', which is not finite"),
        ("1;1,234\n2;3\n", ":1: column 2 is '1,234', which could be"),
        ("0,1,2\n" + PLAIN, ":1: this row could be the columns' numbers"),
        ("a,b\n", ":1: expected rows of numbers"),
    ],
)
def test_errors(save, text, message):
    with pytest.raises(InputError, match=f"t.csv{message}"):
        read_matrix(save(text))


def test_npy(tmp_path):
    path = tmp_path / "m.npy"
    np.save(path, np.asfortranarray(VALUES, dtype=">f4"))
    assert read_matrix(path).values.tolist() == VALUES
    whole = path.read_bytes()
    for damaged in (b"", whole[:20], whole[:-1], whole.replace(b"(2, 3)", b"(2, 3 "), b"1,2\n"):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match=r"no complete \.npy"):
            read_matrix(path)
    for array in ([[{}]], [[1j]], [["1"]], [[np.nan]], np.ones((2, 2, 2)), np.ones((0, 2))):
        np.save(path, array)
        with pytest.raises(InputError, match=r"m\.npy"):
            read_matrix(path)


def test_the_limit_on_entries(save, tmp_path, monkeypatch):
    monkeypatch.setattr(matrix, "MAX_ENTRIES", 5)
    np.save(tmp_path / "m.npy", VALUES)
    for path in (tmp_path / "m.npy", save(PLAIN)):
        with pytest.raises(LimitError, match="structured workload"):
            read_matrix(path)
