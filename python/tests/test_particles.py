"""Lists against vesin and brute force, and clusters against scikit-learn."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import cKDTree

from mortree import PointTree

CELL = np.array([[4.0, 0, 0], [1.5, 3.5, 0], [-0.7, 0.9, 5]])


def rows_of(offsets):
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def entries(*columns):
    return sorted(map(tuple, np.column_stack(columns).tolist()))


def entries_of(fw, found):
    offsets, *rest = map(fw.numpy, (*found, *vars(found).values()))
    return entries(rows_of(offsets), *rest)


@pytest.mark.parametrize("pbc", [True, (True, True, False)], ids=str)
@pytest.mark.parametrize("r", [1.2, 4.5])
def test_periodic_lists_agree_with_vesin(fw, rng, pbc, r):
    vesin = pytest.importorskip("vesin")
    points = rng.uniform(-1, 2, (40, 3)) @ CELL
    expected = vesin.NeighborList(cutoff=r, full_list=True).compute(points, CELL, pbc, "ijS")
    tree = PointTree(fw.array(points), cell=fw.array(CELL), pbc=pbc)
    assert entries_of(fw, tree.neighbors(r, shifts=True)) == entries(*expected)


def test_a_half_list_has_each_pair_once_with_its_vector(fw, rng):
    points = rng.uniform(-1, 2, (40, 3)) @ CELL
    tree = PointTree(fw.array(points), cell=CELL)
    found = tree.neighbors(4.5, half=True, distances=True, shifts=True, displacements=True)
    offsets, j = map(fw.numpy, found)
    extras = found.distances, found.displacements, found.shifts
    distances, displacements, shifts = map(fw.numpy, extras)
    i = rows_of(offsets)
    assert (offsets.dtype, j.dtype, shifts.dtype) == (np.int64, np.int32, np.int32)
    assert_allclose(displacements, points[j] - points[i] + shifts @ CELL, atol=1e-12)
    assert_allclose(distances, np.linalg.norm(displacements, axis=1))
    both_ways = sorted(entries(i, j, shifts) + entries(j, i, -shifts))
    assert both_ways == entries_of(fw, tree.neighbors(4.5, shifts=True))


@pytest.mark.parametrize("m", [2, 3])
def test_lists_agree_with_brute_force(fw, rng, m):
    points, x, radii = rng.random((300, m)), rng.random((50, m)), rng.random(300) * 0.2
    tree = PointTree(fw.array(points))
    own = np.linalg.norm(points[:, None] - points, axis=-1) + np.diag(np.full(300, np.inf))
    given = np.linalg.norm(x[:, None] - points, axis=-1)
    assert entries_of(fw, tree.neighbors(0.1)) == entries(*np.nonzero(own <= 0.1))
    found = tree.neighbors(fw.array(radii))
    assert entries_of(fw, found) == entries(*np.nonzero(own <= radii[:, None]))
    assert entries_of(fw, tree.neighbors(0.2, x=fw.array(x))) == entries(*np.nonzero(given <= 0.2))
    _, nearest = tree.neighbors(2, x=fw.array(x), max_neighbors=3)
    assert_array_equal(fw.numpy(nearest).reshape(50, 3), np.argsort(given)[:, :3])
    assert_array_equal(fw.numpy(tree.query(k=2, exclude_self=True)[1]), np.argsort(own)[:, :2])


@pytest.mark.parametrize("starts", [None, [0, 10, 25, 30]], ids=str)
def test_row_i_of_the_queries_stands_for_point_i(fw, rng, starts):
    points, x = rng.random((30, 3)), rng.random((20, 3))
    tree, options = PointTree(fw.array(points), starts=starts), {"x": fw.array(x)}
    i, j = np.indices((20, 30))
    apart = np.linalg.norm(x[:, None] - points, axis=-1)
    if starts is not None:
        options["starts"] = [0, 10, 20, 20]
        apart[np.digitize(i, starts) != np.digitize(j, starts)] = np.inf
    found = tree.neighbors(0.6, half=True, **options)
    assert entries_of(fw, found) == entries(*np.nonzero((apart <= 0.6) & (i < j)))
    ids = fw.numpy(tree.query(k=5, exclude_self=True, **options)[1])
    assert_array_equal(ids, np.argsort(np.where(i == j, np.inf, apart))[:, :5])


@pytest.mark.parametrize("min_points", [1, 5])
def test_clusters_agree_with_scikit_learn(fw, rng, min_points):
    dbscan = pytest.importorskip("sklearn.cluster").DBSCAN
    points = rng.random((2000, 3))
    expected = dbscan(eps=0.07, min_samples=min_points).fit(points)
    labels = fw.numpy(PointTree(fw.array(points)).cluster(0.07, min_points))
    assert_array_equal(labels == -1, expected.labels_ == -1)
    # A border point may join either of two groups, which can also change their numbers.
    core = expected.core_sample_indices_
    matches = set(zip(labels[core], expected.labels_[core], strict=True))
    assert len(matches) == labels.max() + 1 == expected.labels_.max() + 1 > 10
    if min_points == 1:
        assert_array_equal(labels, expected.labels_)


def test_a_cluster_crosses_the_box(fw):
    tree = PointTree(fw.array([[0.5, 0], [5, 0], [9.5, 0]]), boxsize=10)
    assert fw.numpy(tree.cluster(1)).tolist() == [0, 1, 0]


@pytest.mark.parametrize("boxsize", [None, 1.0, [[1, 1, 1], [2, 2, 2], [1, 1.5, 0]]], ids=str)
def test_a_batch_is_its_systems_apart(fw, rng, boxsize):
    points, x = rng.random((120, 3)), rng.random((9, 3))
    starts, query_starts = [0, 50, 50, 120], [0, 4, 4, 9]
    tree = PointTree(fw.array(points), boxsize=boxsize, starts=fw.array(starts))
    ids = fw.numpy(tree.query(fw.array(x), 3, starts=query_starts)[1])
    pairs = set()
    for system in (0, 2):
        begin, end = starts[system : system + 2]
        box = boxsize[system] if isinstance(boxsize, list) else boxsize
        alone = cKDTree(points[begin:end], boxsize=box)
        rows = slice(*query_starts[system : system + 2])
        assert_array_equal(ids[rows], alone.query(x[rows], 3)[1] + begin)
        pairs |= {(i + begin, j + begin) for i, j in alone.query_pairs(0.3)}
    assert tree.query_pairs(0.3) == pairs


def test_refit_and_rebuild_follow_the_points_and_the_box(fw, rng):
    tree = PointTree(fw.array(rng.random((200, 3))), boxsize=1)

    def check(points, boxsize):
        assert tree.n == len(tree) == len(points)
        assert_array_equal(fw.numpy(tree.data), points)
        expected = cKDTree(points, boxsize=boxsize).query(points, 4)[1]
        assert_array_equal(fw.numpy(tree.query(k=4)[1]), expected)

    for update, count, changes, boxsize in [
        (tree.refit, 200, {}, 1),
        (tree.refit, 200, {"boxsize": 1.1}, 1.1),
        (tree.rebuild, 900, {}, 1.1),
        (tree.rebuild, 30, {"boxsize": [1, 1, 0]}, [1, 1, 0]),
        (tree.refit, 30, {"boxsize": 1}, 1),
        (tree.rebuild, 30, {"pbc": False}, None),
        (tree.refit, 30, {"cell": np.zeros((3, 3))}, None),
        (tree.rebuild, 30, {"cell": np.eye(3), "pbc": [1, 0, 1]}, [1, 0, 1]),
        (tree.refit, 30, {"boxsize": 1.2}, [1.2, 0, 1.2]),
    ]:
        points = rng.random((count, 3))
        update(fw.array(points), **changes)
        check(points, boxsize)
