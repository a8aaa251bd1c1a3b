"""PointTree in the place of cKDTree."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import cKDTree

from mortree import PointTree


@pytest.fixture(params=[(3, None), (2, None), (3, 1.0), (2, [1.0, 0.0])], ids=str)
def trees(request, fw, rng):
    m, boxsize = request.param
    points = rng.random((700, m))
    return PointTree(fw.array(points), boxsize=boxsize), cKDTree(points, boxsize=boxsize)


@pytest.mark.parametrize(
    "options",
    [{}, {"k": 8}, {"k": 703}, {"k": [1]}, {"k": [5, 2]}, {"k": 6, "distance_upper_bound": 0.06}],
    ids=str,
)
def test_query(fw, trees, rng, options):
    ours, theirs = trees
    x = rng.random((4, 5, ours.m))
    for given, points in ((fw.array(x), x), (None, theirs.data)):
        distances, ids = map(fw.numpy, ours.query(given, **options))
        expected = theirs.query(points, **options)
        assert_allclose(distances, expected[0], atol=1e-14, strict=True)
        assert_array_equal(ids, expected[1], strict=True)


def test_many_queries_in_float32(fw, rng):
    points, x = rng.random((2, 6000, 3), np.float32)
    distances, ids = map(fw.numpy, PointTree(fw.array(points)).query(fw.array(x), 4, workers=2))
    assert distances.dtype == np.float32
    assert_allclose(distances, cKDTree(points).query(x, 4)[0], rtol=1e-6)
    assert_allclose(np.linalg.norm(points[ids] - x[:, None], axis=-1), distances, rtol=1e-6)


@pytest.mark.parametrize("r", [0, 0.1, 0.6, "each"])
def test_query_ball_point(fw, trees, rng, r):
    ours, theirs = trees
    x = np.concatenate([theirs.data[:6], rng.random((6, ours.m))]).reshape(3, 4, -1)
    r = rng.random(4) * 0.7 if r == "each" else r
    given = r if np.ndim(r) == 0 else fw.array(r)
    expected = theirs.query_ball_point(x, r)
    found = ours.query_ball_point(fw.array(x), given)
    assert (found.dtype, found.shape, found.tolist()) == (object, (3, 4), expected.tolist())
    unsorted = ours.query_ball_point(fw.array(x), given, return_sorted=False)
    assert [sorted(row) for row in unsorted.flat] == list(expected.flat)
    lengths = fw.numpy(ours.query_ball_point(fw.array(x), given, return_length=True))
    assert_array_equal(lengths, theirs.query_ball_point(x, r, return_length=True), strict=True)


def test_query_pairs(fw, trees):
    ours, theirs = trees
    for r in (0, 0.05):
        assert ours.query_pairs(r) == theirs.query_pairs(r)
    pairs = fw.numpy(ours.query_pairs(0.1, output_type="ndarray"))
    assert pairs.dtype == np.intp
    assert sorted(map(tuple, pairs.tolist())) == sorted(theirs.query_pairs(0.1))


@pytest.mark.parametrize("r", [0.6, 1.5, np.inf])
def test_a_radius_past_half_the_box_finds_each_id_once(fw, rng, r):
    points = rng.random((40, 3))
    ours, theirs = PointTree(fw.array(points), boxsize=1), cKDTree(points, boxsize=1)
    expected = theirs.query_pairs(r)
    assert len(ours.query_pairs(r, output_type="ndarray")) == len(expected)
    assert ours.query_pairs(r) == expected
    assert ours.query_ball_point([0.1, 0.2, 0.3], r) == sorted(
        theirs.query_ball_point([0.1, 0.2, 0.3], r)
    )


def test_one_point_gives_plain_values(rng):
    points, x = rng.random((50, 3)), [0.5, 0.5, 0.5]
    ours, theirs = PointTree(points), cKDTree(points)
    distance, nearest = ours.query(x)
    assert (type(distance), type(nearest)) == (float, int)
    assert (distance, nearest) == pytest.approx(theirs.query(x))
    assert_array_equal(ours.query(x, 3.0)[1], theirs.query(x, 3.0)[1], strict=True)
    assert ours.query(x, 3)[1].dtype.type is np.intp
    assert ours.query_ball_point(x, 0.3) == sorted(theirs.query_ball_point(x, 0.3))
    assert ours.query_ball_point(x, 0.3, return_length=True) == len(theirs.query_ball_point(x, 0.3))


@pytest.mark.parametrize("bound", [0, 5, np.nextafter(5, 6)])
def test_the_upper_bound_is_open_and_balls_are_closed(fw, bound):
    points = [[0.0, 0.0], [3.0, 4.0]]
    ours, theirs = PointTree(fw.array(points)), cKDTree(points)
    found = ours.query([0, 0], 2, distance_upper_bound=bound)
    for array, expected in zip(found, theirs.query([0, 0], 2, 0, 2, bound), strict=True):
        assert_array_equal(fw.numpy(array), expected)
    assert ours.query_ball_point([0, 0], bound) == theirs.query_ball_point([0, 0], bound)


def test_empty_trees_and_queries(fw):
    empty = fw.array(np.empty((0, 3)))
    distances, ids = map(fw.numpy, PointTree(empty).query([[0, 0, 0]], 2))
    assert (distances.tolist(), ids.tolist()) == ([[np.inf, np.inf]], [[0, 0]])
    assert PointTree(empty).query_pairs(1) == set()
    assert fw.numpy(PointTree(empty).query_pairs(1, output_type="ndarray")).shape == (0, 2)
    assert fw.numpy(PointTree(empty).cluster(1)).shape == (0,)
    assert [fw.numpy(each).tolist() for each in PointTree(empty).neighbors(1)] == [[0], []]
    tree = PointTree(fw.array([[0.0, 0.0, 0.0]]))
    assert fw.numpy(tree.query(empty, 4)[1]).shape == (0, 4)
    assert tree.query_ball_point(empty, 1).shape == (0,)
    assert tree.query_ball_point([[5, 5, 5]] * 2, 1).tolist() == [[], []]


def test_the_constructor_and_attributes(rng):
    points = rng.random((30, 3))
    ours, theirs = (kind(points, 16, False, False, False, 2.0) for kind in (PointTree, cKDTree))
    assert (ours.n, ours.m, ours.leafsize) == (theirs.n, theirs.m, theirs.leafsize)
    assert_array_equal(ours.boxsize, theirs.boxsize, strict=True)
    assert_array_equal(ours.data, theirs.data, strict=True)
    assert PointTree(points, 16, np.True_, True).n == 30
    assert PointTree(points).boxsize is None
    assert PointTree(points, leafsize=1000).leafsize == 256


@pytest.mark.parametrize("r", [0.3, 0.6])
def test_long_lists_are_converted_in_blocks(rng, monkeypatch, r):
    monkeypatch.setattr("mortree._search._BLOCK", 40)
    points = rng.random((100, 3))
    ours, theirs = PointTree(points, boxsize=1), cKDTree(points, boxsize=1)
    expected = list(theirs.query_ball_point(points, r))
    assert list(ours.query_ball_point(points, r)) == expected
    assert ours.query_ball_point(points, r, return_length=True).tolist() == [*map(len, expected)]
    assert ours.query_pairs(r) == theirs.query_pairs(r)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("boxsize", [None, 1.0])
def test_one_ball_is_the_row_that_it_has_among_many(rng, dtype, boxsize):
    points = rng.random((3000, 3)).astype(dtype)
    tree, queries = PointTree(points, boxsize=boxsize), np.vstack([points[:9], points[:1] * np.nan])
    for radius in (0.0, tree.query(points[0], 5)[0][-1].item(), 0.3, 2.0):
        rows = tree.query_ball_point(queries, radius).tolist()
        assert [tree.query_ball_point(x, radius) for x in queries] == rows
        assert [tree.query_ball_point(x, radius) for x in np.asfortranarray(queries)] == rows
