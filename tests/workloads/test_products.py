import numpy as np
import pytest

from ldpsim import Domain, Integers, LimitError, workloads


@pytest.mark.parametrize(
    ("boxes", "side"),
    [(workloads.rectangles, workloads.all_ranges), (workloads.joint_prefix, workloads.prefix)],
)
def test_boxes_are_the_kronecker_product_of_their_sides(boxes, side):
    domain = Domain(
        Integers("a", 0, 2, missing="unknown"), Integers("b", 5, 6), Integers("c", 0, 2)
    )
    workload, rng = boxes(domain, 3), np.random.default_rng(0)
    a, b, c = (side(domain, name).matrix for name in "abc")
    matrix, queries = np.kron(np.kron(a, b), c), workload.queries
    histograms, coefficients = rng.random((domain.size, 2)), rng.random(len(matrix))
    np.testing.assert_array_equal(workload.matrix, matrix)
    np.testing.assert_array_equal(queries.rows(np.array([5, 1])), matrix[[5, 1]])
    np.testing.assert_array_equal(queries.columns(np.array([7, 2])), matrix[:, [7, 2]])
    np.testing.assert_allclose(queries.apply(histograms), matrix @ histograms)
    np.testing.assert_allclose(queries.adjoint(coefficients), coefficients @ matrix, atol=1e-12)
    assert len(set(workload.names)) == len(matrix)


def test_limits_know_the_box_that_holds_everything():
    least, most = workloads.joint_prefix([2, 3]).limits
    assert least.tolist() == [0, 0, 0, 0, 0, 1]
    assert most.all()


def test_too_many_boxes_are_refused_at_once():
    with pytest.raises(LimitError):
        workloads.rectangles([200, 200])
