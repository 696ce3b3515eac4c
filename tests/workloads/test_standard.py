import itertools

import networkx as nx
import numpy as np
import pytest

import ldpsim
from ldpsim import Categories, Domain, InputError, Integers, LimitError, Population, workloads

PEOPLE = Domain(Integers("age", 18, 21), Categories("smoker", ["no", "yes"]))


def test_matrices_are_the_textbook_ones():
    assert np.array_equal(workloads.histogram(5).matrix, np.eye(5))
    assert np.array_equal(workloads.prefix(5).matrix, np.tril(np.ones((5, 5))))
    ranges = [[low <= x <= high for x in range(4)] for low in range(4) for high in range(low, 4)]
    assert np.array_equal(workloads.all_ranges(4).matrix, ranges)
    bits = np.array(list(itertools.product([0, 1], repeat=3)))
    pairs = [(-1.0) ** bits[:, pair].sum(axis=1) for pair in itertools.combinations(range(3), 2)]
    assert np.array_equal(workloads.parities(3, 2).matrix, pairs)


def test_marginals_are_kronecker_products():
    sizes = [2, 3, 4]
    tables = []
    for kept in itertools.combinations(range(3), 2):
        a, b, c = (np.eye(k) if at in kept else np.ones((1, k)) for at, k in enumerate(sizes))
        tables.append(np.kron(np.kron(a, b), c))
    assert np.array_equal(workloads.marginals(sizes, 2).matrix, np.vstack(tables))


@pytest.mark.parametrize(
    "workload",
    [
        workloads.all_ranges(6),
        workloads.marginals([2, 3, 2], [1, 2]),
        workloads.stack(
            [workloads.prefix(PEOPLE, "age", by="smoker"), workloads.histogram(PEOPLE)]
        ),
    ],
)
def test_answers_and_limits_agree_with_the_matrix(workload):
    domain, matrix = workload.domain, workload.matrix
    counts = np.random.default_rng(0).integers(1, 9, domain.size)
    population = Population(domain, domain.unflatten(np.arange(domain.size)), counts)
    assert workload.answer(population) == pytest.approx(matrix @ counts / counts.sum())
    assert np.array_equal(workload.limits, [matrix.min(axis=1), matrix.max(axis=1)])
    residual = np.arange(len(matrix), dtype=float)
    assert workload.queries.adjoint(residual) == pytest.approx(residual @ matrix)


def test_queries_are_named_by_raw_values():
    assert workloads.prefix(PEOPLE, "age").names[1] == "age <= 19"
    assert workloads.histogram(PEOPLE).names[-1] == "age = 21 and smoker = yes"
    assert workloads.prefix(PEOPLE, "age", by="smoker").names[5] == "smoker = yes and age <= 19"
    assert workloads.ranges(PEOPLE, [(19, 20)], "age").matrix.tolist() == [[0, 1, 1, 0]]


def test_a_missing_label_lies_in_no_prefix():
    workload = workloads.prefix(Integers("age", 0, 2, missing="unknown"))
    assert workload.matrix.tolist() == [[1, 0, 0, 0], [1, 1, 0, 0], [1, 1, 1, 0]]


def test_weights_steer_the_design_and_leave_the_answers():
    parts = [workloads.ranges(8, [(0, 3)]), workloads.histogram(8)]
    even, tilted = workloads.stack(parts), workloads.stack(parts, [10, 1])
    assert np.array_equal(even.matrix, tilted.matrix)
    first = [ldpsim.design(w, 1.0, "gamma2", "total").variance()[0].max() for w in (even, tilted)]
    assert first[1] < 0.6 * first[0]


def test_a_dag_counts_a_shared_leaf_once():
    graph = nx.DiGraph([("all", "red"), ("all", "fruit"), ("red", "cherry"), ("fruit", "cherry")])
    graph.add_edges_from([("red", "brick"), ("fruit", "lime")])
    workload = workloads.hierarchy(graph, Categories("thing", ["brick", "lime", "cherry"]))
    rows = dict(zip(workload.names, workload.matrix.tolist(), strict=True))
    assert (rows["all"], rows["red"], rows["fruit"]) == ([1, 1, 1], [1, 0, 1], [0, 1, 1])
    assert len(rows) == 6


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: workloads.prefix(0), "at least 1"),
        (lambda: workloads.prefix(PEOPLE), "name the attribute"),
        (lambda: workloads.marginals([2, 2], 3), "order 3"),
        (lambda: workloads.from_matrix([[1, np.nan]]), "finite"),
        (lambda: workloads.from_matrix([1, 2]), "2-D"),
        (lambda: workloads.from_matrix([[1, 2]], PEOPLE), "2 columns"),
        (lambda: workloads.ranges(4, [(2, 1)]), "each range"),
        (lambda: workloads.stack([workloads.prefix(3), workloads.prefix(4)]), "disagree"),
        (lambda: workloads.hierarchy(nx.DiGraph([(1, 2), (2, 1)])), "no cycle"),
        (lambda: workloads.hierarchy({"a": ["typo"]}, Categories("c", ["b"], other="z")), "typo"),
    ],
)
def test_bad_questions_are_refused(make, message):
    with pytest.raises(InputError, match=message):
        make()


@pytest.mark.parametrize(
    "make",
    [
        lambda: workloads.histogram(10**12),
        lambda: workloads.all_ranges(10**6),
        lambda: workloads.parities(60),
        lambda: workloads.marginals([2] * 40, 2).matrix,
    ],
)
def test_huge_questions_are_refused(make):
    with pytest.raises(LimitError):
        make()


def test_inner_nodes_of_the_same_name_stay_apart():
    workload = workloads.hierarchy({"Europe": {"Other": ["Rome"]}, "Asia": {"Other": ["Asia"]}})
    rows = dict(zip(workload.names, workload.matrix.tolist(), strict=True))
    assert rows["Europe"] == rows["Europe / Other / all"] == [1, 0]
    assert rows["Asia / all"] == rows["Asia / Other / all"] == rows["Asia"] == [0, 1]


def test_a_range_of_bins_runs_from_edge_to_edge():
    bins = ldpsim.Bins.even("x", 0, 100, 4)
    assert workloads.ranges(bins, [(25, 50), (0, 50)]).matrix.tolist() == [
        [0, 1, 0, 0],
        [1, 1, 0, 0],
    ]
    with pytest.raises(InputError, match="30 is no edge"):
        workloads.ranges(bins, [(30, 50)])
