import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist, squareform
from sklearn.neighbors import kneighbors_graph

from faultgraph.errors import InputError
from faultgraph.nn import knn_graph, threshold_graph

BUILDERS = [lambda x: knn_graph(x, 2), lambda x: threshold_graph(x, theta=0.4), threshold_graph]


@pytest.mark.parametrize("offset", [0, 10_000])
def test_knn_equals_scikit_learn(offset):
    x = torch.randn(4, 11, 6) + offset
    for window, graph in zip(x, knn_graph(x, 3), strict=True):
        near = kneighbors_graph(window.double() - offset, 3).toarray() > 0
        np.testing.assert_array_equal(graph, near | near.T)


def test_threshold_is_the_papers_formula():
    x = torch.randn(1, 9, 4)
    similarity = 1 / (1 + pdist(x[0]))
    np.testing.assert_array_equal(threshold_graph(x, theta=0.3)[0], squareform(similarity > 0.3))
    above = similarity > np.quantile(similarity, 0.75)
    np.testing.assert_array_equal(threshold_graph(x, quantile=0.75)[0], squareform(above))


@given(build=st.sampled_from(BUILDERS), sensors=st.integers(1, 9), seed=st.integers(0, 999))
def test_ties_leave_no_trace_of_column_order_or_batch(build, sensors, seed):
    torch.manual_seed(seed)
    x, order = torch.randint(2, (5, sensors, 3)).float(), torch.randperm(sensors)
    graph = build(x)
    assert graph.equal(graph.mT)
    assert not graph.diagonal(dim1=1, dim2=2).any()
    assert build(x[:, order]).equal(graph[:, order][:, :, order])
    assert build(x[2:3]).equal(graph[2:3])


def test_with_few_sensors_all_are_neighbours():
    assert knn_graph(torch.randn(1, 2, 3), 5).tolist() == [[[False, True], [True, False]]]


def test_a_threshold_given_twice_is_refused():
    with pytest.raises(InputError, match="only one"):
        threshold_graph(torch.randn(1, 3, 2), theta=0.5, quantile=0.5)
